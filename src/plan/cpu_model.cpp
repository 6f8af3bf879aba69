#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "emit/cpu_kernel.hpp"
#include "lower/window.hpp"
#include "plan/model.hpp"

namespace inspan::plan {
namespace {

using lower::Schedule;

// In cycles.
constexpr double latency = 1.6;     ///< Of an operation, less what the next level hides.
constexpr double row_cost = 5;      ///< Of a turn of the loop over rows.
constexpr double block_cost = 6.6;  ///< Of a turn of the loop over blocks, for each channel.
constexpr double level_cost = 1;    ///< Of a turn of the loop over levels.
constexpr double port_cost = 0.6;   ///< Of taking a vector in, or of putting one out.
constexpr double mask_cost = 1.2;   ///< Of preparing one of a block's tests of X.
// The same for a cache line that has left a nearer cache.
constexpr double l2_cost = 0.6;
constexpr double reread_cost = 1.55;
constexpr double l3_bytes_per_cycle = 11;
/// A strip's row comes from another page than the last one, which costs as much as this many more bytes.
constexpr double row_start_bytes = 220;
/// Each further array that a core walks at once slows the memory by this much.
constexpr double stream_cost = 0.24;
constexpr double typical_tile_rows = 1200;

class CpuModel : public Model {
 public:
  CpuModel(const lower::Pass& pass, const device::Hardware& hardware)
      : Model(pass, hardware, lower::Neighbours::behind),
        vector_bytes_(emit::vector_bytes(hardware.isa)),
        lanes_(vector_bytes_ / pass.widest),
        edge_(pass, pipeline_, 1U << X, false),
        careful_(pass, pipeline_, lower::all_axes, false) {
    const lower::Pipeline single = lower::make_pipeline(pass, lower::Neighbours::behind, 1);
    for (int stage = 0; stage < count(pass.stages); ++stage) {
      slot_bytes_[0] += single.lines[stage].slots() * size_of(pass.stages[stage].type);
      slot_bytes_[1] += pipeline_.lines[stage].slots() * size_of(pass.stages[stage].type);
      stores_ += pipeline_.lines[stage].slots() > 0 ? 1 : 0;
    }
  }

