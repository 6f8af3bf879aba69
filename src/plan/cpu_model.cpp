#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "emit/cpu_kernel.hpp"
#include "plan/model.hpp"

namespace inspan::plan {
namespace {

using lower::Schedule;

// In cycles.
constexpr double latency = 2.9;    ///< Of an operation.
constexpr double row_cost = 50;    ///< Of handing a row to the kernel.
constexpr double level_cost = 1;   ///< Of a turn of the loop over levels.
constexpr double port_cost = 1.2;  ///< Of taking a vector in, or of putting one out.
constexpr double l2_bytes_per_cycle = 56;
constexpr double l3_bytes_per_cycle = 30;
/// A strip's row comes from another page than the last one, which costs as much as this many more bytes.
constexpr double row_start_bytes = 200;
/// Each further array that a core walks at once slows the memory by this much.
constexpr double stream_cost = 0.3;

class CpuModel : public Model {
 public:
  CpuModel(const lower::Pass& pass, const device::Hardware& hardware)
      : Model(pass, hardware, lower::Neighbours::behind),
        vector_bytes_(emit::vector_bytes(hardware.isa)),
        lanes_(vector_bytes_ / pass.widest),
        edge_(pass, pipeline_, 1U << X, false) {
    const lower::Pipeline single = lower::make_pipeline(pass, lower::Neighbours::behind, 1);
    for (int stage = 0; stage < count(pass.stages); ++stage) {
      slot_bytes_[0] += single.lines[stage].slots() * size_of(pass.stages[stage].type);
      slot_bytes_[1] += pipeline_.lines[stage].slots() * size_of(pass.stages[stage].type);
      stores_ += pipeline_.lines[stage].slots() > 0 ? 1 : 0;
    }
  }

