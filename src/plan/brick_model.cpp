#include "plan/brick_model.hpp"

#include <fmt/format.h>

#include <cmath>

#include "emit/gpu_brick.hpp"
#include "emit/gpu_kernel.hpp"

namespace inspan::plan {
namespace {

using lower::Schedule;

/// The host cannot launch more often than this part of a launch's time.
constexpr double least_launch = 0.9;

/// Large blocks overlap least, and large patches ask the least of their neighbours.
std::vector<Schedule> candidates(const lower::Pass& pass, int most_steps) {
  constexpr int widest_fused_reach = 4;
  const int granule = emit::gpu_granule(pass);
  const auto wide = [&](const auto& sides) { return sides[0] + sides[1] > widest_fused_reach; };
  if (most_steps == 1 || (pass.rank == 3 && std::ranges::any_of(pass.reach, wide)))
    return {{.width = 32 * granule, .cells = granule, .resident = 2, .block = 256, .planes = 8 / granule}};
  const int depth = std::min(most_steps > 0 ? most_steps : 24, pass.rank == 3 ? 6 : 24);
  std::vector<Schedule> all;
  for (const int block : {1024, 512, 256})
    all.push_back({.depth = depth, .cells = 4, .rows = pass.rank == 3 ? 2 : 1, .block = block, .planes = 2});
  return all;
}

}  // namespace

BrickModel::BrickModel(const lower::Pass& pass, const device::Hardware& hardware, const Schedule& schedule)
    : pass_(pass),
      hardware_(hardware),
      schedule_(schedule),
      layer_(pass, schedule, emit::gpu_granule(pass)),
      load_(pass, lower::standing_pipeline(pass), 0, true) {
  const emit::Shelves shelves(pass, schedule);
  for (int stage = 0; stage < count(pass.stages); ++stage) {
    const int moved = count(shelves.start[stage]) + count(shelves.fetched[stage]);
    instructions_ += moved;
    moved_words_ += moved * size_of(pass.stages[stage].type) / 4.0;
  }
  instructions_ += patch() * load_.operations;
}

std::unique_ptr<BrickModel> BrickModel::make(const lower::Pass& pass, const device::Hardware& hardware,
                                             int most_steps) {
  if (hardware.style != device::Style::warps || hardware.tiles == device::Tiles::strips || !pass.fusable ||
      pass.rank == 1 || pass.looped > 0 || pass.reach == lower::Sides{})
    return nullptr;
  for (const Schedule& schedule : candidates(pass, most_steps)) {
    if (auto model = std::make_unique<BrickModel>(pass, hardware, schedule); model->fits()) return model;
  }
  return nullptr;
}

bool BrickModel::fits() const {
  constexpr int other_registers = 24;
  const emit::Shelves shelves(pass_, schedule_);
  // A single step reads its neighbours from memory, so they must be fields.
  for (int stage = 0; schedule_.depth == 1 && stage < count(pass_.stages); ++stage) {
    if (!shelves.fetched[stage].empty() && pass_.graph[pass_.stages[stage].value].op != ir::Op::load) return false;
  }
  const int registers = other_registers + patch() * load_.read_bytes / 4;
  return std::int64_t{4} * registers * schedule_.block * schedule_.resident <= hardware_.cache_bytes[0] &&
         schedule_.block <= hardware_.threads.most && shelves.bytes() + 64 <= hardware_.threads.shared_bytes &&
         emit::gpu_argument_bytes(pass_, schedule_.depth) <= emit::gpu_most_argument_bytes;
}

lower::Brickwork BrickModel::plan(const Index3& size, int steps) const {
  return layer_.plan({whole(size), size, whole(size), steps}, hardware_.units);
}

int BrickModel::best_depth(const Index3& size) const {
  // Strips win long before this, and planning takes time.
  constexpr std::int64_t most_fused_cells = 16 << 20;
  if (schedule_.depth > 1 && volume(whole(size)) > most_fused_cells) return 0;
  std::pair best{std::numeric_limits<double>::infinity(), 0};
  for (const int depth : {1, 2, 3, 4, 6, 8, 12, 16, 24}) {
    if (depth > schedule_.depth || !layer_.can_cut(size, depth)) break;
    best = std::min(best, {estimate(size, depth).seconds / depth, depth});
  }
  return best.second;
}

Estimate BrickModel::estimate(const Index3& size, int steps) const {
  const Estimate work = schedule_.depth == 1 ? one_step(size) : fused(size, steps);
  const double launch = least_launch * hardware_.launch_seconds;
  return work.seconds > launch ? work : Estimate{launch, "launches"};
}

/// A brick loads, then takes its steps, then stores, with nothing overlapped. The constants are in cycles.
Estimate BrickModel::fused(const Index3& size, int steps) const {
  constexpr double start = 5200;
  constexpr double for_a_byte = 0.05;
  constexpr double for_a_barrier = 100;
  constexpr double for_an_instruction = 0.7;
  const lower::Brickwork work = plan(size, steps);
  const double memory = for_a_byte * work.block() * patch() * (load_.read_bytes + load_.written_bytes);
  const double each_warp =
      std::max({1.15 * instructions_ / hardware_.issue, 1.05 * moved_words_ * hardware_.threads.lanes / 32,
                1.07 * patch() * load_.float64_operations / hardware_.float64_issue});
  const double arithmetic = steps * (for_a_barrier + for_an_instruction * instructions_ +
                                     static_cast<double>(ceil_div(work.block(), hardware_.threads.lanes)) * each_warp);
  const auto waves = static_cast<double>(ceil_div(work.bricks, hardware_.units));
  return {(start + waves * (memory + arithmetic)) / hardware_.hertz, memory > arithmetic ? "memory" : "arithmetic"};
}

/// Each thread reads its neighbours through the caches.
Estimate BrickModel::one_step(const Index3& size) const {
  constexpr double cached_words_in_a_cycle = 8;
  const auto cells = static_cast<double>(volume(whole(size)));
  const double cycles =
      std::max(moved_words_ / cached_words_in_a_cycle, instructions_ / hardware_.threads.lanes / hardware_.issue);
  const double cached = cells / patch() * cycles / hardware_.units / hardware_.hertz;
  const double memory = load_.memory_bytes(cells, cells, 1) / hardware_.memory_bytes_per_s;
  return {overlapped(cached, memory, 8), "memory"};
}

std::string BrickModel::describe(const Index3& size, int steps) const {
  const lower::Brickwork work = plan(size, steps);
  std::vector<int> window;
  std::vector<int> patch;
  for (const int axis : {Z, Y, X}) {
    if (axis == Y && pass_.rank < 3) continue;
    patch.push_back(schedule_.patch()[axis]);
    window.push_back(work.threads[axis] * patch.back());
  }
  return fmt::format("bricks of {} cells, {} for each thread", fmt::join(window, "x"), fmt::join(patch, "x"));
}

}  // namespace inspan::plan
