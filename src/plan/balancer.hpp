#pragma once

#include "plan/pace.hpp"
#include "plan/sharing.hpp"

namespace inspan::plan {

/// Balance::measured keeps the split that the balancer has come to after a quarter of a second, but at least four
/// epochs, since the first mostly measure fresh memory. This is the part of that trial which an epoch makes up.
inline double part_of_static_trial(double seconds) { return std::min(seconds / 0.25, 0.25); }

/// The steps that a team has before it.
struct Outlook {
  std::int64_t rows = 0;
  std::int64_t steps = 0;                                              ///< That may be taken now.
  std::int64_t most_steps = std::numeric_limits<std::int64_t>::max();  ///< In one epoch.
  double horizon = 0;  ///< Steps like these that can be expected, these included.
  int reach = 1;       ///< The rows that a step carries information over.
  bool fusable = true;
  Split current{};                   ///< The last epoch's, if there was one.
  bool fixed = false;                ///< Whether `current` must be kept.
  double first_meeting_seconds = 0;  ///< What members lose once, when they first work together.
  /// By the cost model: to bring the arrays to where a split needs them, and to take them home at the end.
  std::function<double(const Split&)> bring_seconds = [](const Split&) { return 0.0; };
  std::function<double(const Split&)> return_seconds = bring_seconds;
};

/// The next epoch: some steps under one split, in rounds. Members trade halos after each round.
struct Orders {
  Split split;
  std::int64_t steps = 0;
  std::int64_t round_steps = 0;
  /// Members compute the rows that their neighbours need first, in a launch of their own, except this one.
  int sends_last = -1;

  // What the outcome is held against.
  std::vector<Runner> runners{};
  std::vector<double> step_seconds{};  ///< Of each member's launches.
  double bring_seconds = 0;
  double horizon = 0;
  double parting_seconds = 0;  ///< To leave all rows to the leader.
  bool fixed = false;          ///< Whether the split was given, so that no member is to blame for a wait.
  Members on_trial{};
};

/// What a member did in an epoch, without its waits.
struct Effort {
  std::vector<double> round_seconds{};  ///< Computing, in each round.
  double copy_seconds = 0;              ///< Of halos.
};

struct Outcome {
  double seconds = 0;
  double bring_seconds = 0;     ///< The part before the first round.
  std::vector<Effort> efforts;  ///< By member.
};

/// Makes all of a team's decisions for one kind of work, from the cost model and from what it has been told of earlier
/// epochs. It has no clock, so the runtime and the simulator drive it alike: calibrate, plan, run, observe.
class Balancer {
 public:
  /// Corrects what the cost model says of the runners by what has been measured.
  void calibrate(std::vector<Runner>& runners) const;
  /// None if the runners cannot hold the grid. Their number may grow from one call to the next.
  std::optional<Orders> plan(std::vector<Runner> runners, const Outlook& outlook) const;
  void observe(const Orders& orders, Outcome outcome);
  /// Whether several runners have worked together, and one's speed is still a first impression.
  bool is_settling(const std::vector<Runner>& runners) const;

 private:
  struct Standing {
    std::array<Pace, 2> pace;  ///< Interpreted and compiled.
    Pace alone;
    Pace halos;
    Mean drag;
    /// The time that it made the team wait in a surprising epoch, until the next shows whether its speed has changed.
    double suspect_seconds = 0;
    double worked_seconds = 0;  ///< Without a rest.
    double rested_seconds = 0;
    double last_speed = 1;   ///< In its last epoch, over what was expected.
    bool dismissed = false;  ///< It has worked, and now has to rest.
    int trials = 0;          ///< Its returns since it last worked for long. Each lengthens its next rest.

    bool is_due() const;
    void pass(double seconds, bool working);
  };

  const Standing& standing(int member) const;
  const Pace& pace(int member, const Runner& runner) const { return standing(member).pace.at(runner.compiled ? 1 : 0); }

  Terms terms_of(const Outlook& outlook, double meeting_seconds, double link_factor) const;
  std::optional<Split> choose(const std::vector<Runner>& runners, const Outlook& outlook, Terms terms) const;
  void add_trial(Orders& orders, const std::vector<Runner>& runners, const Outlook& outlook, const Terms& terms) const;
  void set_length(Orders& orders, const std::vector<Runner>& runners, const Outlook& outlook,
                  const Sharing& sharing) const;
  double epoch_seconds(const Orders& orders, const std::vector<Runner>& runners) const;

  Pace::News learn_pace(const Orders& orders, int member, int borders, const Effort& effort);
  void learn_waits(const Orders& orders, const Outcome& outcome, const std::vector<Pace::News>& news);
  void audit(const Orders& orders, double seconds);

  static constexpr double usual_meeting_seconds = 30e-6;
  static constexpr double usual_persistence = 1.5;

  std::vector<Standing> standings_;
  Pace links_;
  Mean meeting_seconds_{usual_meeting_seconds};
  double saved_seconds_ = 0;    ///< Lately, against the fastest member alone.
  double untried_seconds_ = 0;  ///< Since the last trial.
  bool has_met_ = false;
  double last_horizon_ = 0;
  double last_fetching_seconds_ = 0;
  Split last_split_;
  std::int64_t last_round_steps_ = 0;
  double calm_seconds_ = 0;    ///< Since the team changed, or a measurement surprised.
  double steady_seconds_ = 0;  ///< Since a member's speed changed.
  double moving_seconds_ = 0;  ///< In that time.
  /// A speed is expected to last this many times as long as it has. It falls while moves prove vain.
  double persistence_ = usual_persistence;
};

}  // namespace inspan::plan
