#include "runtime/dispatch.hpp"

#include <cmath>

#include "device/discovery.hpp"
#include "inspan/error.hpp"

namespace inspan::runtime {
namespace {

using Effort = Code::Effort;

// What each costs is repaid only by a job that would otherwise take about this long.
constexpr double worth_loading_seconds = 3e-3;
constexpr double worth_compiling_seconds = 0.06;
/// The interpreter has loops for products too, and their kernels take seconds to compile.
constexpr double worth_compiling_products_seconds = 8;
constexpr double worth_a_started_accelerator_seconds = 0.03;
constexpr double worth_a_launch_seconds = 1e-4;
/// For the buffers through which rows and halos leave a GPU.
constexpr double pinning_seconds = 0.04;

std::vector<double> given_weights(const Crew& crew) {
  if (!crew.options.shares.empty()) return crew.options.shares;
  if (crew.options.balance == Balance::equal) return std::vector<double>(crew.members.size(), 1);
  if (crew.has_measured()) return crew.weights;
  return {};
}

/// The shares of members that cannot work go to the others.
std::vector<double> fixed_weights(const Crew& crew, const std::vector<plan::Runner>& runners) {
  std::vector<double> weights = given_weights(crew);
  for (int m = 0; m < count(weights); ++m) weights[m] *= runners[m].rate > 0 ? 1 : 0;
  return std::ranges::any_of(weights, [](double weight) { return weight > 0; }) ? weights : std::vector<double>{};
}

/// Of a row, in the channels that `has(channel)` counts that many times.
template <class Count>
double row_bytes(const Step& step, const Shape& shape, Count has) {
  double bytes = 0;
  for (const auto& pass : step.passes) {
    for (const lower::Channel& channel : pass->channels) bytes += has(channel) * size_of(channel.type);
  }
  return bytes * static_cast<double>(cell_count({shape.begin() + 1, shape.end()}));
}

/// For which one launch holds the memory, for each row.
double bus_seconds(const Step& step, const Shape& shape, const device::Hardware& hardware) {
  const auto moves = [](const lower::Channel& channel) {
    return (channel.stored ? 1 : 0) + (channel.entry >= 0 && channel.input.offset == ir::Offset{} ? 1 : 0);
  };
  return row_bytes(step, shape, moves) / hardware.memory_bytes_per_s;
}

Readiness survey(const Crew& crew, Step& step, const Stretch& stretch) {
  Readiness readiness;
  for (Rendition& member : step.members) readiness.compiled.push_back(member.compiled(stretch.steps));
  readiness.runners = calibrated_runners(crew, step, stretch, readiness.compiled, step.balancer(stretch.shape));
  return readiness;
}

bool will_compile(const Crew& crew, const Step& step, const Readiness& readiness, int member) {
  return !readiness.compiled[member] && step.members[member].failure().empty() &&
         !crew.members[member].device->is_lost() &&
         crew.members[member].device->hardware().style != device::Style::interpreted;
}

/// One for each member that waits for its code.
int compilers(const Crew& crew, const Step& step, const Readiness& readiness) {
  int waiting = 0;
  for (int m = 0; m < count(step.members); ++m) waiting += will_compile(crew, step, readiness, m) ? 1 : 0;
  return waiting;
}

/// On the fastest member that can work now.
double seconds_ahead(const Readiness& readiness, const Stretch& stretch) {
  double rate = 0;
  for (const plan::Runner& runner : readiness.runners) rate = std::max(rate, runner.rate);
  return stretch.horizon * static_cast<double>(stretch.shape[0]) / rate;
}

}  // namespace

void call_for_help(Crew& crew, Step& step, const Stretch& stretch) {
  if (crew.has_called_accelerators()) return;
  const bool started = device::accelerators_have_started();
  const double enough = started ? worth_a_started_accelerator_seconds : worth_an_accelerator_seconds;
  const Readiness readiness = survey(crew, step, stretch);
  if (step.seconds + seconds_ahead(readiness, stretch) <= enough) return;
  const double compiled_run = step.members[0].seconds(internal_extent(stretch.shape), stretch.steps, true);
  // However many such runs a job has, each would only wait for a GPU.
  if (compiled_run < worth_a_launch_seconds) return;
  // The CPU's own compiled code is nearer than a GPU, so it is the one to beat.
  const double compiled_job = compiled_run * stretch.horizon / static_cast<double>(stretch.steps);
  if (!will_compile(crew, step, readiness, 0) || compiled_job > enough) crew.call_accelerators(started);
}

Readiness get_ready(Crew& crew, Step& step, const Stretch& stretch, bool wait) {
  const auto request = [&](Effort effort, bool hosts = true) {
    for (int m = 0; m < count(step.members); ++m) {
      const Device& device = *crew.members[m].device;
      if (!device.is_lost() && (hosts || device.hardware().style != device::Style::vectors))
        step.members[m].request(stretch.steps, effort);
    }
    return survey(crew, step, stretch);
  };
  Readiness readiness = survey(crew, step, stretch);
  const auto worth = [&](double seconds) { return step.seconds + seconds_ahead(readiness, stretch) > seconds; };
  const auto all_compiled = [&] { return compilers(crew, step, readiness) == 0; };
  // A split that is kept for good must not rest on the interpreter's rate.
  const bool on_trial =
      crew.options.balance == Balance::measured && crew.members.size() > 1 && given_weights(crew).empty();
  wait = wait || on_trial || crew.options.wait_for_compiler || std::isinf(seconds_ahead(readiness, stretch));
  if (!all_compiled() && worth(worth_loading_seconds)) readiness = request(Effort::cached);
  const bool has_products = std::ranges::any_of(step.passes, [](const auto& pass) { return pass->looped > 0; });
  const bool hosts = wait || !has_products || worth(worth_compiling_products_seconds);
  if (!all_compiled() && (wait || worth(worth_compiling_seconds))) readiness = request(Effort::background, hosts);
  if (!all_compiled() && wait) readiness = request(Effort::wait);

  const std::vector<double> fixed = given_weights(crew);
  const bool all_must_work = !fixed.empty() || crew.options.balance == Balance::measured;
  std::string failure;
  for (int m = 0; m < count(step.members); ++m) {
    Rendition& member = step.members[m];
    const Device& device = *crew.members[m].device;
    if (!device.is_lost() && all_must_work && readiness.runners[m].rate == 0 && (fixed.empty() || fixed[m] > 0)) {
      member.request(stretch.steps, Effort::wait);
      readiness = survey(crew, step, stretch);
    }
    if (crew.options.wait_for_compiler && !device.is_lost() && !member.failure().empty() && !member.refused())
      throw Error(member.failure());
    if (failure.empty()) failure = device.is_lost() ? device.hardware().name + ": " + device.loss() : member.failure();
  }
  if (std::isinf(seconds_ahead(readiness, stretch))) throw Error(failure);

  if (hosts && worth(worth_compiling_seconds)) readiness.compilers = compilers(crew, step, readiness);
  return readiness;
}

plan::Runner runner_of(const Crew& crew, Step& step, int member, const Stretch& stretch, bool compiled) {
  Rendition& rendition = step.members[member];
  Code& code = rendition.code.front();
  if ((!compiled && !code.can_interpret()) || rendition.refused() || crew.members[member].device->is_lost()) return {};
  const device::Hardware& hardware = crew.members[member].device->hardware();
  const std::int64_t rows = stretch.shape[0];
  const double seconds = rendition.seconds(internal_extent(stretch.shape), stretch.steps, compiled);
  plan::Runner runner{.rate = static_cast<double>(rows) * static_cast<double>(stretch.steps) / seconds,
                      .depth = code.depth(internal_extent(stretch.shape), compiled),
                      .fixed_depth = code.has_fixed_depth() || hardware.style == device::Style::shift_registers,
                      .compiled = compiled};
  if (crew.members.size() == 1) return runner;

  // A line through its times for the whole grid and for a part.
  const std::int64_t some = ceil_div(rows, 8);
  const double saved = std::max(
      seconds - rendition.seconds(slab_size(stretch.shape, {0, some}), stretch.steps, compiled), 0.01 * seconds);
  runner.idle_rows = std::max(seconds / saved * static_cast<double>(rows - some) - static_cast<double>(rows), 0.0);
  runner.copies_aside = hardware.overlaps_copies;
  runner.pools = crew.pools(member);
  if (runner.pools)
    runner.bus_seconds = std::min(bus_seconds(step, stretch.shape, hardware) / runner.depth, 1 / runner.rate);
  runner.halo_seconds =
      2 * halo_bytes(step, stretch.shape) / std::max(hardware.link_bytes_per_s, hardware.pinned_bytes_per_s);
  return runner;
}

std::vector<plan::Runner> calibrated_runners(const Crew& crew, Step& step, const Stretch& stretch,
                                             const std::vector<bool>& compiled, const plan::Balancer& balancer) {
  std::vector<plan::Runner> runners(compiled.size());
  for (int m = 0; m < count(runners); ++m) runners[m] = runner_of(crew, step, m, stretch, compiled[m]);
  balancer.calibrate(runners);
  return runners;
}

std::optional<plan::Orders> plan_epoch(const Crew& crew, const plan::Balancer& balancer, const Step& step,
                                       const Stretch& stretch, std::vector<plan::Runner> runners,
                                       const Residence& residence) {
  const std::int64_t rows = stretch.shape[0];
  std::vector<double> weights = runners.size() == 1 ? std::vector{1.0} : fixed_weights(crew, runners);
  const bool fixed = !weights.empty();
  if (!fixed) weights = crew.weights;
  if (!weights.empty()) weights.resize(runners.size());
  for (int m = 0; !fixed && m < count(runners); ++m)
    runners[m].entry_seconds = entry_seconds(*crew.members[m].device, residence, rows);
  std::optional<plan::Orders> orders = balancer.plan(
      runners,
      {.rows = rows,
       .steps = stretch.steps,
       .most_steps = stretch.most_steps,
       // What `static` measures first is kept for good, so it has all time to repay.
       .horizon = crew.options.balance == Balance::measured ? 1e6 * stretch.horizon : stretch.horizon,
       .reach = split_reach(step),
       .fusable = step.passes.size() == 1 && step.passes.front()->fusable,
       .current = plan::split_by(weights, rows),
       .fixed = fixed,
       .first_meeting_seconds = std::ranges::any_of(runners, &plan::Runner::copies_aside) ? pinning_seconds : 0,
       .bring_seconds = std::bind_front(bring_seconds, std::cref(crew), std::cref(residence)),
       .return_seconds = std::bind_front(return_seconds, std::cref(crew), std::cref(residence))});
  // Members that work in the host's memory share it.
  std::int64_t on_host = 0;
  for (int m = 0; orders && m < count(runners); ++m) {
    const bool host = crew.members[m].device->hardware().host_memory;
    on_host += host ? orders->split[m].size() : 0;
    if (!orders->split[m].empty() && (host ? on_host : orders->split[m].size()) > runners[m].capacity) return {};
  }
  return orders;
}

double halo_bytes(const Step& step, const Shape& shape) {
  return split_reach(step) *
         row_bytes(step, shape, [](const lower::Channel& channel) { return channel.stored ? 1 : 0; });
}

int split_reach(const Step& step) {
  const lower::Pass& pass = *step.passes.front();
  return std::max(pass.reach[split_axis(pass.rank)][0], pass.reach[split_axis(pass.rank)][1]);
}

}  // namespace inspan::runtime
