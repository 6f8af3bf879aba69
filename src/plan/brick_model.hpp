#pragma once

#include "lower/bricks.hpp"
#include "plan/model.hpp"

namespace inspan::plan {

/// Predicts the time of one pass in a GPU's bricks, which serve the grids on which strips would be too short.
class BrickModel {
 public:
  /// Null if the pass has no bricks on this device. At most `most_steps` are fused, unless that is 0.
  static std::unique_ptr<BrickModel> make(const lower::Pass& pass, const device::Hardware& hardware, int most_steps);
  BrickModel(const lower::Pass& pass, const device::Hardware& hardware, const lower::Schedule& schedule);

  /// The one that is compiled for all grids.
  const lower::Schedule& schedule() const { return schedule_; }
  /// The steps in a launch that give the highest rate on this grid, or 0 if bricks do not suit it.
  int best_depth(const Index3& size) const;
  /// One launch of at most that many steps.
  Estimate estimate(const Index3& size, int steps) const;
  std::string describe(const Index3& size, int steps) const;

 private:
  lower::Brickwork plan(const Index3& size, int steps) const;
  Estimate fused(const Index3& size, int steps) const;
  Estimate one_step(const Index3& size) const;
  bool fits() const;
  int patch() const { return schedule_.planes * schedule_.rows * schedule_.cells; }

  const lower::Pass& pass_;
  const device::Hardware& hardware_;
  lower::Schedule schedule_;
  lower::Bricklayer layer_;
  lower::Workload load_;
  // Of a thread, for one step.
  double instructions_ = 0;
  double moved_words_ = 0;  ///< To and from other threads, in 4 bytes.
};

}  // namespace inspan::plan
