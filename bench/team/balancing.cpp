// The tables that set equal, static and dynamic side by side, with the data on the devices.
#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <future>

#include "base/clock.hpp"
#include "base/system.hpp"
#include "runner/suite.hpp"
#include "tables.hpp"

namespace bench {
namespace {

using inspan::Balance;

constexpr std::array balances{Balance::equal, Balance::measured, Balance::dynamic};

/// A team with a case's arrays on its devices.
class Rig {
 public:
  Rig(const std::string& text, const inspan::TeamOptions& options)
      : job_(parse_case(text)), member_(member_of(job_)), team_(options) {
    inspan::Team filler(
        {.devices = options.devices.find("cuda") != std::string::npos ? "cuda:0" : "cpu", .wait_for_compiler = true});
    arguments_ = arguments_of(filler, job_, member_);
    // A GPU needs a second kernel for steps that do not fill a pass.
    unit_ =
        std::ranges::max(team_.explain(member_.kernel, 1000, job_.shape).devices, {}, &inspan::DevicePlan::gcells_per_s)
            .fused_steps;
    // Until two runs in a row take as long as the one before each promised. The first ones pay for fresh memory.
    constexpr double warming_seconds = 0.3;
    run(0);
    for (int turn = 0, steady = 0; turn < 10 && steady < 2; ++turn) {
      const double promised = steps_per_s_;
      run(warming_seconds);
      steady = std::abs(steps_per_s_ / promised - 1) < 0.25 ? steady + 1 : 0;
    }
  }

  /// For about this long at the last run's rate.
  inspan::Report run(double seconds) {
    const std::int64_t steps =
        unit_ * std::max<std::int64_t>(std::llround(seconds * steps_per_s_ / static_cast<double>(unit_)), 1);
    inspan::Report report = team_.run(member_.kernel, {.steps = steps}, arguments_);
    steps_per_s_ = static_cast<double>(steps) / report.seconds;
    return report;
  }

  std::string trace() { return team_.trace(); }

 private:
  Case job_;
  Member member_;
  inspan::Team team_;
  std::vector<inspan::Argument> arguments_;
  std::int64_t unit_ = 1;
  double steps_per_s_ = 0;
};

/// Two members, of which a load may slow the second.
struct Pairing {
  std::string job;
  std::array<std::string, 2> members;
  double seconds = 1.5;  ///< Of a team's timed run.
  const Load* load = nullptr;
  int level = 0;
  bool middle_third = false;  ///< Or else the load is there before the team starts.