  Estimate estimate(const Schedule& schedule, const Index3& size, int steps) const override {
    const auto cells = static_cast<double>(volume(whole(size)));
    const int block = schedule.cells * lanes_;
    const auto columns = static_cast<double>(size[X]);
    const int margin = pass_.periodic[X] ? overlap(X, steps, lanes_)
                                         : static_cast<int>(round_up(pass_.margin[X][0], lanes_)) + pass_.margin[X][1];
    const double strips = std::max(
        std::ceil((columns + margin - overlap(X, steps, lanes_)) / (schedule.width - overlap(X, steps, lanes_))), 1.0);
    const double swept = std::ceil((columns + margin + (strips - 1) * overlap(X, steps, lanes_)) / block) * block;
    const double width = swept / strips;
    const double height = std::min<double>(schedule.height, static_cast<double>(size[Y]));
    const double deeper = size[Y] <= schedule.height ? 0 : overlap(Y, steps, 1) / (height - overlap(Y, steps, 1));
    const double longer = overlap(Z, steps, 1) * std::min(hardware_.units / static_cast<double>(size[Z]), 1.0) +
                          (pass_.rank > 1 ? 0.015 : 0);
    const double loaded = cells * swept / columns * (1 + deeper) * (1 + longer);
    // Levels leave out the rows that no later level reads.
    const double computed = cells * swept / columns * (1 + deeper / 2) * (1 + longer / 2) * steps;

    const double rim = pass_.has_rim(X) ? std::min(2 * block / swept, 1.0) : 0;
    const double arithmetic = (1 - rim) * level_cycles(interior_, schedule) + rim * level_cycles(edge_, schedule);
    const double cache = cache_cycles(width, height, steps, slot_bytes_[schedule.depth > 1 ? 1 : 0]);
    const double ports = port_cost * (interior_.read_bytes + interior_.written_bytes) / pass_.widest;
    const double cycles =
        (computed * overlapped(arithmetic, cache, 2) + loaded * ports) / lanes_ + loaded / width * row_cost;
    const double core_seconds = cycles / hardware_.hertz / hardware_.units;

    const bool fits =
        cells * (interior_.read_bytes + interior_.written_bytes) <= static_cast<double>(hardware_.cache_bytes[2]) / 2;
    const double bytes = interior_.memory_bytes(cells, loaded, schedule.depth) *
                         (1 + stream_cost * (count(pass_.channels) - 1)) *
                         (1 + (strips > 1 ? row_start_bytes / width / pass_.widest : 0));
    const double memory_seconds =
        bytes / (fits ? l3_bytes_per_cycle * hardware_.hertz * hardware_.units : hardware_.memory_bytes_per_s);
    return {overlapped(core_seconds, memory_seconds, 2) + hardware_.launch_seconds,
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
    return fmt::format("{}{} cells, in blocks of {} vectors of {}, {} at a time",
                       pass_.rank == 3 ? fmt::format("{}x", schedule.height) : "", schedule.width, schedule.cells,
                       lanes_, schedule.unroll);
  }

 private:
  /// Of one vector in one level, with its rows in L1.
  double level_cycles(const lower::Workload& load, const Schedule& schedule) const {
    const double issued = (load.operations + load.shifts) / hardware_.issue;
    const double moved =
        (load.rows_read + 1.0 * std::min(load.shifted_cells, 2 * load.rows_read) / schedule.cells) / 2 + stores_ / 2.0;
    return overlapped(overlapped(issued, moved, 3),
                      latency * load.depth / (2 + schedule.cells * (load.depth > 8 ? 0.3 : 0.8)), 4) +
           level_cost / schedule.cells;
  }

  /// The same for bringing its rows to L1.
  double cache_cycles(double width, double height, int steps, int slot_bytes) const {
    const double row = width * steps * slot_bytes + 3 * width * interior_.carried_bytes;
    const auto missed = [&](double bytes, int level) {
      return std::clamp((bytes / static_cast<double>(hardware_.cache_bytes[level]) - 0.85) * 2.5, 0.0, 1.0);
    };
    const double moved = (slot_bytes + stores_ * pass_.widest) * lanes_;
    const double reread = interior_.rows_beside * vector_bytes_ * missed(row * (1 + pipeline_.farthest_tap[Y]), 0);
    // Planes stream through L1 in order. Rows that only just miss it are evicted before each use, which costs more.
    return (moved * missed(row * height, 0) * (pass_.rank < 3 ? 4 : 1) + reread) / l2_bytes_per_cycle +
           moved * missed(1.3 * row * height, 1) / l3_bytes_per_cycle +
           moved * missed(row * height * hardware_.units, 2) * hardware_.hertz * hardware_.units /
               hardware_.memory_bytes_per_s;
  }

  /// Enough vectors side by side to hide the operations' latency, and few enough to stay in registers.
  std::pair<int, int> block_shape() const {
    const int registers = hardware_.isa == Isa::avx2 ? 16 : 32;
    const int carried = std::max(interior_.carried_bytes / pass_.widest, 1);
    const int live = std::max(interior_.live_bytes / pass_.widest, 1);
    const double work = interior_.operations + interior_.shifts;
    const bool light = carried == 1 && interior_.rows_read <= 2 && work <= 60;
    const int most = work > 400 ? 1 : work > 120 || interior_.rows_read >= 8 ? 2 : light ? 8 : 4;
    const int cells =
        static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(registers / 2 / carried, 1, most))));
    return {cells, cells == 1 || 2 * live + interior_.rows_read > registers / 2 + 4 ? 1 : 2};
  }

  std::vector<Schedule> candidates(int most_steps) const override {
    const auto [cells, unroll] = block_shape();
    std::vector<Schedule> all;
    for (const int depth : {1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32}) {
      for (const int bytes : {512, 1024, 1536, 2048, 2560, 3072, 4096, 6144, 8192}) {
        for (const int height : pass_.rank == 3 ? std::vector{12, 16, 24, 32, 40, 48, 64, 96, 128} : std::vector{1}) {
          const int width = static_cast<int>(round_up(bytes / pass_.widest, std::int64_t{cells} * lanes_));
          if (depth > most_steps || 2 * overlap(X, depth, lanes_) > width || 3 * overlap(Y, depth, 1) > 2 * height)
            continue;
          all.push_back({.depth = depth,
                         .width = width,
                         .height = height,
                         .cells = cells,
                         .unroll = unroll,
                         .prefetch = std::clamp(6144 / bytes, 2, 4)});
        }
      }
    }
    return all;
  }

  int vector_bytes_;
  int lanes_;
  lower::Workload edge_;
  std::array<int, 2> slot_bytes_{};  ///< Of a cell's delay lines, in a single step and in a fused one.
  int stores_ = 0;
};

}  // namespace

std::unique_ptr<Model> make_cpu_model(const lower::Pass& pass, const device::Hardware& hardware) {
  return std::make_unique<CpuModel>(pass, hardware);
}

}  // namespace inspan::plan
