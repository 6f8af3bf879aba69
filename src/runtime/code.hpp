#pragma once

#include <future>
#include <optional>

#include "plan/model.hpp"

namespace inspan::runtime {

/// One pass on one device: its schedule, and its programs as they become ready. One thread at a time may use it.
class Code {
 public:
  /// At most `most_steps` are fused, unless that is 0.
  Code(std::shared_ptr<device::Device> device, std::shared_ptr<const lower::Pass> pass, int most_steps);

  const lower::Pass& pass() const { return *pass_; }
  /// The one that tuning found, or else the cost model's. Throws Error if the device can run none.
  const lower::Schedule& schedule();
  std::string describe();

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

  /// The steps in a launch. A device with a fixed depth is slower with any fewer.
  int depth(const Index3& size, bool compiled);
  bool has_fixed_depth() const { return device_->hardware().style == device::Style::warps; }
  plan::Estimate estimate(const Index3& size, std::int64_t steps, bool compiled);

  /// Waits for the compiler if it must.
  device::Program& program(int steps, bool compiled);

 private:
  struct Binary {
    std::shared_ptr<device::Program> program;
    std::future<std::shared_ptr<device::Program>> pending;
    bool looked_in_cache = false;
  };

  const plan::Model& model();
  std::string tuning_key() const;
  /// Whether launches that come to this many steps use the binary for full launches, and the one for shorter ones.
  std::array<bool, 2> uses(std::int64_t steps);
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
  std::array<Binary, 2> binaries_;
  std::string failure_;
  std::pair<Index3, int> last_depth_{};
};

/// The fastest of a model's schedules on the device, by measurement on arrays of its own.
lower::Schedule measure_schedules(const std::shared_ptr<device::Device>& device,
                                  const std::shared_ptr<const lower::Pass>& pass, const plan::Model& model,
                                  const Index3& extent, std::span<const ir::Bits> one_steps_uniforms);

}  // namespace inspan::runtime