  void set_load(bool on) const {
    if (load != nullptr) load->set(on ? level : 0);
  }
};

double rate_alone(const std::string& job, const std::string& device, double seconds) {
  return Rig(job, {.devices = device, .wait_for_compiler = true}).run(seconds).gcells_per_s();
}

/// The team's rate, and the part of its time that the load was on for.
std::pair<double, double> run_team(const Pairing& pairing, Balance balance, const Settings& settings) {
  static int traces = 0;
  const bool traced = !settings.traces.empty() && balance == Balance::dynamic;
  pairing.set_load(!pairing.middle_third);
  Rig rig(pairing.job, {.devices = fmt::format("{}", fmt::join(pairing.members, ",")),
                        .balance = balance,
                        .wait_for_compiler = true,
                        .trace = traced});
  // An equal split is steady, and far behind where the members differ.
  const double seconds = pairing.seconds / (balance == Balance::equal && !pairing.middle_third ? 3 : 1);
  const std::chrono::duration<double> third(seconds / 3);
  auto disturbance = std::async(std::launch::async, [&] {
    for (const bool on : {true, false}) {
      if (!pairing.middle_third) break;
      std::this_thread::sleep_for(third);
      pairing.set_load(on);
    }
  });
  const inspan::Report report = rig.run(seconds);
  disturbance.get();
  if (traced) std::ofstream(settings.traces / fmt::format("{}.json", ++traces)) << rig.trace();
  return {report.gcells_per_s(), pairing.middle_third ? third.count() / report.seconds : 1};
}

void print_heading(std::string_view title) {
  fmt::print(
      "\n{}\n\n| Case | Team | Load | Members alone | Equal | Static | Dynamic | Of the ideal | Over the faster | "
      "Slower's rate added |\n"
      "| --- | --- | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n",
      title);
}

/// The ideal is the sum of the members' rates alone, under the same load for the same part of the time.
void print_row(const Pairing& pairing, const Settings& settings) {
  std::array<std::vector<double>, 2> alone;
  std::array<std::vector<double>, 3> together;
  for (int turn = 0; turn < settings.runs; ++turn) {
    pairing.set_load(false);
    alone[0].push_back(rate_alone(pairing.job, pairing.members[0], pairing.seconds / 3));
    const double unloaded = pairing.middle_third ? rate_alone(pairing.job, pairing.members[1], pairing.seconds / 3) : 0;
    pairing.set_load(true);
    const double loaded = rate_alone(pairing.job, pairing.members[1], pairing.seconds / (pairing.middle_third ? 3 : 1));
    for (const int i : {2, 1, 0}) {
      const auto [rate, part] = run_team(pairing, balances.at(i), settings);
      together.at(i).push_back(rate);
      if (balances.at(i) == Balance::dynamic) alone[1].push_back(part * loaded + (1 - part) * unloaded);
    }
  }
  pairing.set_load(false);
  const auto [slower, faster] = std::minmax({median(alone[0]), median(alone[1])});
  const double dynamic = median(together[2]);
  const std::string load = pairing.load == nullptr ? "none"
                                                   : fmt::format("{}, {}", pairing.level,
                                                                 pairing.middle_third ? "middle third" : "throughout");
  const Case job = parse_case(pairing.job);
  fmt::print("| {} {} | {} | {} | {:.4g} + {:.4g} | {:.4g} | {:.4g} | {:.4g} | {:.3f} | {:.3f} | {:.0f}% |\n",
             job.member, fmt::join(job.shape, "x"), fmt::join(pairing.members, ","), load, median(alone[0]),
             median(alone[1]), median(together[0]), median(together[1]), dynamic, dynamic / (slower + faster),
             dynamic / faster, 100 * (dynamic - faster) / slower);
  std::fflush(stdout);
}

std::string heat(int side) { return fmt::format("heat2d:{0}x{0}:float32:fixed", side); }
std::string denoising(int side) { return fmt::format("perona-malik:{0}x{0}:float32:clamp", side); }

}  // namespace

void print_cores(const Settings& settings, const Load& busy) {
  const std::vector<int> cores = inspan::system::allowed_cores();
  const std::array pair{fmt::format("cpu@{}", cores.at(0)), fmt::format("cpu@{}", cores.at(1))};
  print_heading("Teams of cores, in Gcell/s. The load is a busy process on the second member's core.");
  print_row({heat(8192), pair}, settings);
  print_row({heat(8192), pair, 1.5, &busy, 1}, settings);
  print_row({heat(8192), pair, 3, &busy, 1, true}, settings);
  if (cores.size() < 4 || cores[3] != cores[0] + 3) return;
  const std::array unequal{fmt::format("cpu@{}-{}", cores[0], cores[2]), fmt::format("cpu@{}", cores[3])};
  for (const std::string& job : {heat(8192), denoising(8192)}) print_row({job, unequal}, settings);
}

void print_long_runs(const Settings& settings) {
  print_heading("The CPU beside a GPU, in Gcell/s.");
  for (const std::string& job : {heat(16384), denoising(16384), heat(32768)})
    print_row({job, {"cpu", "cuda:0"}, 3}, settings);
}

void print_shared_gpu(const Settings& settings, const Load& other) {
  constexpr double most_contexts = 24;
  // Enough to bring the GPU to about twice the CPU's rate.
  const double ratio = rate_alone(heat(16384), "cuda:0", 0.1) / rate_alone(heat(16384), "cpu", 0.1);
  const auto level = static_cast<int>(std::clamp(ratio / 2, 1.0, most_contexts));
  print_heading("The CPU and a shared GPU, in Gcell/s. The load is that many busy contexts of another process.");
  for (const std::string& job : {heat(16384), denoising(16384)})
    print_row({job, {"cpu", "cuda:0"}, 4, &other, level}, settings);
  print_row({heat(16384), {"cpu", "cuda:0"}, 4.5, &other, level, true}, settings);
}

}  // namespace bench
