#pragma once

#include <functional>
#include <optional>

#include "plan/partition.hpp"

namespace inspan::plan {

struct Runner {
  double rate = 0;  ///< Rows times steps a second; 0 if it cannot work now.
  std::int64_t capacity = std::numeric_limits<std::int64_t>::max();  ///< In rows.
};

struct Outlook {
  std::int64_t rows = 0;
  double steps = 0;             ///< Over which a move has to repay itself.
  std::int64_t least_rows = 1;  ///< A slab must have these to be worth its halos.
  double exchange_seconds = 0;  ///< That a step takes longer when there are several slabs.
  /// To get the arrays from where they are to where a split needs them.
  std::function<double(const Split&)> move_seconds;
};

/// The split that finishes soonest, moving included. That is `current` unless another is clearly better, so noise
/// moves no border. A runner that does not pay gets no rows. Empty if the runners cannot hold the grid.
std::optional<Split> balance(const std::vector<Runner>& runners, const Split& current, const Outlook& outlook);

/// A device's measured speed as a multiple of the cost model's.
class Pace {
 public:
  double factor() const { return factor_; }
  void observe(double predicted_seconds, double measured_seconds);
  /// A device that was left out for being slow is slowly given the benefit of the doubt, and so tried again.
  void rest(double seconds);

 private:
  double factor_ = 1;
  double evidence_seconds_ = 0;
};

/// How many steps the members take between two exchanges: whole passes of the leading member, enough of them that
/// the exchange is a small part of the time, and few enough that little is computed twice.
int steps_between_exchanges(int leading_depth, double step_seconds, int reach, std::int64_t thinnest_slab);

}  // namespace inspan::plan
