#include "runtime/code.hpp"

#include <fmt/format.h>

#include <sstream>

#include "device/kernel_cache.hpp"
#include "inspan/error.hpp"

namespace inspan::runtime {
namespace {

using lower::Schedule;

constexpr std::array settings{&Schedule::depth,    &Schedule::width,    &Schedule::height,
                              &Schedule::cells,    &Schedule::rows,     &Schedule::unroll,
                              &Schedule::prefetch, &Schedule::resident, &Schedule::variants};

std::string to_text(const Schedule& schedule) {
  std::string text;
  for (const auto setting : settings) text += fmt::format("{} ", schedule.*setting);
  return text;
}

Schedule from_text(const std::string& text) {
  Schedule schedule;
  std::istringstream numbers(text);
  for (const auto setting : settings) numbers >> schedule.*setting;
  return schedule;
}

}  // namespace

Code::Code(std::shared_ptr<device::Device> device, std::shared_ptr<const lower::Pass> pass, int most_steps)
    : device_(std::move(device)),
      pass_(std::move(pass)),
      most_steps_(most_steps),
      interpreter_(device_->interpret(pass_)) {}

const plan::Model& Code::model() {
  if (!model_) model_ = plan::Model::make(*pass_, device_->hardware());
  return *model_;
}

/// The generated code stands for both the kernel and the generator's version.
std::string Code::tuning_key() const {
  return fmt::format("tuned for {}\n{}", device_->hardware().description,
                     device_->source(*pass_, {.width = 64, .cells = 4}));
}

const Schedule& Code::schedule() {
  if (schedule_) return *schedule_;
  const auto remembered = most_steps_ == 0 ? device::KernelCache().load(tuning_key()) : std::nullopt;
  tuned_ = remembered.has_value();
  schedule_ = tuned_ ? from_text(*remembered) : model().choose(most_steps_);
  return *schedule_;
}

std::string Code::describe() {
  const Schedule& chosen = schedule();
  return model().describe(chosen) + (tuned_ ? " (tuned)" : "");
}

template <class Action>
void Code::noting_failure(Action action) {
  try {
    if (failure_.empty() && device_->hardware().style != device::Style::interpreted) action();
  } catch (const std::runtime_error& error) {
    failure_ = error.what();
  }
}

void Code::tune(const Index3& extent, std::span<const ir::Bits> one_steps_uniforms) {
  noting_failure([&] {
    schedule();
    if (tuned_ || most_steps_ != 0) return;
    schedule_ = measure_schedules(device_, pass_, model(), extent, one_steps_uniforms);
    device::KernelCache().store(tuning_key(), to_text(*schedule_));
    tuned_ = true;
    binaries_ = {};
    last_depth_ = {};
  });
}

std::array<bool, 2> Code::uses(std::int64_t steps) {
  if (!has_fixed_depth()) return {true, false};
  return {steps >= schedule().depth, steps % schedule().depth != 0};
}

void Code::fetch(int which, Effort effort) {
  Binary& binary = binaries_.at(which);
  if (binary.program) return;
  Schedule wanted = schedule();
  wanted.any_depth = which == 1;
  if (!std::exchange(binary.looked_in_cache, true)) binary.program = device_->compile(pass_, wanted, true);
  if (!binary.program && !binary.pending.valid() && effort != Effort::cached) {
    binary.pending = std::async(
        std::launch::async, [device = device_, pass = pass_, wanted] { return device->compile(pass, wanted, false); });
  }
  if (binary.pending.valid() && effort == Effort::wait) binary.program = binary.pending.get();
}

void Code::request(std::int64_t steps, Effort effort) {
  noting_failure([&] {
    // Both compilers start before either is waited for.
    for (const Effort round : {std::min(effort, Effort::background), effort}) {
      for (int which = 0; which < 2; ++which) {
        if (uses(steps).at(which)) fetch(which, round);
      }
    }
  });
}

bool Code::compiled(std::int64_t steps) {
  bool all = false;
  noting_failure([&] {
    for (Binary& binary : binaries_) {
      if (binary.pending.valid() && binary.pending.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
        binary.program = binary.pending.get();
    }
    const auto [full, shorter] = uses(steps);
    all = (!full || binaries_[0].program) && (!shorter || binaries_[1].program);
  });
  return all;
}

int Code::depth(const Index3& size, bool compiled) {
  if (!compiled) return 1;
  if (most_steps_ != 0 || tuned_) return schedule().depth;
  if (last_depth_.first != size) last_depth_ = {size, model().best_depth(schedule(), size)};
  return last_depth_.second;
}

plan::Estimate Code::estimate(const Index3& size, std::int64_t steps, bool compiled) {
  const int full = static_cast<int>(std::min<std::int64_t>(depth(size, compiled), steps));
  plan::Estimate total = compiled ? model().estimate(schedule(), size, full)
                                  : plan::estimate_interpreted(*pass_, device_->hardware(), size);
  const std::int64_t launches = steps / full;
  total.seconds *= static_cast<double>(launches);
  if (steps % full != 0) total.seconds += model().estimate(schedule(), size, static_cast<int>(steps % full)).seconds;
  return total;
}

device::Program& Code::program(int steps, bool compiled) {
  if (!compiled) return *interpreter_;
  const int which = uses(steps)[1] ? 1 : 0;
  fetch(which, Effort::wait);
  return *binaries_.at(which).program;
}

}  // namespace inspan::runtime
