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

Schedule from_text(const std::string& text, bool pipelined) {
  Schedule schedule{.pipelined = pipelined};
  std::istringstream numbers(text);
  for (const auto setting : settings) numbers >> schedule.*setting;
  return schedule;
}

}  // namespace

Code::Code(std::shared_ptr<device::Device> device, std::shared_ptr<const lower::Pass> pass, int most_steps)
    : device_(std::move(device)),
      pass_(std::move(pass)),
      most_steps_(most_steps),
      interpreter_(device_->interpret(pass_)),
      failure_(device_->refusal(*pass_)),
      refused_(!failure_.empty()) {}

const plan::Model& Code::model() {
  if (!model_) model_ = plan::Model::make(*pass_, device_->hardware());
  return *model_;
}

/// The generated code stands for both the kernel and the generator's version.
std::string Code::tuning_key() const {
  return fmt::format("tuned for {}\n{}", device_->hardware().description,
                     device_->source(*pass_, {.width = 64, .cells = 4, .pipelined = is_pipelined()}));
}

const Schedule& Code::strips() {
  if (schedule_) return *schedule_;
  schedule_ = device_->given_schedule(*pass_);
  given_ = schedule_.has_value() || pass_->handwritten || pass_->routine;
  if (given_) return schedule_ ? *schedule_ : *(schedule_ = model().choose(1));
  const auto remembered = most_steps_ == 0 ? device::KernelCache().load(tuning_key()) : std::nullopt;
  tuned_ = remembered.has_value();
  schedule_ = tuned_ ? from_text(*remembered, is_pipelined()) : model().choose(most_steps_);
  return *schedule_;
}

const plan::BrickModel* Code::brick_model() {
  if (!brick_model_) brick_model_ = plan::BrickModel::make(*pass_, device_->hardware(), most_steps_);
  return brick_model_->get();
}

Code::Choice& Code::choose(const Index3& size) {
  constexpr std::size_t most_remembered = 64;
  if (const auto known = choices_.find(size); known != choices_.end()) return known->second;
  if (choices_.size() >= most_remembered) choices_.clear();
  const Schedule& schedule = strips();
  Choice choice{.depth = most_steps_ != 0 || tuned_ ? schedule.depth : model().best_depth(schedule, size)};
  if (most_steps_ != 0) choice.depth = std::min(choice.depth, most_steps_);
  choice.launch = model().estimate(schedule, size, choice.depth);
  if (const int depth = brick_model() != nullptr ? brick_model()->best_depth(size) : 0; depth > 0) {
    const plan::Estimate launch = brick_model()->estimate(size, depth);
    // Short strips are slower than their model says.
    const double odds = choice.launch.seconds < 200e-6 ? 1.25 : 1;
    if (launch.seconds / depth < odds * choice.launch.seconds / choice.depth || prefers_bricks())
      choice = {depth, true, launch};
  }
  return choices_[size] = choice;
}

const Schedule& Code::schedule(const Index3& size) {
  return choose(size).bricks ? brick_model()->schedule() : strips();
}

std::string Code::describe(const Index3& size) {
  const Choice choice = choose(size);
  if (choice.bricks) return brick_model()->describe(size, choice.depth);
  return model().describe(strips()) + (tuned_ ? " (tuned)" : "");
}

std::string Code::source() {
  return device_->source(*pass_, prefers_bricks() && brick_model() != nullptr ? brick_model()->schedule() : strips());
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
    strips();
    if (tuned_ || given_ || most_steps_ != 0) return;
    schedule_ = measure_schedules(device_, pass_, model(), extent, one_steps_uniforms);
    device::KernelCache().store(tuning_key(), to_text(*schedule_));
    tuned_ = true;
    binaries_ = {};
    choices_.clear();
  });
}

std::array<bool, 3> Code::uses(std::int64_t steps) {
  if (!has_fixed_depth()) return {true, false, false};
  return {steps >= strips().depth, steps % strips().depth != 0, brick_model() != nullptr};
}

void Code::fetch(int which, Effort effort) {
  Binary& binary = binaries_.at(which);
  if (binary.program) return;
  Schedule wanted = which == bricks ? brick_model()->schedule() : strips();
  wanted.any_depth = which == shorter;
  if (!std::exchange(binary.looked_in_cache, true)) binary.program = device_->compile(pass_, wanted, true);
  if (!binary.program && !binary.pending.valid() && effort != Effort::cached) {
    binary.pending = std::async(
        std::launch::async, [device = device_, pass = pass_, wanted] { return device->compile(pass, wanted, false); });
  }
  if (binary.pending.valid() && effort == Effort::wait) binary.program = binary.pending.get();
}

void Code::request(std::int64_t steps, Effort effort) {
  noting_failure([&] {
    // All compilers start before any is waited for.
    for (const Effort round : {std::min(effort, Effort::background), effort}) {
      for (int which = 0; which < count(binaries_); ++which) {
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
    const std::array used = uses(steps);
    all = std::equal(used.begin(), used.end(), binaries_.begin(),
                     [](bool wanted, const Binary& binary) { return !wanted || binary.program; });
  });
  return all;
}

int Code::depth(const Index3& size, bool compiled) { return compiled ? choose(size).depth : 1; }

plan::Estimate Code::estimate(const Index3& size, std::int64_t steps, bool compiled) {
  if (!compiled) {
    const plan::Estimate step = plan::estimate_interpreted(*pass_, device_->hardware(), size);
    return {step.seconds * static_cast<double>(steps), step.limit};
  }
  Choice& choice = choose(size);
  const std::int64_t launches = steps / choice.depth;
  if (const int rest = static_cast<int>(steps % choice.depth); std::exchange(choice.rest, rest) != rest) {
    choice.last = rest == 0       ? plan::Estimate{}
                  : choice.bricks ? brick_model()->estimate(size, rest)
                                  : model().estimate(strips(), size, rest);
  }
  return {choice.launch.seconds * static_cast<double>(launches) + choice.last.seconds,
          launches > 0 ? choice.launch.limit : choice.last.limit};
}

device::Program& Code::program(const Index3& size, int steps, bool compiled) {
  if (!compiled) return *interpreter_;
  const Which which = choose(size).bricks ? bricks : uses(steps)[shorter] ? shorter : full;
  fetch(which, Effort::wait);
  return *binaries_.at(which).program;
}

}  // namespace inspan::runtime
