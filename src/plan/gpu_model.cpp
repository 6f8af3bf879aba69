#include <fmt/format.h>

#include <cmath>

#include "emit/opencl_dialect.hpp"
#include "plan/model.hpp"

namespace inspan::plan {
namespace {

using lower::Schedule;

constexpr int most_resident_tiles = 16;
/// A product keeps only its sums and operands in them.
constexpr int product_registers = 168;
/// Beyond this many in a loop, a multiprocessor waits for its instructions.
constexpr double cached_instructions = 750;
/// A row of a tile costs the memory as much as this many more bytes.
constexpr double gpu_row_start_bytes = 40;

class GpuModel : public Model {
 public:
  GpuModel(const lower::Pass& pass, const device::Hardware& hardware)
      : Model(pass, hardware, lower::Neighbours::all),
        granule_(emit::gpu_granule(pass)),
        sides_(emit::gpu_workload(pass, pipeline_, 1U << X | 1U << Y)) {}

  Estimate estimate(const Schedule& schedule, const Index3& size, int steps) const override {
    Schedule run = schedule;
    run.depth = steps;
    const auto tiles = [&](int axis, int window, int granule) {
      const int shared = overlap(axis, steps, granule);
      return std::max(
          std::ceil(static_cast<double>(size[axis] - (pass_.periodic[axis] ? 0 : shared)) / (window - shared)), 1.0);
    };
    const double across = tiles(X, schedule.width, granule_);
    const double down = tiles(Y, schedule.height, 1);
    const double inner = std::max(across - 2, 0.0) / across * (pass_.rank == 3 ? std::max(down - 2, 0.0) / down : 1);
    const double strips = pass_.rank == 1 ? 1 : across * down;
    const double rows = pass_.rank == 1 ? across : static_cast<double>(size[Z]);
    const double fill = 1 + steps * (pass_.reach[Z][0] + pipeline_.latency);

    // Tiles are cut to fill the device once, or more often while that costs little.
    const double slots = 1.0 * hardware_.units * schedule.resident;
    const double height =
        std::clamp(std::min(rows * strips / slots, 2 * std::sqrt(fill * rows * strips / slots)), 1.0, rows);
    const double ticks = rows * strips * (1 + fill / height);
    // A trade through shared memory takes a barrier.
    const double trades = hardware_.threads.shuffles ? 0 : 12.0 * interior_.shifted_cells * schedule.rows * steps;
    const double tick = trades + inner * emit::gpu_tick_cost(interior_, pass_, run, false) +
                        (1 - inner) * emit::gpu_tick_cost(sides_, pass_, run, true);
    const double warps = 1.0 * schedule.threads() / warp_;
    const double wide = interior_.float64_operations * schedule.cells * schedule.rows * steps * hardware_.issue /
                        hardware_.float64_issue;
    const double tick_seconds = std::max(tick, wide) * (steps < schedule.depth ? 1.2 : 1) * penalty(schedule, tick) *
                                warps / hardware_.issue / hardware_.hertz;
    const double busy = ticks * tick_seconds / hardware_.units;
    const double least = (height + fill) * std::max(0.55 * tick_seconds * schedule.resident, 0.3e-6);

    const double window = 1.0 * schedule.width * schedule.height;
    const auto cells = static_cast<double>(volume(whole(size)));
    // The cache catches about half of what neighbouring tiles both read.
    const double bytes =
        interior_.memory_bytes(cells, (std::min(ticks * window, 4 * cells) + cells) / 2, schedule.depth);
    const bool fits =
        cells * (interior_.read_bytes + interior_.written_bytes) < static_cast<double>(hardware_.cache_bytes[2]) / 2;
    const double memory = bytes * (1 + gpu_row_start_bytes / schedule.width / pass_.widest) /
                          hardware_.memory_bytes_per_s / (fits ? 1.8 : 1);
    // Wide values take more of the registers and of the shuffles than is counted here.
    const double seconds = std::max(overlapped(busy, memory, 5), least) * (pass_.widest == 8 ? 1.2 : 1);
    return {seconds + hardware_.launch_seconds, hardware_.launch_seconds > seconds || least > std::max(busy, memory)
                                                    ? "launches"
                                                : memory > busy ? "memory"
                                                                : "arithmetic"};
  }

