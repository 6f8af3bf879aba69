#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "inspan/devices.hpp"
#include "inspan/error.hpp"
#include "measure.hpp"
#include "suite.hpp"

namespace bench {
namespace {

constexpr auto usage = R"(usage: inspan_bench [OPTIONS] CASE...
Times each case and prints one line of JSON for it.

  CASE             MEMBER:SHAPE:PRECISION:RULE[:steps=N][:receivers=N][:fast-math]
                   such as heat2d:16384x16384:float32:fixed:steps=96
  --devices LIST   the team (default: cpu)
  --fast-math, --tune, --fused-steps N
                   as in inspan::TeamOptions
  --runs N         timed runs after the warm-up (default: 3)
  --source         print each case's generated code instead
  --dump FOLDER    run each case once instead, and write its fields to FOLDER/CASE
  --list-devices   print one line of JSON for each usable device
)";

struct Options {
  inspan::TeamOptions team{.devices = "cpu", .wait_for_compiler = true};
  int runs = 3;
  bool source = false;
  bool list_devices = false;
  std::filesystem::path dump{};
  std::vector<std::string> cases{};
};

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto value = [&] {
      if (word + 1 == words.end()) throw inspan::InputError(*word + " needs a value");
      return *++word;
    };
    if (*word == "--devices") {
      options.team.devices = value();
    } else if (*word == "--fast-math") {
      options.team.fast_math = true;
    } else if (*word == "--tune") {
      options.team.tune = true;
    } else if (*word == "--fused-steps") {
      options.team.fused_steps = static_cast<int>(parse_count(value()));
    } else if (*word == "--runs") {
      options.runs = static_cast<int>(std::min<std::int64_t>(parse_count(value()), 1'000'000));
    } else if (*word == "--source") {
      options.source = true;
    } else if (*word == "--dump") {
      options.dump = value();
    } else if (*word == "--list-devices") {
      options.list_devices = true;
    } else if (word->starts_with('-')) {
      throw inspan::InputError(fmt::format("unknown option {}\n{}", *word, usage));
    } else {
      options.cases.push_back(*word);
    }
  }
  if (options.cases.empty() && !options.list_devices) throw inspan::InputError(fmt::format("no case\n{}", usage));
  return options;
}

std::string json(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : text) {
    escaped += c < ' ' || c == '"' || c == '\\' ? fmt::format("\\u{:04x}", c) : std::string(1, c);
  }
  return '"' + escaped + '"';
}

std::string json(const Measurement& result) {
  const auto& [report, fastest, slowest, plan] = result;
  const auto busiest = []<class Device>(const std::vector<Device>& devices) {
    return devices.empty() ? Device{} : std::ranges::max(devices, {}, &Device::share);
  };
  return fmt::format(R"("gcells_per_s": {:.5g}, "seconds": {:.5g}, "predicted_seconds": {:.5g}, "fused_steps": {}, )"
                     R"("limit": {}, "strip": {}, "fastest_seconds": {:.5g}, "slowest_seconds": {:.5g})",
                     report.gcells_per_s(), report.seconds, plan.seconds, busiest(report.devices).fused_steps,
                     json(busiest(plan.devices).limit), json(busiest(plan.devices).strip), fastest, slowest);
}

void print_devices() {
  for (const auto& device : inspan::devices()) {
    if (!device.usable) continue;
    fmt::print("{{\"name\": {}, \"description\": {}, \"memory_bytes\": {}, \"problem\": {}}}\n", json(device.name),
               json(device.description), device.memory_bytes, json(device.problem));
  }
}

/// Each case has a team of its own, so that it inherits no memory and no measured rates from the last.
void run_case(const Options& options, const std::string& text) {
  const Case job = parse_case(text);
  auto settings = options.team;
  settings.fast_math |= job.fast_math;
  inspan::Team team(settings);
  if (options.source) {
    fmt::print("{}\n", team.source(member_of(job).kernel, static_cast<int>(job.shape.size())));
  } else if (!options.dump.empty()) {
    dump(team, job, options.dump / text);
    fmt::print("{{\"case\": {}, \"file\": {}}}\n", json(text), json((options.dump / text).string()));
  } else {
    fmt::print("{{\"case\": {}, {}}}\n", json(text), json(measure(team, job, options.runs)));
  }
}

int run(const Options& options) {
  if (options.list_devices) print_devices();
  int status = 0;
  for (const auto& text : options.cases) {
    try {
      run_case(options, text);
    } catch (const std::exception& error) {
      fmt::print("{{\"case\": {}, \"error\": {}}}\n", json(text), json(error.what()));
      status = 1;
    }
    std::fflush(stdout);
  }
  return status;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(bench::parse_options({argv + 1, argv + argc}));
  } catch (const inspan::InputError& error) {
    fmt::print(stderr, "inspan_bench: {}\n", error.what());
    return 2;
  }
}
