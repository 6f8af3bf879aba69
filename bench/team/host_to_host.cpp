#include <fmt/format.h>

#include <cmath>
#include <future>

#include "base/clock.hpp"
#include "base/system.hpp"
#include "runner/suite.hpp"
#include "tables.hpp"

namespace bench {
namespace {

constexpr std::array cases{
    "heat2d:256x256:float32:fixed:steps=1",          "heat2d:256x256:float32:fixed:steps=100",
    "heat2d:256x256:float32:fixed:steps=10000",      "perona-malik:1080x1920:float32:clamp:steps=1",
    "perona-malik:1080x1920:float32:clamp:steps=20", "gray-scott:1024x1024:float32:periodic:steps=1000",
    "heat2d:4096x4096:float32:fixed:steps=1",        "heat2d:4096x4096:float32:fixed:steps=100",
    "heat2d:4096x4096:float32:fixed:steps=10000",    "heat3d:512x512x512:float32:fixed:steps=10",
    "heat3d:512x512x512:float32:fixed:steps=1000",   "perona-malik:8192x8192:float32:clamp:steps=100",
    "heat2d:16384x16384:float32:fixed:steps=1",      "heat2d:16384x16384:float32:fixed:steps=100",
    "heat2d:16384x16384:float32:fixed:steps=10000",  "heat2d:73728x73728:float32:fixed:steps=200"};

/// The CPU, the GPU, and the default team, which is as a user gets it.
const std::array<inspan::TeamOptions, 3> lineups{
    {{.devices = "cpu", .wait_for_compiler = true}, {.devices = "cuda:0", .wait_for_compiler = true}, {}}};

/// A case's fields in ordinary memory.
class HostFields {
 public:
  explicit HostFields(const Case& job) : job_(job), member_(member_of(job)) {
    inspan::Team filler(lineups[0]);
    own_ = arguments_of(filler, job, member_);
  }

  double predicted_seconds(inspan::Team& team) const {
    return team.explain(member_.kernel, job_.steps, job_.shape).seconds;
  }

  /// Each run borrows the memory anew, so it finds nothing of it on a device.
  double run(inspan::Team& team) {
    const double start = inspan::now();
    std::vector<inspan::Argument> arguments = own_;
    for (std::size_t f = 0; f < member_.fields.size(); ++f) {
      inspan::AnyArray field = std::get<inspan::AnyArray>(own_[f].value());
      arguments[f] = inspan::AnyArray::borrow(job_.type, field.write_bytes(), job_.shape);
    }
    last_ = team.run(member_.kernel, {.steps = job_.steps}, arguments);
    arguments.clear();
    return inspan::now() - start;
  }

  std::string last_way() const {
    const inspan::DeviceReport& leader = *std::ranges::max_element(last_.devices, {}, &inspan::DeviceReport::share);
    return fmt::format("{:.0f}% {}{}", 100 * leader.share, leader.name, last_.passes > 0 ? ", streamed" : "");
  }

 private:
  inspan::Report last_;
  Case job_;
  Member member_;
  std::vector<inspan::Argument> own_;
};

/// Fills the kernel cache, with all compilers at once.
void compile_all() {
  std::vector<std::future<void>> compilers;
  for (const char* text : cases) {
    Case job = parse_case(text);
    job.steps = std::min<std::int64_t>(job.steps, 101);
    if (inspan::cell_count(job.shape) > 1 << 27) continue;
    for (const int lineup : {0, 1}) {
      compilers.push_back(std::async(std::launch::async, [=] {
        inspan::Team team(lineups.at(lineup));
        HostFields(job).run(team);
      }));
    }
  }
  for (auto& compiler : compilers) compiler.get();
}

struct Contender {
  inspan::Team team;
  double first_seconds = std::numeric_limits<double>::infinity();  ///< With making the team.
  std::vector<double> seconds{};

  double typical() const { return seconds.empty() ? std::numeric_limits<double>::infinity() : median(seconds); }
};

std::string milliseconds(double seconds) { return std::isinf(seconds) ? "" : fmt::format("{:.4g}", 1e3 * seconds); }

void print_row(const Case& job, const Settings& settings) {
  constexpr double warming_seconds = 0.25;
  constexpr double hopeless_seconds = 1;
  HostFields fields(job);
  std::vector<Contender> all;
  for (const inspan::TeamOptions& options : lineups) {
    inspan::Team oracle(lineups[0]);
    const bool hopeless = all.empty() && job.steps >= 100 && fields.predicted_seconds(oracle) > hopeless_seconds;
    const double start = inspan::now();
    Contender& contender = all.emplace_back(Contender{inspan::Team(options)});
    if (hopeless) continue;
    fields.run(contender.team);
    contender.first_seconds = inspan::now() - start;
    while (inspan::now() < start + warming_seconds) fields.run(contender.team);
  }
  const double start = inspan::now();
  const int least_runs = settings.runs * (all[2].first_seconds < 0.5 ? 3 : 1);
  for (int turn = 0; turn < least_runs || inspan::now() < start + 0.5 * settings.runs; ++turn) {
    for (Contender& contender : all) {
      if (!std::isinf(contender.first_seconds)) contender.seconds.push_back(fields.run(contender.team));
    }
  }
  const double better = std::min(all[0].typical(), all[1].typical());
  const double behind = all[2].typical() - better;
  fmt::print("| {} {} | {} | {} | {} | {} | {:+.1f}% | {} | {} | {} | {} |\n", job.member, fmt::join(job.shape, "x"),
             job.steps, milliseconds(all[0].typical()), milliseconds(all[1].typical()), milliseconds(all[2].typical()),
             100 * behind / better, behind <= std::max(0.03 * better, 1e-3) ? "yes" : "NO", fields.last_way(),
             milliseconds(std::min(all[0].first_seconds, all[1].first_seconds)), milliseconds(all[2].first_seconds));
  std::fflush(stdout);
}

}  // namespace

void print_host_to_host(const Settings& settings) {
  compile_all();
  fmt::print(
      "\nFrom host array to host array, in ms.\n\n| Case | Steps | cpu | cuda:0 | Default | Behind | Within 3% or 1 ms "
      "| Default's way | First run: better | First run: default |\n"
      "| --- | ---: | ---: | ---: | ---: | ---: | --- | --- | ---: | ---: |\n");
  for (const char* text : cases) {
    const Case job = parse_case(text);
    if (16 * inspan::cell_count(job.shape) < inspan::system::total_memory()) print_row(job, settings);
  }
}

}  // namespace bench