  int best_depth(const Schedule& schedule, const Index3& /*size*/) const override { return schedule.depth; }

  std::vector<Schedule> variations(const Schedule& schedule) const override {
    std::vector<Schedule> others;
    const auto vary = [&](int Schedule::* setting, std::initializer_list<int> values) {
      for (const int value : values) others.emplace_back(schedule).*setting = value;
    };
    vary(&Schedule::unroll, {1, 2, 3, 4});
    if (fetches_ahead_) vary(&Schedule::prefetch, {1, 2, 3, 5, 7});
    if (granule_ > 1) vary(&Schedule::variants, {2, 3});
    std::erase_if(others, [&](const Schedule& other) { return shared_bytes(other) > hardware_.threads.shared_bytes; });
    return others;
  }

  std::string describe(const Schedule& schedule) const override {
    const auto shape = [&](int rows, int cells) {
      return pass_.rank == 3 ? fmt::format("{}x{}", rows, cells) : std::to_string(cells);
    };
    return fmt::format("{} cells, {} for each thread, unrolled {} times", shape(schedule.height, schedule.width),
                       shape(schedule.rows, schedule.cells), schedule.unroll);
  }

 private:
  /// For too few warps to cover one another's waits, for spilled registers, and for a loop that outgrows the cache.
  double penalty(const Schedule& schedule, double tick) const {
    const double warps = 1.0 * schedule.threads() / warp_ * schedule.resident / 4;
    const double spilled =
        std::max(registers(schedule) - most_registers_for(schedule.threads() * schedule.resident), 0);
    // With delay lines, the compiler orders a wide patch, or a loop that is not unrolled, less well.
    const double crowded =
        interior_.lines == 0 ? 1 : (schedule.cells > 4 ? 1.1 : 1) * (schedule.unroll == 1 ? 1.08 : 1);
    const double barriers = schedule.threads() > warp_ && schedule.resident == 1 ? 1.05 : 1;
    // In 3D many tiles meet a side, so those that share a multiprocessor run different code.
    const double instructions = (pass_.looped > 0 ? 2 * cached_instructions : tick) * schedule.unroll *
                                (pass_.rank == 3 && schedule.resident > 1 ? 2 : 1);
    return (0.8 + 0.8 / warps) * barriers * crowded * (1 + spilled / 30) *
           (1 + 0.15 * std::clamp(instructions / cached_instructions - 1, 0.0, 4.0));
  }

  int registers(const Schedule& schedule) const {
    const int patch = schedule.cells * schedule.rows;
    const int bytes = patch * (schedule.depth * interior_.line_bytes * 9 / 8 + interior_.carried_bytes) +
                      (pass_.looped > 0 ? 4 * product_registers : std::min(patch, 4) * interior_.live_bytes);
    return bytes / 4 + (pass_.rank == 3 ? 32 : 30) + 3 * count(pass_.channels);
  }

  int most_registers_for(int threads) const {
    return std::min(static_cast<int>(round_down(hardware_.cache_bytes[0] / 4 / round_up(threads, 4L * warp_), 8)),
                    hardware_.threads.most_registers);
  }

  /// With what the driver takes, or OpenCL's dialect.
  std::int64_t shared_bytes(const Schedule& schedule) const {
    return emit::gpu_shared_bytes(pass_, pipeline_, schedule) +
           std::max(1024, emit::opencl_spare_bytes(pass_, schedule, hardware_.threads.fetches_ahead));
  }