  Estimate estimate(const Schedule& schedule, const Index3& size, int steps) const override {
    const lower::Window window(pass_, schedule, {whole(size), size, whole(size), steps}, lanes_,
                               size[X] * pass_.widest % 64 == 0);
    const auto ratio = [](std::int64_t a, std::int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
    const auto cells = static_cast<double>(volume(whole(size)));
    const double width = ratio(window.swept[X], window.strips[X]);
    const double deeper = ratio(window.swept[Y], size[Y]) - 1;
    const double longer =
        overlap(Z, steps, 1) * (std::min(ratio(hardware_.units, 2 * size[Z]), 1.0) + 1 / typical_tile_rows);
    const double loaded = cells * ratio(window.swept[X], size[X]) * (1 + deeper) * (1 + longer);
    // Levels leave out the rows that no later level reads.
    const double computed = cells * ratio(window.swept[X], size[X]) * (1 + deeper / 2) * (1 + longer / 2) * steps;

    const double rim = pass_.has_rim(X) ? std::min(ratio(2L * schedule.cells * lanes_, window.swept[X]), 1.0) : 0;
    const double arithmetic =
        std::lerp(std::lerp(level_cycles(interior_, schedule), level_cycles(edge_, schedule), rim),
                  level_cycles(careful_, schedule), careful_part(size, steps));
    const double cache = cache_cycles(width, ratio(window.swept[Y], window.strips[Y]), steps, slot_bytes(schedule));
    const double entering = port_cost * (interior_.read_bytes + interior_.written_bytes) / pass_.widest +
                            block_cost * count(pass_.channels) / schedule.cells +
                            mask_cost * rim * (edge_.operations - interior_.operations);
    const double cycles = (computed * (arithmetic + cache) + loaded * entering) / lanes_ + loaded / width * row_cost;
    const double core_seconds = cycles / hardware_.hertz / hardware_.units;

    const double bytes = interior_.memory_bytes(cells, loaded, schedule.depth) *
                         (1 + stream_cost * (count(pass_.channels) - 1)) *
                         (1 + (window.strips[X] > 1 && pass_.rank > 1 ? row_start_bytes / width / pass_.widest : 0));
    const bool fits =
        lower::stays_in_cache(interior_.memory_bytes(cells, cells, schedule.depth), hardware_.cache_bytes[2]);
    const double memory_seconds =
        bytes / (fits ? l3_bytes_per_cycle * hardware_.hertz * hardware_.units : hardware_.memory_bytes_per_s);
    return {overlapped(core_seconds, memory_seconds, 1.75) + hardware_.launch_seconds,
            hardware_.launch_seconds > core_seconds ? "launches"
            : memory_seconds > core_seconds         ? "memory"
            : cache > arithmetic                    ? "cache"
                                                    : "arithmetic"};
  }

  int best_depth(const Schedule& schedule, const Index3& size) const override {
    std::pair best{estimate(schedule, size, 1).seconds, 1};
    for (int steps = 2; steps <= schedule.depth; ++steps)
      best = std::min(best, {estimate(schedule, size, steps).seconds / steps, steps});
    return best.second;
  }

  std::vector<Schedule> variations(const Schedule& schedule) const override {
    std::vector<Schedule> others;
    for (const int cells : {schedule.cells / 2, schedule.cells, schedule.cells * 2}) {
      for (const int unroll : {cells / 4, cells / 2, cells}) {
        if (unroll < 1 || cells > 8 || schedule.width % (cells * lanes_) != 0) continue;
        others.push_back(schedule);
        others.back().cells = cells;
        others.back().unroll = unroll;
      }
    }
    others.push_back(schedule);
    others.back().prefetch *= 2;
    return others;
  }

  std::string describe(const Schedule& schedule) const override {
    return fmt::format("about {}{} cells, in blocks of {} vectors of {}, {} at a time",
                       pass_.rank == 3 ? fmt::format("{}x", schedule.height) : "", schedule.width, schedule.cells,
                       lanes_, schedule.unroll);
  }

 private:
  int slot_bytes(const Schedule& schedule) const { return slot_bytes_.at(schedule.depth > 1 ? 1 : 0); }

  /// The rows that need the code for every case, because some level is at a rim of Z or Y.
  double careful_part(const Index3& size, int steps) const {
    double part = 0;
    for (const int axis : {Z, Y}) {
      const std::int64_t rim = size[axis] - (pass_.interior(axis, size[axis]) & Range{0, size[axis]}).size();
      part += static_cast<double>(rim + (axis == Z && rim > 0 ? pipeline_.tail(steps) : 0)) /
              static_cast<double>(size[axis]);
    }
    return std::min(part, 1.0);
  }

  /// Of one vector in one level, with its rows in L1.
  double level_cycles(const lower::Workload& load, const Schedule& schedule) const {
    if (pass_.looped > 0) return 0.55 * pass_.looped + load.operations - pass_.looped + load.rows_read + stores_;
    const double issued = overlapped((load.operations + load.shifts) / hardware_.issue, load.products / 2.0, 2);
    const double moved =
        (load.rows_read + 1.0 * std::min(load.shifted_cells, 2 * load.rows_read) / schedule.cells) / 2 + stores_ / 2.0;
    return overlapped(overlapped(issued, moved, 3),
                      latency * load.depth / (2 + schedule.cells * (load.depth > 8 ? 0.3 : 0.8)), 4) +
           level_cost / schedule.cells;
  }

  /// The same for bringing its rows to L1.
  double cache_cycles(double width, double height, int steps, int slot_bytes) const {
    const double row = width * (steps * slot_bytes + 4.0 * interior_.carried_bytes);
    const auto missed = [&](double bytes, int level) {
      return std::clamp((bytes / static_cast<double>(hardware_.cache_bytes.at(level)) - 0.85) * 2.1, 0.0, 1.0);
    };
    const double lines = slot_bytes * lanes_ / 64.0;
    return lines * (l2_cost * missed(row * height, 0) + hardware_.spill_cycles * missed(1.3 * row * height, 1)) +
           reread_cost * interior_.rows_beside * vector_bytes_ / 64 * missed(row * (1 + pipeline_.farthest_tap[Y]), 0);
  }

  /// Enough vectors side by side to hide the operations' latency, and few enough to stay in registers.
  std::pair<int, int> block_shape() const {
    constexpr int registers = 32;
    // A product's loop loads each weight once for a block.
    if (pass_.looped > 0) return {4, 4};
    const int carried = std::max(interior_.carried_bytes / pass_.widest, 1);
    const int live = std::max(interior_.live_bytes / pass_.widest, 1);
    const double work = interior_.operations + interior_.shifts;
    // AVX2 pays two shuffles for each tap across a block's end, which costs more than spilling its few registers.
    if (hardware_.isa == Isa::avx2) {
      const bool chained = interior_.links > 14 && work <= 140;
      const bool crowded = chained || work > 60 || (carried == 1 && interior_.rows_read > 2);
      return {work > 400 ? 1 : work > 140 ? 2 : crowded ? 4 : 8, chained ? 4 : 1};
    }
    const bool light = carried == 1 && interior_.rows_read <= 2 && work <= 60;
    const int most = work > 400 ? 1 : work > 120 || interior_.rows_read >= 16 ? 2 : light ? 8 : 4;
    const int cells =
        static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(registers / 2 / carried, 1, most))));
    const bool one_chain =
        interior_.depth > 16 && interior_.depth > 0.8 * interior_.operations && 8 * live <= registers;
    const bool crowded = 2 * live + interior_.rows_read > registers * 3 / 4;
    return {cells, std::min(one_chain ? 4 : crowded ? 1 : 2, cells)};
  }

