#pragma once

#include <functional>
#include <optional>

#include "plan/partition.hpp"

namespace inspan::plan {

/// A member of a team, as planning sees it.
struct Runner {
  double rate = 0;  ///< Rows times steps a second, on the whole grid; 0 if it cannot work now.
  std::int64_t capacity = std::numeric_limits<std::int64_t>::max();  ///< In rows.
  double idle_rows = 0;       ///< A step costs it as much as this many rows, however few it has.
  double entry_seconds = 0;   ///< To take the whole grid from where it is.
  double halo_seconds = 0;    ///< To send and receive one step's halos at one border.
  bool copies_aside = false;  ///< Whether it can compute meanwhile.
  int depth = 1;              ///< The steps in one of its launches.
  bool fixed_depth = false;   ///< Whether it is slower with any fewer.
  bool compiled = true;
  /// A team of such members works in the same buffers. It trades no halos, and meets after each launch.
  bool pools = false;
  double bus_seconds = 0;  ///< For which a row and step hold the memory that it shares with others.

  // What only measuring tells.
  double doubt = 0;       ///< By what part of itself the rate may well be off.
  double drag = 0;        ///< By what part its lateness lengthens a team's time.
  double rate_alone = 0;  ///< Of one that pools, which may be slower beside the others.
};

/// What a team has to do, and what working together costs it.
struct Terms {
  std::int64_t rows = 0;
  double horizon = 0;  ///< The steps over which a move has to repay itself.
  int reach = 1;       ///< The rows that a step carries information over.
  bool fusable = true;
  double meeting_seconds = 0;         ///< That several members lose in each round.
  std::int64_t last_round_steps = 0;  ///< Kept while it is nearly the best.
  double first_meeting_seconds = 0;   ///< That the first team loses once.
  /// To get the arrays from where they are to where a split needs them, and home again if they must.
  std::function<double(const Split&)> move_seconds;
};

/// The numbers of some members, in order.
using Members = std::vector<int>;

/// Those that have rows.
Members working(const Split& split);

/// How many neighbours the member at some place in a team has.
inline int borders_at(int place, const Members& team) {
  return (place > 0 ? 1 : 0) + (place + 1 < count(team) ? 1 : 0);
}

/// Predicts the time of any split, and finds the best. It takes time in proportion to n log n for n runners.
class Sharing {
 public:
  /// It refers to both.
  Sharing(const std::vector<Runner>& runners, const Terms& terms) : runners_(runners), terms_(terms) {}

  /// The split that finishes soonest, moving included. That is `current` unless another is better by more than the
  /// runners' doubt. A runner that does not pay gets no rows. None if the runners cannot hold the grid.
  std::optional<Split> best(const Split& current) const;

  /// The split at which these members finish together, but for a margin: if a slow one is late the whole team waits,
  /// and if it is early little is lost. Each gets at least a slab that is worth its halos, if there are enough rows.
  Split among(const Members& team) const;

  /// With the margins and the meetings. Infinite if a member cannot do its part.
  double step_seconds(const Split& split) const;
  /// Each member's time in its launches for a step.
  std::vector<double> own_seconds(const Split& split, std::int64_t round_steps) const;

  /// A member that has most of a team's rate, or else -1. The others' launches hide its copies, and a launch of its own
  /// for its borders would cost the team more than their waiting for those does.
  int dominant(const Members& team) const;

  /// The steps between two exchanges. Longer rounds meet less often, and compute more rows twice.
  std::int64_t round_steps(const Split& split) const;

 private:
  /// A member's time for a step.
  struct Line {
    double rate;
    double idle_rows;
    double seconds(double rows) const { return (rows + idle_rows) / rate; }
  };

  bool pooled(const Members& team) const;
  Line computing(int member, int borders, std::int64_t round_steps) const;
  std::vector<Line> lines(const Members& team, std::int64_t round_steps) const;
  double margin(int member, double fastest_rate) const;
  double fastest_rate(const Members& team) const;
  std::int64_t round_steps(const Members& team, double thinnest_rows) const;
  std::vector<double> rows_among(const Members& team) const;
  bool is_near(const Split& current, const Split& wanted) const;
  Members ranked() const;
  std::vector<Members> candidates(const Split& current) const;
  double least_rows() const;

  const std::vector<Runner>& runners_;
  const Terms& terms_;
};

}  // namespace inspan::plan