  /// Completes a shape, unless it cannot run.
  void offer(std::vector<Schedule>& all, Schedule schedule) const {
    if (4 * overlap(X, schedule.depth, granule_) > 3 * schedule.width ||
        overlap(X, schedule.depth, granule_) + 6 * granule_ > schedule.width ||
        4 * overlap(Y, schedule.depth, 1) > 3 * schedule.height ||
        overlap(Y, schedule.depth, 1) + schedule.rows > schedule.height)
      return;
    // A product's arithmetic is all that counts, so more steps or cells would only take registers.
    if (pass_.looped > 0 && schedule.depth * schedule.cells * schedule.rows > 1) return;
    if (emit::gpu_argument_bytes(pass_, schedule.depth) > emit::gpu_most_argument_bytes) return;
    if (schedule.threads() > hardware_.threads.most || schedule.width / schedule.cells > warp_ ||
        schedule.threads() < warp_)
      return;
    const int fewest = schedule.threads() == warp_ ? 8 : 1;
    const std::int64_t room = std::min(hardware_.cache_bytes[1] / fewest, hardware_.threads.shared_bytes);
    if (fetches_ahead_) schedule.prefetch = pass_.rank == 3 && count(pass_.channels) > 1 ? 2 : 3;
    while (schedule.prefetch > 0 && shared_bytes(schedule) > room) --schedule.prefetch;
    const std::int64_t shared = shared_bytes(schedule);
    if (shared > hardware_.threads.shared_bytes) return;
    const int step = schedule.threads() == warp_ ? 4 : 1;
    schedule.resident = step;
    for (int more = 2 * step; more <= most_resident_tiles && more * schedule.threads() <= 1024; more += step) {
      if (registers(schedule) <= most_registers_for(more * schedule.threads()) &&
          more * shared <= hardware_.cache_bytes[1])
        schedule.resident = more;
    }
    // Rows age by being renamed in an unrolled loop, and by being moved in one that is not.
    const bool moves_matter =
        interior_.line_bytes > interior_.lines * pass_.widest && interior_.line_bytes > interior_.operations / 2;
    const bool long_tick = emit::gpu_tick_cost(interior_, pass_, schedule, false) > cached_instructions;
    schedule.unroll = interior_.line_bytes == 0 || long_tick ? 1 : moves_matter ? 3 : 2;
    schedule.variants = pass_.rank == 3 ? 3 : 2;
    // Compilers for such devices are slow over code with many barriers.
    if (!hardware_.threads.shuffles || pass_.looped > 0) schedule.unroll = schedule.variants = 1;
    all.push_back(schedule);
  }

  std::vector<Schedule> candidates(int most_steps) const override {
    std::vector<Schedule> all;
    for (int depth = 1; depth <= std::min(most_steps, pass_.rank == 3 ? 6 : 32); depth += depth < 8    ? 1
                                                                                          : depth < 16 ? 2
                                                                                                       : 8) {
      for (const int cells : {granule_, 2 * granule_, 4 * granule_}) {
        if (pass_.rank < 3) offer(all, {.depth = depth, .width = warp_ * cells, .cells = cells});
        for (int shape = 0; pass_.rank == 3 && cells <= 4 && shape < 36; ++shape) {
          const int lanes = 8 << shape % 3;
          const int rows = 1 << shape / 3 % 3;
          const int threads = 64 << shape / 9;
          offer(
              all,
              {.depth = depth, .width = lanes * cells, .height = threads / lanes * rows, .cells = cells, .rows = rows});
        }
      }
    }
    return all;
  }

  int warp_ = hardware_.threads.lanes;
  int granule_;
  bool fetches_ahead_ = hardware_.threads.fetches_ahead && granule_ > 1;  ///< The inbox holds whole packs.
  lower::Workload sides_;
};

}  // namespace

std::unique_ptr<Model> make_gpu_model(const lower::Pass& pass, const device::Hardware& hardware) {
  return std::make_unique<GpuModel>(pass, hardware);
}

}  // namespace inspan::plan
