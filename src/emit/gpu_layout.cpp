// What the GPU's code and the host that launches it must agree on.
#include "emit/gpu_brick.hpp"
#include "emit/gpu_kernel.hpp"
#include "emit/map/map.hpp"

namespace inspan::emit {
namespace {

using lower::Channel;

int place(const std::vector<int>& fields, int field) {
  return static_cast<int>(std::find(fields.begin(), fields.end(), field) - fields.begin());
}

}  // namespace

int gpu_granule(const lower::Pass& pass) {
  if (pass.looped > 0) return 1;
  const auto narrow = [](const Channel& channel) { return size_of(channel.type) == 4; };
  return std::any_of(pass.channels.begin(), pass.channels.end(), narrow) ? 4 : 2;
}

std::vector<lower::Axes> gpu_variants(const lower::Pass& pass, const lower::Schedule& schedule) {
  const lower::Axes sides = 1U << X | (pass.rank == 3 ? 1U << Y : 0);
  const lower::Axes all = sides | (pass.rank > 1 ? 1U << Z : 0);
  const auto displaced = [](const Channel& c) {
    return c.input.scale != Scale::same || c.input.offset != ir::Offset{};
  };
  if (schedule.variants == 1 || std::any_of(pass.channels.begin(), pass.channels.end(), displaced)) return {all};
  if (schedule.variants == 2 || sides == all) return {0, all};
  return {0, sides, all};
}

lower::Sides gpu_alignment(const lower::Pass& pass, const lower::Schedule& schedule, lower::Axes edges) {
  const int granule = gpu_granule(pass);
  if (pass.rank == 1 || (edges >> Z & 1) != 0) return {{{1, 1}, {1, 1}, {granule, 1}}};
  return {{{1, 1}, {schedule.rows, schedule.rows}, {granule, granule}}};
}

ArraySlots::ArraySlots(const lower::Pass& pass) {
  for (const Channel& channel : pass.channels) {
    if (channel.entry >= 0 && place(read, channel.input.field) == count(read)) read.push_back(channel.input.field);
    if (channel.stored) written.push_back(channel.input.field);
  }
}

int ArraySlots::slot(const Channel& channel, bool writing) const {
  return writing ? count(read) + place(written, channel.input.field) : place(read, channel.input.field);
}

std::size_t gpu_argument_bytes(const lower::Pass& pass, int depth) {
  return sizeof(GpuLaunch) + std::max<std::size_t>(ArraySlots(pass).size(), 1) * sizeof(GpuArray) +
         depth * std::max<std::size_t>(pass.looped > 0 ? 0 : pass.uniforms.size(), 1) * sizeof(ir::Bits);
}

lower::Workload gpu_workload(const lower::Pass& pass, const lower::Pipeline& pipeline, lower::Axes edges) {
  lower::Workload load(pass, pipeline, edges, true);
  if (pass.rank < 3) return load;
  // Neighbouring cells share their selects, and where patches end at the sides only their outer cells have any.
  const double interior = lower::Workload(pass, pipeline, 0, true).operations;
  load.operations = interior + (load.operations - interior) * ((edges >> Z & 1) != 0 ? 0.7 : 0.25);
  return load;
}

double gpu_tick_cost(const lower::Workload& load, const lower::Pass& pass, const lower::Schedule& schedule,
                     bool at_edge) {
  const double moves = load.line_bytes / 4.0 * (schedule.unroll == 1 ? 0.9 : schedule.unroll == 2 ? 0.45 : 0.1);
  const double exchanges =
      pass.widest / 4.0 * (2.0 * load.shifted_cells / schedule.cells + 1.0 * load.rows_beside / schedule.rows);
  const double level = load.operations + moves + exchanges;
  const double ends = (load.read_bytes + load.written_bytes) * (at_edge ? 0.75 : 0.5);
  return schedule.cells * schedule.rows * (schedule.depth * level * (at_edge ? 1.15 : 1) + ends) + (at_edge ? 50 : 20);
}

std::array<double, 8> gpu_tick_costs(const lower::Pass& pass, const lower::Pipeline& pipeline,
                                     const lower::Schedule& schedule) {
  std::array<double, 8> costs{};
  const std::vector<lower::Axes> variants = gpu_variants(pass, schedule);
  for (auto variant = variants.rbegin(); variant != variants.rend(); ++variant) {
    const double cost = gpu_tick_cost(gpu_workload(pass, pipeline, *variant), pass, schedule, *variant != 0);
    for (lower::Axes edges = 0; edges < costs.size(); ++edges) {
      if ((edges & ~*variant) == 0 || variant == variants.rbegin()) costs[edges] = cost;
    }
  }
  return costs;
}

Inbox::Inbox(const lower::Pass& pass, const lower::Schedule& schedule)
    : slots(schedule.prefetch > 0 ? schedule.prefetch + 1 : 0) {
  for (const Channel& channel : pass.channels) {
    start.push_back(slot_bytes);
    slot_bytes += channel.reduction ? 0 : schedule.height * schedule.width * size_of(channel.type);
  }
}

std::string Inbox::slot(const std::string& count) const { return "(" + count + ") % " + std::to_string(slots); }

int gpu_shared_bytes(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule) {
  const Inbox inbox(pass, schedule);
  return Seams(pass, pipeline, schedule).bytes + inbox.slots * inbox.slot_bytes +
         (pass.looped > 0 ? 2 * gpu_shelf_bytes : 0);
}

int gpu_shared_bytes(const lower::Pass& pass, const lower::Schedule& schedule) {
  if (pass.handwritten) return 0;
  if (pass.routine) return GpuMapShape(pass, schedule).shared_bytes;
  if (schedule.bricks()) return Shelves(pass, schedule).bytes();
  return gpu_shared_bytes(pass, lower::make_pipeline(pass, lower::Neighbours::all, schedule.depth), schedule);
}

Seams::Seams(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule)
    : lines(pass.stages.size()) {
  for (int stage = 0; stage < count(lines); ++stage) {
    const lower::DelayLine& delay = pipeline.lines[stage];
    Line& line = lines[stage];
    for (int row = 0; row < schedule.rows; ++row) {
      if (row < delay.rows[1] || row >= schedule.rows - delay.rows[0]) line.rows.push_back(row);
    }
    if (line.rows.empty()) continue;
    // A row written a tick before its first use needs no barrier but the one that ends each tick.
    line.age = std::max(delay.row_ages[0] - 1, 0);
    line.slots = delay.row_ages[1] - line.age + 1;
    line.row_bytes = schedule.width * size_of(pass.stages[stage].type);
    const int patch_bytes = count(line.rows) * line.row_bytes;
    line.slot_bytes = schedule.height / schedule.rows * patch_bytes;
    line.start = level_bytes;
    level_bytes += line.slots * line.slot_bytes;
    padding = std::max(padding,
                       static_cast<int>(ceil_div(std::max(delay.rows[0], delay.rows[1]), schedule.rows)) * patch_bytes);
  }
  bytes = schedule.depth * level_bytes + 2 * padding;
}

}  // namespace inspan::emit
