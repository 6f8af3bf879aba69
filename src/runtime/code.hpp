#pragma once

#include <future>
#include <optional>

#include "plan/brick_model.hpp"

namespace inspan::runtime {

/// One pass on one device: its schedules, and its programs as they become ready. One thread at a time may use it.
///
/// What is compiled depends on no size. A size only picks among the programs: on a GPU, between strips and bricks.
class Code {
 public:
  /// At most `most_steps` are fused, unless that is 0.
  Code(std::shared_ptr<device::Device> device, std::shared_ptr<const lower::Pass> pass, int most_steps);

  const lower::Pass& pass() const { return *pass_; }
  /// These throw Error if the device can run no schedule.
  const lower::Schedule& schedule(const Index3& size);
  std::string describe(const Index3& size);
  /// For large grids, unless the device was named for its bricks.
  std::string source();

  /// Measures schedules on a grid like this one, unless that has been done before. The device must be idle.
  void tune(const Index3& extent, std::span<const ir::Bits> one_steps_uniforms);

  enum class Effort : std::uint8_t { cached, background, wait };
  /// Sets about getting the compiled code for launches that come to this many steps.
  void request(std::int64_t steps, Effort effort);
  /// Whether that code is there. Until it is, a device that can interprets.
  bool compiled(std::int64_t steps);
  bool can_interpret() const { return interpreter_ != nullptr; }
  /// Why there will be no compiled code, if so.
  const std::string& failure() const { return failure_; }
  /// Whether that is because the device is not able or not fit to run the pass.
  bool refused() const { return refused_; }

  /// The steps in a launch. A device with a fixed depth is slower with any fewer.
  int depth(const Index3& size, bool compiled);
  bool has_fixed_depth() const { return device_->hardware().style == device::Style::warps; }
  plan::Estimate estimate(const Index3& size, std::int64_t steps, bool compiled);

  /// Waits for the compiler if it must.
  device::Program& program(const Index3& size, int steps, bool compiled);

 private:
  struct Binary {
    std::shared_ptr<device::Program> program;
    std::future<std::shared_ptr<device::Program>> pending;
    bool looked_in_cache = false;
  };

  enum Which : std::uint8_t { full, shorter, bricks };  ///< Strips at their depth, strips at any less, and bricks.
  /// How a size is run.
  struct Choice {
    int depth = 0;
    bool bricks = false;
    plan::Estimate launch{};
    int rest = 0;  ///< The steps of the shorter launch that was last asked about.
    plan::Estimate last{};
  };

  const plan::Model& model();
  /// The one that the device has a binary for, or that tuning found, or else the cost model's.
  const lower::Schedule& strips();
  /// Null if the pass has no bricks.
  const plan::BrickModel* brick_model();
  bool is_pipelined() const { return device_->hardware().style > device::Style::warps; }
  bool prefers_bricks() const { return device_->hardware().tiles == device::Tiles::bricks; }
  Choice& choose(const Index3& size);
  std::string tuning_key() const;
  /// Whether launches that come to this many steps may use each binary.
  std::array<bool, 3> uses(std::int64_t steps);
  void fetch(int which, Effort effort);
  template <class Action>
  void noting_failure(Action action);

  std::shared_ptr<device::Device> device_;
  std::shared_ptr<const lower::Pass> pass_;
  int most_steps_;
  std::shared_ptr<device::Program> interpreter_;
  std::unique_ptr<plan::Model> model_;
  std::optional<lower::Schedule> schedule_;
  bool tuned_ = false;
  bool given_ = false;  ///< There is no other schedule to be had.
  std::optional<std::unique_ptr<plan::BrickModel>> brick_model_;
  std::array<Binary, 3> binaries_;
  std::string failure_;
  bool refused_;
  std::map<Index3, Choice> choices_;
};

/// The fastest of a model's schedules on the device, by measurement on arrays of its own.
lower::Schedule measure_schedules(const std::shared_ptr<device::Device>& device,
                                  const std::shared_ptr<const lower::Pass>& pass, const plan::Model& model,
                                  const Index3& extent, std::span<const ir::Bits> one_steps_uniforms);

}  // namespace inspan::runtime
