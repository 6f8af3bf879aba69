#include <fmt/format.h>

#include <cmath>

#include "emit/gpu_kernel.hpp"
#include "emit/pipeline_kernel.hpp"
#include "plan/model.hpp"

namespace inspan::plan {
namespace {

using lower::Schedule;

/// Of one level.
std::int64_t line_bytes(const lower::Pass& pass, const lower::Pipeline& pipeline, const Schedule& schedule,
                        bool shifts) {
  const std::vector<int> lines = emit::pipeline_lines(pass, pipeline, schedule, shifts);
  std::int64_t bytes = 0;
  for (int stage = 0; stage < count(lines); ++stage)
    bytes += std::int64_t{lines[stage]} * schedule.cells * size_of(pass.stages[stage].type);
  return bytes;
}

/// For one cell and step. An FPGA's arithmetic block makes one float32 sum, product or fma in a cycle.
int multipliers(const lower::Pass& pass) {
  std::vector<ir::Id> roots(pass.stages.size());
  std::ranges::transform(pass.stages, roots.begin(), &lower::Stage::value);
  int blocks = 0;
  for (const ir::Id id : pass.graph.reachable(roots)) {
    const ir::Node& node = pass.graph[id];
    const int wider = size_of(node.type) == 8 ? 4 : 1;
    if (pass.graph.uniform(id)) continue;
    switch (node.op) {
      case ir::Op::add:
      case ir::Op::sub: blocks += node.type == Type::float32 ? 1 : 0; break;
      case ir::Op::mul:
      case ir::Op::fma: blocks += wider * (is_float(node.type) ? 1 : 2); break;
      case ir::Op::div:
      case ir::Op::rem:
      case ir::Op::sqrt: blocks += 4 * wider; break;
      default: break;
    }
  }
  return blocks;
}

/// On an FPGA a vector enters in every cycle, whatever is done to it. A CPU, and an FPGA's emulator, pay for each
/// level.
class PipelineModel : public Model {
 public:
  PipelineModel(const lower::Pass& pass, const device::Hardware& hardware)
      : Model(pass, hardware, lower::Neighbours::behind),
        shifts_(hardware.style == device::Style::shift_registers),
        multipliers_(multipliers(pass)) {}

  Estimate estimate(const Schedule& schedule, const Index3& size, int steps) const override {
    const auto swept = [&](int axis, int window, int granule) {
      const int shared = overlap(axis, steps, granule);
      const std::int64_t tiles =
          std::max<std::int64_t>(ceil_div(size[axis] - (pass_.periodic[axis] ? 0 : shared), window - shared), 1);
      return static_cast<double>(shifts_ ? tiles * window : round_up(size[axis], granule) + (tiles - 1) * shared);
    };
    const std::int64_t fill =
        pass_.rank == 1 ? 0 : std::int64_t{steps} * (pass_.reach[Z][0] + pipeline_.latency) * hardware_.units;
    const double rows = static_cast<double>(size[Z] + fill) * swept(Y, schedule.height, 1);
    const double covered = rows * swept(X, schedule.width, schedule.cells);
    const double busy =
        covered / schedule.cells * cycles_for_a_vector(schedule, steps) / hardware_.hertz / hardware_.units;
    const double memory = interior_.memory_bytes(static_cast<double>(volume(whole(size))), covered, schedule.depth) /
                          hardware_.memory_bytes_per_s;
    return {hardware_.launch_seconds + overlapped(busy, memory, shifts_ ? 20 : 1.5),
            memory > busy ? "memory" : "arithmetic"};
  }

  int best_depth(const Schedule& schedule, const Index3& size) const override {
    const auto step_seconds = [&](int depth) { return estimate(schedule, size, depth).seconds / depth; };
    int best = schedule.depth;
    for (int depth = best - 1; depth > 0; --depth) best = step_seconds(depth) < step_seconds(best) ? depth : best;
    return best;
  }

  std::vector<Schedule> variations(const Schedule& /*schedule*/) const override { return {}; }

