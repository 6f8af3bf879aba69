// The timeline behind the trace, and the energy meter.
#include <numeric>
#include <sstream>

#include "base/system.hpp"
#include "runtime/timeline.hpp"
#include "support.hpp"

namespace engine {
namespace {

using runtime::Activity;

/// The numbers after a key, in those lines of a trace that have some words.
std::vector<double> values_in(const std::string& trace, const std::string& words, const std::string& key) {
  std::vector<double> values;
  std::istringstream lines(trace);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t at = line.find('"' + key + "\":");
    if (line.find(words) != std::string::npos && at != std::string::npos)
      values.push_back(std::stod(line.substr(at + key.size() + 3)));
  }
  return values;
}

double total(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

TEST(Timeline, StaysSmallAndKeepsItsTotals) {
  runtime::Timeline timeline(true, 1000);
  const double start = now();
  for (int i = 0; i < 100'000; ++i) {
    timeline.add(i % 2, Activity::copy_in, {start + 1e-3 * i, start + 1e-3 * i + 1e-4, 7});
    timeline.set_shares(start + 1e-3 * i, {i % 2 * 0.5, 1 - i % 2 * 0.5});
  }
  const std::string trace = timeline.to_json({"a", "b"});
  const std::vector<double> starts = values_in(trace, R"("X","name":"copy in","pid":1)", "ts");
  EXPECT_TRUE(starts.size() > 100 && starts.size() <= 500) << starts.size();
  EXPECT_TRUE(std::ranges::is_sorted(starts));
  EXPECT_EQ(total(values_in(trace, "copy in", "bytes")), 700'000);
  EXPECT_EQ(total(values_in(trace, "copy in", "spans")), 100'000);
  EXPECT_NEAR(total(values_in(trace, "copy in", "busy_us")), 1e7, 10);
  EXPECT_LE(values_in(trace, "share", "ts").size(), 4096);
}

TEST(Timeline, KeepsNamesAsText) {
  EXPECT_NE(runtime::Timeline(true).to_json({"a\"\\\n"}).find(R"("a\u0022\u005c\u000a")"), std::string::npos);
}

class TraceOn : public OnDevices {};

TEST_P(TraceOn, ShowsEveryMemberAndChangesNoBit) {
  const Shape shape{90, 64};
  EXPECT_REFUSED(Team(options()).trace(), "TeamOptions::trace");
  TeamOptions traced = options();
  traced.trace = true;
  Team team(traced);
  const Array<float> u = noise(shape);
  const Report report = team.iterate(heat(), 40, u, 0.2f);
  EXPECT_TRUE(same_bits(u.read(), heated(shape, 40).read()));
  const std::string trace = team.trace();
  for (int m = 0; m < members(); ++m) {
    const double seconds = 1e-6 * total(values_in(trace, R"("compute","pid":)" + std::to_string(m + 1), "busy_us"));
    EXPECT_NEAR(seconds, report.devices[m].compute_seconds, 0.01 * seconds + 1e-5);
  }
  EXPECT_EQ(total(values_in(trace, "copy in", "bytes")) > 0, members() > 1 || uses_gpu());
}

INSTANTIATE_TEST_SUITE_P(Team, TraceOn, usual_lists(), list_name);

TEST(Energy, AddsUpThePackagesAcrossAWrap) {
  const auto folder = system::temporary_folder(std::filesystem::temp_directory_path());
  const auto set = [&](const char* zone, const char* name, const char* microjoules) {
    std::filesystem::create_directory(*folder / zone);
    system::write_file(*folder / zone / "name", name);
    system::write_file(*folder / zone / "max_energy_range_uj", "100000000\n");
    system::write_file(*folder / zone / "energy_uj", microjoules);
  };
  EXPECT_FALSE(EnergyMeter(*folder / "absent").lap().contains("cpu"));
  set("intel-rapl:0", "package-0\n", "1000000\n");
  set("intel-rapl:1", "package-1\n", "99000000\n");
  set("intel-rapl:0:0", "core\n", "0\n");
  set("intel-rapl-mmio:0", "package-0\n", "0\n");
  EnergyMeter meter(*folder);
  set("intel-rapl:0", "package-0\n", "3000000\n");
  set("intel-rapl:1", "package-1\n", "4000000\n");
  set("intel-rapl:0:0", "core\n", "1000000\n");
  set("intel-rapl-mmio:0", "package-0\n", "2000000\n");
  EXPECT_NEAR(meter.lap().at("cpu"), 7, 1e-9);
  set("intel-rapl:1", "package-1\n", "");
  EXPECT_FALSE(meter.lap().contains("cpu"));
}

}  // namespace
}  // namespace engine
