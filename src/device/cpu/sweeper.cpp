// A CPU's compiled program: it cuts each launch into tiles and hands them to the workers.
#include "device/cpu/cpu_device.hpp"
#include "device/cpu/walk.hpp"

namespace inspan::device {
namespace {

using lower::Channel;

constexpr std::int64_t store_alignment = 64;
/// Delay lines that outgrow L1 are read from L2 at full speed only within a huge page.
constexpr std::int64_t huge_scratch = 1 << 20;

/// Whether every row that a launch stores starts a cache line.
bool rows_are_aligned(const lower::Pass& pass, const Launch& launch) {
  return std::ranges::all_of(pass.channels, [&](const Channel& channel) {
    if (!channel.stored) return true;
    const View& view = launch.outputs[channel.input.field];
    return (view.address({}) | (pass.rank > 1 ? view.stride[Y] | view.stride[Z] : 0)) % store_alignment == 0;
  });
}

class Sweeper : public Program {
 public:
  Sweeper(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass, const lower::Schedule& schedule,
          const Hardware& hardware, system::Library library)
      : workers_(std::move(workers)),
        pass_(std::move(pass)),
        pipeline_(lower::make_pipeline(*pass_, lower::Neighbours::behind, schedule.depth)),
        schedule_(schedule),
        lanes_(emit::vector_bytes(hardware.isa) / pass_->widest),
        cache_bytes_(hardware.cache_bytes),
        library_(std::move(library)) {
    library_.bind(sweep_, "sweep");
  }

  void launch(const Launch& launch) override {
    const lower::Pass& pass = *pass_;
    const auto cells = static_cast<double>(volume(launch.region.output));
    const int threads = workers_->useful(launch, cells * launch.region.depth * pass.graph.size() / 4);
    const bool aligned = rows_are_aligned(pass, launch);
    const lower::Window window(pass, schedule_, launch.region, lanes_, aligned);
    const lower::Tiling& tiling = tilings_.at(aligned ? 1 : 0).find(launch.region, launch.sites, threads, [&] {
      return lower::Tiler(pass, pipeline_, window.shape, {1, window.seam, window.slack})
          .for_cores(launch.region, launch.sites, threads);
    });
    double bytes = 0;
    for (const Channel& channel : pass.channels) bytes += cells * size_of(channel.type) * (channel.stored ? 2 : 1);
    const Course course{pass,
                        pipeline_,
                        launch,
                        window,
                        {pass, pipeline_, window.shape, lanes_},
                        lanes_,
                        !lower::stays_in_cache(bytes, cache_bytes_[2]),
                        sweep_};
    const std::int64_t needed = course.scratch_bytes();
    workers_->run(pass, launch, count(tiling.tiles), threads,
                  needed > 2 * cache_bytes_[0] ? std::max(needed, huge_scratch) : needed,
                  [&](std::int64_t item, const Workers::Own& own) {
                    const lower::Tile& tile = tiling.tiles[item];
                    walk(course, tile, &tiling.marks[tile.first_mark], own.scratch, own.accumulators);
                  });
  }

 private:
  std::shared_ptr<Workers> workers_;
  std::shared_ptr<const lower::Pass> pass_;
  lower::Pipeline pipeline_;
  lower::Schedule schedule_;
  int lanes_;
  std::array<std::int64_t, 3> cache_bytes_;
  system::Library library_;
  void (*sweep_)(emit::Sweep*) = nullptr;
  std::array<lower::TilingCache<lower::Tiling>, 2> tilings_;  ///< For rows that are not aligned, and that are.
};

}  // namespace

std::shared_ptr<Program> make_sweeper(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass,
                                      const lower::Schedule& schedule, const Hardware& hardware, system::Library code) {
  return std::make_shared<Sweeper>(std::move(workers), std::move(pass), schedule, hardware, std::move(code));
}

}  // namespace inspan::device
