// Times a short heat job on a large host array, from host array to host array, against what the link could do.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

#include "base/clock.hpp"
#include "device/discovery.hpp"
#include "inspan/error.hpp"
#include "inspan/heat.hpp"
#include "runner/case.hpp"

namespace {

using namespace inspan;
using device::Queue;

constexpr auto usage = R"(usage: inspan_transfers GPU CASE...
such as: inspan_transfers cuda:0 heat2d:32768x32768:float32:fixed:steps=20)";

/// The median of five runs after a warm-up.
double timed(const std::function<void()>& action) {
  action();
  std::array<double, 5> seconds{};
  for (double& one : seconds) {
    const double start = now();
    action();
    one = now() - start;
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

/// Uploads each half of some pinned memory while it downloads the other.
double both_ways_at_once(device::Device& gpu, std::byte* pinned, std::int64_t bytes) {
  const std::int64_t half = bytes / 2;
  const auto memory = gpu.allocate(bytes, device::Memory::device);
  return timed([&] {
    for (const auto& [up, down] : {std::pair(std::int64_t{0}, half), {half, 0}}) {
      gpu.copy(Queue::copy, {device::Copy::Way::to_device, memory.get() + up, pinned + up, half});
      gpu.copy(Queue::download, {device::Copy::Way::to_host, pinned + down, memory.get() + down, half});
    }
    for (const Queue queue : {Queue::copy, Queue::download}) gpu.record(queue)->finish();
  });
}

/// Calls `visit(first, last)` for parts of an array, on several cores.
void in_parts(const AnyArray& array, const std::function<void(std::int64_t, std::int64_t)>& visit) {
  constexpr int parts = 16;
  std::vector<std::jthread> threads;
  for (int i = 0; i < parts; ++i) threads.emplace_back(visit, array.size() * i / parts, array.size() * (i + 1) / parts);
}

void fill(Array<float>& array) {
  in_parts(array, [cells = array.write()](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i)
      cells[i] = 1 + static_cast<float>(static_cast<std::uint32_t>(i) * 0x9e3779b9 >> 16) / 65536;
  });
}

bool same_bits(const Array<float>& one, const Array<float>& other) {
  std::atomic<bool> same = true;
  in_parts(one, [&same, a = one.read(), b = other.read()](std::int64_t first, std::int64_t last) {
    if (std::memcmp(a.data() + first, b.data() + first, (last - first) * sizeof(float)) != 0) same = false;
  });
  return same;
}

class Trial {
 public:
  Trial(std::string gpu, const bench::Case& job)
      : gpu_(std::move(gpu)), job_(job), wanted_(job.shape), array_(job.shape) {}

  /// False if a result is wrong.
  bool run() {
    fill(wanted_);
    Team reference({.devices = gpu_, .way = Way::resident});
    take_steps(reference, wanted_);

    measure_teams("pageable");
    const double start = now();
    reference.pin(array_);
    const double pinning = now() - start;
    measure_teams("pinned");
    const double link = both_ways_at_once(*device::open_devices(gpu_).front(),
                                          static_cast<std::byte*>(array_.write_bytes()), array_.size() * 4);
    fmt::print("pinning took {:.1f} ms, and an upload beside a download {:.1f} ms\n", 1e3 * pinning, 1e3 * link);
    for (const auto& [name, seconds] : lines_)
      fmt::print("{} {:7.1f} ms, {:.2f}x the link\n", name, 1e3 * seconds, seconds / link);
    return right_;
  }

 private:
  Report take_steps(Team& team, Array<float>& array) const {
    const int rank = count(job_.shape);
    const Report report =
        team.iterate(heat_kernel(Type::float32, rank, HeatBoundary::fixed), job_.steps, array, 0.4 / rank);
    array.write();
    return report;
  }

  void measure_teams(std::string_view memory) {
    measure(memory, {.devices = gpu_, .way = Way::resident});
    measure(memory, {.devices = gpu_});
    measure(memory, {.devices = "cpu," + gpu_});
  }

  void measure(std::string_view memory, TeamOptions options) {
    options.wait_for_compiler = true;
    Team team(options);
    fill(array_);
    Report report = take_steps(team, array_);
    const double first = report.seconds;
    const bool same = same_bits(array_, wanted_);
    right_ = right_ && same;
    const double seconds = timed([&] { report = take_steps(team, array_); });
    lines_.emplace_back(fmt::format("{:<9}{:<12}{:<9}{:3.0f}% on the GPU, {} bits, first run {:6.1f} ms, then", memory,
                                    options.devices, report.passes > 0 ? "streamed" : "resident",
                                    100 * report.devices.back().share, same ? "equal" : "WRONG", 1e3 * first),
                        seconds);
  }

  std::string gpu_;
  const bench::Case& job_;
  Array<float> wanted_;
  Array<float> array_;
  std::vector<std::pair<std::string, double>> lines_;
  bool right_ = true;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 3) throw InputError(usage);
    bool right = true;
    for (const char* text : std::span(argv + 2, argc - 2)) {
      const bench::Case job = bench::parse_case(text);
      if (!job.member.starts_with("heat") || job.type != Type::float32 || job.rule != Boundary::fixed)
        throw InputError(fmt::format("{} is no case of heat in float32 with the rule fixed", text));
      fmt::print("{}\n", text);
      right = Trial(argv[1], job).run() && right;
      std::fflush(stdout);
    }
    return right ? 0 : 1;
  } catch (const Error& error) {
    fmt::print(stderr, "inspan_transfers: {}\n", error.what());
    return 2;
  }
}
