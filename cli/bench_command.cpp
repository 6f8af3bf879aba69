#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "commands.hpp"
#include "hot_block.hpp"
#include "inspan/energy.hpp"
#include "inspan/error.hpp"
#include "json.hpp"
#include "summary.hpp"

namespace inspan::cli {
namespace {

/// For all timed runs together. Warming up takes about half as long again.
constexpr double budget_seconds = 20;
constexpr double longest_run_seconds = 2;

struct Workload {
  std::string name;
  Kernel kernel;
  std::vector<Argument> params;
};

std::vector<Workload> workloads() {
  return {{"heat", heat_kernel(Type::float32, 2, HeatBoundary::fixed), {0.2}},
          {"denoise", perona_malik_kernel(Type::float32, 2), {1.0, 0.2}}};
}

/// Each member alone, and then the team if there are several.
std::vector<std::string> lineups(const std::string& list) {
  Team team({.devices = list, .wait_for_compiler = true});
  std::vector<std::string> names;
  for (const DevicePlan& member : team.explain(workloads()[0].kernel, 1, {1, 1}).devices) names.push_back(member.name);
  if (names.size() > 1) names.push_back(fmt::format("{}", fmt::join(names, ",")));
  return names;
}

bool is_gpu(const std::string& name) { return name.find("cuda") != std::string::npos; }

/// Far beyond the caches, and well within each device's memory.
Shape default_shape(const std::string& team) {
  std::int64_t side = is_gpu(team) ? 16384 : 8192;
  for (const DeviceStatus& device : devices()) {
    while (device.usable && side > 1024 && 32 * side * side > device.memory_bytes) side /= 2;
  }
  return {side, side};
}

Timing measure(const Workload& workload, const Shape& shape, const std::string& lineup, double seconds,
               EnergyMeter& meter) {
  Team team({.devices = lineup, .wait_for_compiler = true});
  std::vector<Argument> arguments{hot_block(Type::float32, shape)};
  arguments.insert(arguments.end(), workload.params.begin(), workload.params.end());
  // A GPU needs a second kernel for steps that do not fill a pass.
  const std::int64_t unit =
      std::ranges::max(team.explain(workload.kernel, 1000, shape).devices, {}, &DevicePlan::gcells_per_s).fused_steps;
  Report report = team.run(workload.kernel, {.steps = unit}, arguments);
  double steps = static_cast<double>(unit);
  const auto run_for = [&](double time) {
    steps = static_cast<double>(unit) * std::ceil(steps * time / report.seconds / static_cast<double>(unit));
    report = team.run(workload.kernel, {.steps = static_cast<std::int64_t>(steps)}, arguments);
  };
  for (const double part : {0.05, 0.1, 0.3}) run_for(part * seconds);
  meter.lap();
  run_for(seconds);
  std::map<std::string, double> joules = meter.lap();
  // The processor feeds a GPU, so it always takes part.
  std::erase_if(joules, [&](const auto& entry) {
    return is_gpu(entry.first) && std::ranges::count(report.devices, entry.first, &DeviceReport::name) == 0;
  });
  report.parameters["steps"] = static_cast<std::int64_t>(steps);
  return {workload.name, shape, lineup, report, joules};
}

}  // namespace

void run(const BenchCommand& command) {
  if (command.seconds && (*command.seconds <= 0 || *command.seconds > 60))
    throw InputError(fmt::format("--seconds: expected more than 0 and at most 60, not {}", *command.seconds));
  if (!command.size.empty() && (command.size.size() != 2 || cell_count(command.size) == 0))
    throw InputError(
        fmt::format("--size: expected a picture's size, such as 4096x4096, not {}", to_string(command.size)));
  const std::vector<std::string> names = lineups(command.devices);
  const Shape shape = command.size.empty() ? default_shape(names.back()) : command.size;
  const double seconds = command.seconds.value_or(
      std::min(longest_run_seconds, budget_seconds / static_cast<double>(names.size() * workloads().size())));
  EnergyMeter meter;
  std::vector<Timing> timings;
  for (const Workload& workload : workloads()) {
    for (const std::string& lineup : names) {
      timings.push_back(measure(workload, shape, lineup, seconds, meter));
      if (!command.json) fmt::print("{}", describe_last_timing(timings));
      std::fflush(stdout);
    }
  }
  fmt::print("{}", command.json ? timings_json(timings) : describe_missing_energy(timings));
}

}  // namespace inspan::cli
