#include <fmt/core.h>

#include <set>

#include "base/system.hpp"
#include "inspan/devices.hpp"
#include "inspan/error.hpp"
#include "runner/case.hpp"
#include "tables.hpp"

namespace bench {
namespace {

constexpr auto usage = R"(usage: inspan_team_bench [--runs N] [--traces FOLDER] [TABLE...]
Times teams against their members. bench/README.md gives the method.

  TABLE            cores, or with a GPU long, shared or host (default: all that this machine can run)
  --runs N         take the median of N times as many runs
  --traces FOLDER  write the trace of each dynamic team there)";

void run(const std::vector<std::string>& words) {
  const std::set<std::string> known{"cores", "long", "shared", "host"};
  Settings settings;
  std::set<std::string> tables;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--runs" && word + 1 != words.end()) {
      settings.runs = static_cast<int>(std::min<std::int64_t>(parse_count(*++word), 1000));
    } else if (*word == "--traces" && word + 1 != words.end()) {
      std::filesystem::create_directories(settings.traces = *++word);
    } else if (known.contains(*word)) {
      tables.insert(*word);
    } else {
      throw inspan::InputError(fmt::format("unexpected {}\n{}", *word, usage));
    }
  }
  const std::vector<int> cores = inspan::system::allowed_cores();
  if (cores.size() < 2) throw inspan::InputError("it needs two cores");
  const Load busy = Load::on_core(cores[1]);
  const Load other = Load::on_gpu();
  bool has_gpu = false;
  for (const inspan::DeviceStatus& device : inspan::devices()) {
    if (device.in_default_team) fmt::print("{}: {}\n", device.name, device.description);
    has_gpu = has_gpu || (device.name == "cuda:0" && device.usable);
  }
  if (tables.empty()) tables = has_gpu ? known : std::set<std::string>{"cores"};
  if (tables.contains("long")) print_long_runs(settings);
  if (tables.contains("host")) print_host_to_host(settings);
  if (tables.contains("cores")) print_cores(settings, busy);
  if (tables.contains("shared")) print_shared_gpu(settings, other);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "inspan_team_bench: {}\n", error.what());
    return 1;
  }
}
