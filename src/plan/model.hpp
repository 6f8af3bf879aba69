#pragma once

#include <string_view>

#include "device/device.hpp"
#include "lower/workload.hpp"

namespace inspan::plan {

struct Estimate {
  double seconds = 0;  ///< Of one launch.
  std::string_view limit;
};

/// Predicts the time of one pass on one device, and so chooses its schedule.
/// Resources that overlap count by their maximum, and those that follow one another by their sum.
class Model {
 public:
  static std::unique_ptr<Model> make(const lower::Pass& pass, const device::Hardware& hardware);
  virtual ~Model() = default;

  /// The schedule with the least time on a few typical large grids, fusing at most `most_steps` if that is not 0.
  /// Throws Error if the device can run none.
  lower::Schedule choose(int most_steps) const;

  /// The next best schedules of other shapes and depths, which tuning measures.
  std::vector<lower::Schedule> rivals(int how_many) const;
  /// The same schedule with one of the settings changed that the model cannot judge.
  virtual std::vector<lower::Schedule> variations(const lower::Schedule& schedule) const = 0;

  /// One launch of `steps` steps that stores this many cells on each axis.
  virtual Estimate estimate(const lower::Schedule& schedule, const Index3& size, int steps) const = 0;

  /// The steps in a launch that give the highest rate on this grid.
  virtual int best_depth(const lower::Schedule& schedule, const Index3& size) const = 0;

  virtual std::string describe(const lower::Schedule& schedule) const = 0;

 protected:
  Model(const lower::Pass& pass, const device::Hardware& hardware, lower::Neighbours neighbours);

  /// All that the device can run.
  virtual std::vector<lower::Schedule> candidates(int most_steps) const = 0;

  /// The cells of a window that overlap its neighbours, on both sides together.
  int overlap(int axis, int steps, int granule) const;

  const lower::Pass& pass_;
  const device::Hardware& hardware_;
  lower::Pipeline pipeline_;
  lower::Workload interior_;

 private:
  std::vector<lower::Schedule> ranked(int most_steps) const;
};

std::unique_ptr<Model> make_cpu_model(const lower::Pass& pass, const device::Hardware& hardware);
std::unique_ptr<Model> make_gpu_model(const lower::Pass& pass, const device::Hardware& hardware);
std::unique_ptr<Model> make_pipeline_model(const lower::Pass& pass, const device::Hardware& hardware);

/// About what a pipeline takes of an FPGA, beside its logic and the card's shell.
struct Fabric {
  std::int64_t memory_bytes = 0;
  int multipliers = 0;
};
Fabric fabric_of(const lower::Pass& pass, const lower::Schedule& schedule);

/// One interpreted step.
Estimate estimate_interpreted(const lower::Pass& pass, const device::Hardware& hardware, const Index3& size);

/// The time of two resources that overlap, though never perfectly. The larger `tightness`, the better they do.
double overlapped(double a, double b, double tightness);

}  // namespace inspan::plan
