#pragma once

#include "runtime/residence.hpp"

namespace inspan::runtime {

/// Opening a GPU is repaid only by a job that would otherwise take this long.
inline constexpr double worth_an_accelerator_seconds = 0.6;

/// A stretch of a run that one Step serves.
struct Stretch {
  const Shape& shape;
  std::int64_t steps;
  /// Steps like these that the team can expect to take on these arrays, these included.
  double horizon;
  std::int64_t most_steps = std::numeric_limits<std::int64_t>::max();  ///< In one epoch.
};

/// Which members can work on a stretch, and how fast.
struct Readiness {
  std::vector<plan::Runner> runners;
  std::vector<bool> compiled;
  int compilers = 0;  ///< That may be running beside the work.
};

/// Has the default team open its accelerators, if the work ahead repays that. Starting a driver takes a good part of a
/// second, and the CPU works meanwhile. Where this process has started it already, they are members at once.
void call_for_help(Crew& crew, Step& step, const Stretch& stretch);

/// Starts compilers as far as the work ahead repays it. It waits only if nobody could work
/// otherwise, if the split is fixed, or if told to.
Readiness get_ready(Crew& crew, Step& step, const Stretch& stretch, bool wait);

/// What the cost model says of a member.
plan::Runner runner_of(const Crew& crew, Step& step, int member, const Stretch& stretch, bool compiled);
/// The same for all, as the balancer corrects it. It holds each outcome against the rates that it last corrected.
std::vector<plan::Runner> calibrated_runners(const Crew& crew, Step& step, const Stretch& stretch,
                                             const std::vector<bool>& compiled, const plan::Balancer& balancer);

/// The next epoch under the team's policy, or none if the grid does not fit. The runners have their capacities.
std::optional<plan::Orders> plan_epoch(const Crew& crew, const plan::Balancer& balancer, const Step& step,
                                       const Stretch& stretch, std::vector<plan::Runner> runners,
                                       const Residence& residence);

/// How far a step carries information along the axis that is split.
int split_reach(const Step& step);
/// What crosses a border, one way, for each step.
double halo_bytes(const Step& step, const Shape& shape);

}  // namespace inspan::runtime