  std::vector<Schedule> candidates(int most_steps) const override {
    const auto [cells, unroll] = block_shape();
    std::vector<Schedule> all;
    for (const int depth : {1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32}) {
      for (const int bytes : {512, 768, 1024, 1536, 2048, 3072, 4096, 8192}) {
        for (const int height : pass_.rank == 3 ? std::vector{16, 24, 32, 40, 48, 64, 96, 128} : std::vector{1}) {
          const int width = static_cast<int>(round_up(bytes / pass_.widest, std::int64_t{cells} * lanes_));
          // The last cache is shared, so fused steps may lean on it only a little.
          const bool too_large =
              depth > 1 && std::int64_t{depth} * width * height * slot_bytes_[1] > hardware_.cache_bytes[1] * 5 / 4;
          if (depth > most_steps || too_large || 2 * overlap(X, depth, 1) > width ||
              3 * overlap(Y, depth, 1) > 2 * height)
            continue;
          all.push_back({.depth = depth,
                         .width = width,
                         .height = height,
                         .cells = cells,
                         .unroll = unroll,
                         .prefetch = std::clamp(4096 / bytes, pass_.rank == 3 ? 2 : 1, 4)});
        }
      }
    }
    return all;
  }

  int vector_bytes_;
  int lanes_;
  lower::Workload edge_;
  lower::Workload careful_;
  std::array<int, 2> slot_bytes_{};  ///< Of a cell's delay lines, in a single step and in a fused one.
  int stores_ = 0;
};

}  // namespace

std::unique_ptr<Model> make_cpu_model(const lower::Pass& pass, const device::Hardware& hardware) {
  return std::make_unique<CpuModel>(pass, hardware);
}

}  // namespace inspan::plan
