#include "plan/model.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "emit/gpu_kernel.hpp"
#include "inspan/error.hpp"

namespace inspan::plan {
namespace {

constexpr int deepest = 32;

std::vector<Index3> typical_grids(int rank) {
  if (rank == 1) return {{1, 1, 200'000'000}};
  if (rank == 2) return {{6000, 1, 6000}, {11000, 1, 11000}, {16384, 1, 16384}};
  return {{400, 400, 400}, {512, 512, 512}, {700, 700, 700}, {1024, 1024, 1024}};
}

/// All that is known of the user's code is the memory that it moves. The balancer measures the rest.
class HandwrittenModel : public Model {
 public:
  HandwrittenModel(const lower::Pass& pass, const device::Hardware& hardware)
      : Model(pass, hardware, lower::Neighbours::all) {}

  Estimate estimate(const lower::Schedule& /*schedule*/, const Index3& size, int /*steps*/) const override {
    double bytes = 0;
    for (const Type type : pass_.handwritten->updated) bytes += 2 * size_of(type);
    for (const Type type : pass_.handwritten->read) bytes += size_of(type);
    return {hardware_.launch_seconds + bytes * static_cast<double>(volume(whole(size))) / hardware_.memory_bytes_per_s,
            "memory"};
  }
  int best_depth(const lower::Schedule& /*schedule*/, const Index3& /*size*/) const override { return 1; }
  std::vector<lower::Schedule> variations(const lower::Schedule& /*schedule*/) const override { return {}; }
  std::string describe(const lower::Schedule& /*schedule*/) const override {
    return to_string(pass_.handwritten->tile) + " cells, hand-written";
  }

 private:
  std::vector<lower::Schedule> candidates(int /*most_steps*/) const override {
    return {{.width = pass_.handwritten->threads}};
  }
};

/// The printer shapes a map's code from its loops, so a schedule has only a block's threads.
class MapModel : public Model {
 public:
  MapModel(const lower::Pass& pass, const device::Hardware& hardware) : Model(pass, hardware, lower::Neighbours::all) {}

  Estimate estimate(const lower::Schedule& /*schedule*/, const Index3& size, int /*steps*/) const override {
    const bool gpu = hardware_.style == device::Style::warps;
    const double lanes = gpu ? hardware_.threads.lanes : hardware_.style == device::Style::vectors ? 8 : 1;
    const auto items = static_cast<double>(size[X]);
    const double busy = items * pass_.map.operations / (hardware_.units * lanes * hardware_.issue * hardware_.hertz);
    const double memory = items * pass_.map.bytes / hardware_.memory_bytes_per_s;
    // Each launch is waited for.
    return {(hardware_.host_memory ? 1 : 8) * hardware_.launch_seconds + overlapped(busy, memory, 2),
            busy > memory ? "arithmetic" : "memory"};
  }
  int best_depth(const lower::Schedule& /*schedule*/, const Index3& /*size*/) const override { return 1; }
  std::vector<lower::Schedule> variations(const lower::Schedule& /*schedule*/) const override { return {}; }
  std::string describe(const lower::Schedule& /*schedule*/) const override { return "a map"; }

 private:
  std::vector<lower::Schedule> candidates(int /*most_steps*/) const override {
    if (emit::gpu_argument_bytes(pass_, 1) > emit::gpu_most_argument_bytes) return {};
    if (hardware_.style == device::Style::shift_registers) return {{.width = 1}};
    return {{.width = std::min(hardware_.style == device::Style::warps ? 256 : 16, hardware_.threads.most)}};
  }
};

}  // namespace

Model::Model(const lower::Pass& pass, const device::Hardware& hardware, lower::Neighbours neighbours)
    : pass_(pass),
      hardware_(hardware),
      pipeline_(lower::make_pipeline(pass, neighbours, deepest)),
      interior_(pass.routine ? lower::Workload()
                             : lower::Workload(pass, pipeline_, 0, hardware.style > device::Style::vectors)) {}

std::unique_ptr<Model> Model::make(const lower::Pass& pass, const device::Hardware& hardware) {
  if (pass.handwritten) return std::make_unique<HandwrittenModel>(pass, hardware);
  if (pass.routine) return std::make_unique<MapModel>(pass, hardware);
  if (hardware.style <= device::Style::vectors) return make_cpu_model(pass, hardware);
  return (hardware.style == device::Style::warps ? make_gpu_model : make_pipeline_model)(pass, hardware);
}

int Model::overlap(int axis, int steps, int granule) const {
  const auto [below, above] = pass_.reach[axis];
  return static_cast<int>(round_up(std::int64_t{steps} * below, granule) +
                          round_up(std::int64_t{steps} * above, granule));
}

std::vector<lower::Schedule> Model::ranked(int most_steps) const {
  const std::vector<Index3> grids = typical_grids(pass_.rank);
  std::vector<std::pair<double, lower::Schedule>> timed;
  for (const lower::Schedule& schedule : candidates(!pass_.fusable   ? 1
                                                    : most_steps > 0 ? std::min(most_steps, deepest)
                                                                     : deepest)) {
    double seconds = 0;
    for (const Index3& size : grids)
      seconds += estimate(schedule, size, schedule.depth).seconds / static_cast<double>(volume(whole(size)));
    timed.emplace_back(seconds / schedule.depth, schedule);
  }
  if (timed.empty())
    throw Error(
        fmt::format("the kernel is too large for {}; store a stage in a field, or split the kernel", hardware_.name));
  std::sort(timed.begin(), timed.end());
  std::vector<lower::Schedule> schedules;
  schedules.reserve(timed.size());
  for (const auto& [seconds, schedule] : timed) schedules.push_back(schedule);
  return schedules;
}

lower::Schedule Model::choose(int most_steps) const { return ranked(most_steps).front(); }

std::vector<lower::Schedule> Model::rivals(int how_many) const {
  std::vector<lower::Schedule> chosen;
  std::set<std::array<int, 4>> kinds;
  for (const lower::Schedule& schedule : ranked(0)) {
    const auto coarsely = [](int value) { return static_cast<int>(std::lround(3 * std::log2(value))); };
    const int threads = hardware_.style == device::Style::warps ? schedule.threads() : 0;
    if (count(chosen) < how_many &&
        kinds.insert({coarsely(schedule.depth), coarsely(schedule.width) / 2, schedule.rows, threads}).second)
      chosen.push_back(schedule);
  }
  return chosen;
}

Estimate estimate_interpreted(const lower::Pass& pass, const device::Hardware& hardware, const Index3& size) {
  constexpr double cycles_for_an_operation = 0.17;
  constexpr double operations_for_a_channel = 6;
  double operations = operations_for_a_channel * count(pass.channels);
  for (ir::Id id = 0; id < pass.graph.size(); ++id)
    operations += ir::is_arithmetic(pass.graph[id].op) ? size_of(pass.graph[id].type) / 4 : 0;
  if (pass.routine) operations = 4 * pass.map.operations + pass.map.bytes;
  // A product's loop keeps its sums in registers.
  operations -= 0.35 * pass.looped;
  const double cycles =
      static_cast<double>(volume(whole(size))) * operations * cycles_for_an_operation * (pass.rank == 3 ? 1.5 : 1);
  return {cycles / hardware.hertz / hardware.units + hardware.launch_seconds, "the interpreter"};
}

double overlapped(double a, double b, double tightness) {
  return std::pow(std::pow(a, tightness) + std::pow(b, tightness), 1 / tightness);
}

}  // namespace inspan::plan