  std::string describe(const Schedule& schedule) const override {
    return fmt::format("{}{} cells, in a pipeline {} wide", pass_.rank == 3 ? fmt::format("{}x", schedule.height) : "",
                       schedule.width, schedule.cells);
  }

 private:
  std::int64_t bytes(const Schedule& schedule, int steps) const {
    const auto [known, is_new] = line_bytes_.try_emplace({schedule.height, schedule.width, schedule.cells});
    if (is_new) known->second = line_bytes(pass_, pipeline_, schedule, shifts_);
    return steps * known->second;
  }

  double cycles_for_a_vector(const Schedule& schedule, int steps) const {
    if (hardware_.issue == 0) return 1;
    const double ends = 4.0 * count(pass_.channels);
    const double level =
        (interior_.operations + interior_.shifts + interior_.rows_read) / hardware_.issue + 0.3 * interior_.depth;
    if (shifts_) return ends + schedule.depth * level + static_cast<double>(bytes(schedule, schedule.depth)) / 16;
    const bool near = 5 * bytes(schedule, steps) <= 4 * hardware_.cache_bytes[0];
    // The processor's own prefetching starts afresh with each piece of a row.
    const double row_start = (pass_.rank == 3 ? 250.0 : 40.0) * count(pass_.channels) * schedule.cells / schedule.width;
    return ends + row_start + steps * (level + (near ? 0 : interior_.rows_read));
  }

  bool fits(const Schedule& schedule) const {
    constexpr std::int64_t most_stack_bytes = 1 << 20;
    // A processor overlaps two turns of the loop only if both fit its window of instructions.
    constexpr double most_compiled_operations = 150;
    if (overlap(X, schedule.depth, schedule.cells) + 2 * schedule.cells > schedule.width ||
        overlap(Y, schedule.depth, 1) >= schedule.height ||
        emit::gpu_argument_bytes(pass_, schedule.depth) > emit::gpu_most_argument_bytes)
      return false;
    const bool first = schedule.depth == 1;
    if (hardware_.issue > 0 && !first && schedule.depth * interior_.operations > most_compiled_operations) return false;
    if (!shifts_)
      return bytes(schedule, schedule.depth) <=
             std::min(first ? most_stack_bytes : hardware_.cache_bytes[1] / 2, most_stack_bytes);
    return bytes(schedule, schedule.depth) <= hardware_.cache_bytes[0] &&
           multipliers_ * schedule.cells * schedule.depth <= hardware_.multipliers;
  }

  std::vector<Schedule> candidates(int most_steps) const override {
    const int widest = hardware_.threads.lanes * 4 / pass_.widest;
    std::vector<Schedule> all;
    for (int cells = widest; cells >= (shifts_ ? 2 : widest); cells /= 2) {
      for (int depth = 1; depth <= most_steps; depth += depth < 6 ? 1 : depth < 16 ? 2 : 4) {
        for (const int width : {64, 128, 192, 256, 384, 512, 768, 1024, 2048, 4096}) {
          for (const int height : pass_.rank == 3 ? std::vector{8, 16, 24, 32, 48, 64, 128, 256} : std::vector{1}) {
            const Schedule schedule{
                .depth = depth, .width = width, .height = height, .cells = cells, .pipelined = true};
            if (fits(schedule)) all.push_back(schedule);
          }
        }
      }
    }
    return all;
  }

  bool shifts_;
  int multipliers_;
  mutable std::map<std::array<int, 3>, std::int64_t> line_bytes_;
};

}  // namespace

std::unique_ptr<Model> make_pipeline_model(const lower::Pass& pass, const device::Hardware& hardware) {
  return std::make_unique<PipelineModel>(pass, hardware);
}

Fabric fabric_of(const lower::Pass& pass, const lower::Schedule& schedule) {
  const lower::Pipeline pipeline = lower::make_pipeline(pass, lower::Neighbours::behind, schedule.depth);
  return {schedule.depth * line_bytes(pass, pipeline, schedule, true),
          schedule.depth * schedule.cells * multipliers(pass)};
}

}  // namespace inspan::plan
