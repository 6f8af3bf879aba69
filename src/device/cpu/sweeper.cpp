// Walks a CPU's tiles, handing generated code one row at a time. All that is irregular happens here: boundary
// rules at loads, the filling and draining of the pipeline, unaligned ends, reductions, sources and probes.
#include <bit>
#include <cstring>

#include "device/cpu/cpu_device.hpp"
#include "emit/cpu_kernel.hpp"

namespace inspan::device {
namespace {

using lower::Channel;
using lower::Mark;
using lower::Tile;

constexpr std::int64_t cache_line = 64;
constexpr std::int64_t page = 4096;

struct Compiled {
  std::shared_ptr<const lower::Pass> pass;
  lower::Pipeline pipeline;
  lower::Schedule schedule;
  emit::LineLayout layout;
  void (*sweep)(const emit::Sweep*) = nullptr;

  int block_cells() const { return schedule.cells * layout.lanes; }
  /// Each channel has three after the delay lines: its staged input, and two results that take turns.
  std::int64_t buffer_bytes() const {
    return round_up(std::int64_t{schedule.width} * pass->widest, cache_line) + cache_line;
  }
  /// Ports change with every row. On the heap they would share cache lines with what other threads read.
  std::int64_t ports_at() const { return layout.bytes + 3 * buffer_bytes() * count(pass->channels); }
  std::int64_t scratch_bytes() const {
    return ports_at() + static_cast<std::int64_t>(sizeof(emit::Port)) * count(pass->channels) + 2 * cache_line;
  }
};

char* chars(std::byte* bytes) { return reinterpret_cast<char*>(bytes); }
std::byte* bytes(const char* chars) { return reinterpret_cast<std::byte*>(const_cast<char*>(chars)); }

const char* pointer(std::intptr_t address) { return reinterpret_cast<const char*>(address); }  // NOLINT(*-int-to-ptr)

class Walk {
 public:
  Walk(const Compiled& code, const Launch& launch, const Tile& tile, const Mark* marks, bool stream, std::byte* scratch,
       ir::Accumulator* totals)
      : code_(code),
        pass_(*code.pass),
        launch_(launch),
        tile_(tile),
        depth_(launch.region.depth),
        mark_(marks),
        totals_(totals),
        lines_(chars(scratch) + code.layout.first_row),
        ports_(reinterpret_cast<emit::Port*>(scratch + code.ports_at()), pass_.channels.size()) {
    const Index3& extent = launch.region.extent;
    sweep_ = {.ports = ports_.data(),
              .uniforms = launch.uniforms.data(),
              .extent = {extent[Z], extent[Y], extent[X]},
              .x_step = tile.x_step,
              .blocks = static_cast<int>(ceil_div(tile.size[X], code.block_cells())),
              .stream = stream ? 1 : 0,
              .last = launch.last ? 1 : 0,
              .context = this};
    char* buffer = chars(scratch) + code.layout.bytes;
    for (int c = 0; c < count(ports_); ++c, buffer += 3 * code.buffer_bytes()) {
      const Channel& channel = pass_.channels[c];
      ports_[c] = {.direct = buffer, .staged = buffer, .ahead = buffer, .result = buffer + code.buffer_bytes()};
      if (channel.entry >= 0) inlets_.push_back(inlet(c));
      const bool unwritten =
          channel.copy_of >= 0 && channel.input.field < 63 && (launch.unwritten >> channel.input.field & 1) != 0;
      if (channel.leaves() && !unwritten) {
        outlets_.push_back({&channel, &ports_[c], buffer + 2 * code.buffer_bytes(),
                            (depth_ - 1) * code.pipeline.latency + code.pipeline.lag[channel.exit]});
      }
    }
    for (int axis = 0; axis < 3; ++axis) interior_[axis] = pass_.interior(axis, extent[axis]);
    const Range plain = whole_blocks(interior_[X], tile.at[X]);
    sweep_.plain[0] = static_cast<int>(plain.lo);
    sweep_.plain[1] = static_cast<int>(plain.hi);
    for (int level = 0; level < depth_; ++level) {
      const int delay = level * code.pipeline.latency;
      active_ticks_.push_back(needed(Z, level).grown(0, code.pipeline.longest_lag).moved(delay));
      active_rows_.push_back(needed(Y, level));
    }
  }

  void run() {
    Range levels;
    for (std::int64_t tick = -tile_.lead; tick < tile_.size[Z] + tail(); ++tick) {
      while (levels.hi < depth_ && tick >= active_ticks_[levels.hi].lo) ++levels.hi;
      while (levels.lo < levels.hi && tick >= active_ticks_[levels.lo].hi) ++levels.lo;
      while (mark_->at[Z] < tick - tail()) ++mark_;
      tick_ = static_cast<int>(tick);
      sweep_.tick = static_cast<unsigned>(tick + tile_.lead);
      sweep_.at[Z] = pass_.rank == 1 ? 0 : tile_.at[Z] + tick;
      sweep_.at[X] = tile_.at[X] + tick * tile_.x_step;
      sweep_.levels[0] = static_cast<int>(levels.lo);
      const bool plain = tick_is_plain();
      for (row_ = 0; row_ < tile_.size[Y]; ++row_) {
        int last = static_cast<int>(levels.hi);
        while (last > levels.lo && !active_rows_[last - 1].contains(row_)) --last;
        sweep_.levels[1] = last;
        if (last > levels.lo) sweep_row(plain);
      }
    }
    for (const Outlet& outlet : outlets_) {
      const emit::Port& port = *outlet.port;
      if (port.vectors > 0) std::memcpy(port.to, port.from, port.vectors * vector_bytes(*outlet.channel));
    }
    fence_streaming_stores();
  }

 private:
  struct Inlet {
    const Channel* channel;
    emit::Port* port;
    const View* view;
    int lag;
    Range addresses;  ///< At which a whole row of blocks can be read.
  };
  struct alignas(2 * cache_line) Outlet {
    const Channel* channel;
    emit::Port* port;
    char* other_result;
    int lag;
  };

  int tail() const { return (depth_ - 1) * code_.pipeline.latency + code_.pipeline.longest_lag; }
  std::int64_t vector_bytes(const Channel& channel) const {
    return std::int64_t{code_.layout.lanes} * size_of(channel.type);
  }

  /// What a level reads on an axis, from the tile's corner.
  Range needed(int axis, int level) const {
    const Range stored{tile_.stored[axis][0], tile_.stored[axis][1]};
    if (pass_.rank == 1) return stored;
    return pass_.needed(axis, stored.moved(tile_.at[axis]), depth_ - level, launch_.region.extent[axis])
        .moved(-tile_.at[axis]);
  }

  /// The blocks of a row that starts at `x` which lie within `columns`.
  Range whole_blocks(Range columns, std::int64_t x) const {
    const Range within = columns.moved(-x) & Range{0, std::int64_t{sweep_.blocks} * code_.block_cells()};
    if (within.empty()) return {};
    const auto block = static_cast<unsigned>(code_.block_cells());
    return {(static_cast<unsigned>(within.lo) + block - 1) / block, static_cast<unsigned>(within.hi) / block};
  }

  Inlet inlet(int c) {
    const Channel& channel = pass_.channels[c];
    const View& view = launch_.inputs[channel.input.field];
    const Box& held = view.held;
    const Range addresses{view.address({held[Z].lo, held[Y].lo, held[X].lo}),
                          view.address({held[Z].hi - 1, held[Y].hi - 1, held[X].hi})};
    return {&channel, &ports_[c], &view, code_.pipeline.lag[channel.entry],
            addresses.grown(0, 1 - sweep_.blocks * code_.schedule.cells * vector_bytes(channel))};
  }

  bool tick_is_plain() const {
    if (pass_.rank > 1) return interior_[Z].contains(Range{sweep_.at[Z] - tail(), sweep_.at[Z] + 1});
    const Range pieces = Range{tick_ - tail(), tick_ + 1} & Range{0, tile_.size[Z]};
    return interior_[X].contains(
        Range{pieces.lo * tile_.x_step, (pieces.hi - 1) * tile_.x_step + tile_.size[X]}.moved(tile_.at[X]));
  }

  void sweep_row(bool plain) {
    sweep_.at[Y] = tile_.at[Y] + row_;
    sweep_.lines = lines_ + row_ * code_.layout.row_bytes;
    sweep_.hook = nullptr;
    for (const Mark* mark = mark_; mark->at[Z] <= tick_ && sweep_.hook == nullptr; ++mark) {
      if (mark->at[Y] == row_)
        sweep_.hook = [](void* walk, int level, int block) { static_cast<Walk*>(walk)->apply_marks(level, block); };
    }
    sweep_.careful = plain && interior_[Y].contains(sweep_.at[Y]) && sweep_.hook == nullptr ? 0 : 1;
    for (const Inlet& inlet : inlets_) aim(inlet);
    code_.sweep(&sweep_);
    for (Outlet& outlet : outlets_) collect(outlet);
  }

  bool stores_row(int lag) const {
    return Range{0, tile_.size[Z]}.contains(tick_ - lag) &&
           Range{tile_.stored[Y][0], tile_.stored[Y][1]}.contains(row_);
  }

  Index3 position(int lag) const {
    return {pass_.rank == 1 ? 0 : sweep_.at[Z] - lag, sweep_.at[Y], sweep_.at[X] - std::int64_t{lag} * tile_.x_step};
  }

  /// From a row to the one that the walk reaches a little later.
  std::int64_t bytes_ahead(const View& view, bool stored_only) const {
    const int rows = code_.schedule.prefetch;
    if (pass_.rank == 1) return tile_.x_step * view.stride[X];
    if (pass_.rank == 2) return rows * view.stride[Z];
    const int first = stored_only ? tile_.stored[Y][0] : 0;
    const int end = stored_only ? tile_.stored[Y][1] : tile_.size[Y];
    return rows * view.stride[Y] + (row_ + rows < end ? 0 : view.stride[Z] - (end - first) * view.stride[Y]);
  }

  void aim(const Inlet& inlet) {
    const lower::Input& input = inlet.channel->input;
    const View& view = *inlet.view;
    emit::Port& port = *inlet.port;
    const bool stored_only = depth_ == 1 && !inlet.channel->displaced;
    if (stored_only && !stores_row(inlet.lag)) {
      port.direct_hi = 0;
      return;
    }
    const Index3 at = position(inlet.lag);
    const Index3 source{at[Z] + input.offset[Z], at[Y] + input.offset[Y], at[X] + input.offset[X]};
    Range direct;
    if (input.scale == Scale::same && view.held[Z].contains(source[Z]) && view.held[Y].contains(source[Y])) {
      port.direct = chars(view.cell(source));
      port.ahead = pointer(view.address(source) + bytes_ahead(view, stored_only));
      // Where cells outside the grid are not used, the ends of the neighbouring rows can stand in for them.
      const bool all = !input.extended && inlet.addresses.contains(view.address(source));
      direct = all ? Range{0, sweep_.blocks} : whole_blocks(view.held[X], source[X]);
    }
    port.direct_lo = static_cast<int>(direct.lo);
    port.direct_hi = static_cast<int>(direct.hi);
    if (direct.size() == sweep_.blocks || sweep_.levels[0] > 0) return;
    const Range loaded =
        direct.empty() ? Range{} : Range{direct.lo * code_.block_cells(), direct.hi * code_.block_cells()};
    for (const Range columns : {Range{0, loaded.lo}, Range{loaded.hi, tile_.size[X]}}) {
      if (columns.empty()) continue;
      gather(*inlet.channel, view, at[Z], at[Y], columns.moved(at[X]),
             bytes(port.staged) + columns.lo * size_of(inlet.channel->type));
    }
  }

  /// Stores the ends of a finished row, and leaves its whole cache lines for the next sweep to write.
  void collect(Outlet& outlet) {
    const Channel& channel = *outlet.channel;
    emit::Port& port = *outlet.port;
    port.vectors = 0;
    if (!stores_row(outlet.lag)) return;
    const std::int64_t size = size_of(channel.type);
    const std::int64_t cells = tile_.stored[X][1] - tile_.stored[X][0];
    const char* from = port.result + tile_.stored[X][0] * size;
    if (channel.reduction) return totals_[channel.reduction_slot].add(*channel.reduction, channel.type, from, cells);

    Index3 at = position(outlet.lag);
    at[X] += tile_.stored[X][0];
    const View& view = launch_.outputs[channel.input.field];
    char* to = chars(view.cell(at));
    const std::int64_t total = cells * size;
    const std::int64_t head = std::min(-view.address(at) & (cache_line - 1), total);
    const std::int64_t body = (total - head) & -cache_line;
    if (body != total) {
      std::memcpy(to, from, head);
      std::memcpy(to + head + body, from + head + body, total - head - body);
    }
    if (sweep_.stream != 0) {
      // A store that waits for its page's translation, or for the rest of a cache line, holds up all that follow.
      const std::intptr_t later = view.address(at) + bytes_ahead(view, true);
      const std::intptr_t before = later - 1;
      const std::intptr_t after = later + total;
      __builtin_prefetch(pointer(before), 0, 2);
      if (body != total || before / page != after / page) __builtin_prefetch(pointer(after), 0, 2);
    }
    port.from = from + head;
    port.to = to + head;
    port.vectors = static_cast<int>(body >> std::countr_zero(static_cast<unsigned>(vector_bytes(channel))));
    std::swap(port.result, outlet.other_result);
  }

  void apply_marks(int level, int block) {
    const Range columns = Range{0, code_.block_cells()}.moved(std::int64_t{block} * code_.block_cells());
    for (const Mark* mark = mark_; mark->at[Z] <= tick_; ++mark) {
      const Channel& channel = pass_.channels[mark->channel];
      const int row = tick_ - level * code_.pipeline.latency - code_.pipeline.lag[channel.exit];
      if (mark->at[Z] != row || mark->at[Y] != row_ || !columns.contains(mark->at[X])) continue;
      apply_site(channel.type, mark->adds != 0,
                 bytes(ports_[mark->channel].result) + std::ptrdiff_t{mark->at[X]} * size_of(channel.type),
                 launch_.series[level * launch_.sites.size() + mark->column]);
    }
  }

  const Compiled& code_;
  const lower::Pass& pass_;
  const Launch& launch_;
  const Tile& tile_;
  int depth_;
  const Mark* mark_;  ///< The first whose row may still be in the pipeline.
  ir::Accumulator* totals_;
  char* lines_;
  std::span<emit::Port> ports_;
  std::vector<Inlet> inlets_;
  std::vector<Outlet> outlets_;
  std::vector<Range> active_ticks_;  ///< For each level, when it has work.
  std::vector<Range> active_rows_;
  Box interior_{};
  emit::Sweep sweep_{};
  int tick_ = 0;
  int row_ = 0;
};

class Sweeper : public Program {
 public:
  Sweeper(std::shared_ptr<Workers> workers, Compiled code, std::int64_t cache_bytes, system::Library library)
      : workers_(std::move(workers)),
        library_(std::move(library)),
        code_(std::move(code)),
        cache_bytes_(cache_bytes),
        tiler_(*code_.pass, code_.pipeline, code_.schedule, code_.layout.lanes, code_.layout.lanes) {
    library_.bind(code_.sweep, "sweep");
  }

  void launch(const Launch& launch) override {
    const lower::Pass& pass = *code_.pass;
    const auto cells = static_cast<double>(volume(launch.region.output));
    const int threads = workers_->useful(launch, cells * launch.region.depth * pass.graph.size() / 4);
    const lower::Tiling& tiling = tilings_.find(launch.region, launch.sites, threads,
                                                [&] { return tiler_.for_cores(launch.region, launch.sites, threads); });
    double bytes = 0;
    for (const Channel& channel : pass.channels) bytes += cells * size_of(channel.type) * (channel.stored ? 2 : 1);
    const bool stream = bytes > static_cast<double>(cache_bytes_) / 2;
    workers_->run(pass, launch, count(tiling.tiles), threads, code_.scratch_bytes(),
                  [&](std::int64_t item, std::byte* scratch, ir::Accumulator* totals) {
                    const Tile& tile = tiling.tiles[item];
                    Walk(code_, launch, tile, &tiling.marks[tile.first_mark], stream, scratch, totals).run();
                  });
  }

 private:
  std::shared_ptr<Workers> workers_;
  system::Library library_;
  Compiled code_;
  std::int64_t cache_bytes_;
  lower::Tiler tiler_;
  lower::TilingCache<lower::Tiling> tilings_;
};

}  // namespace

std::shared_ptr<Program> make_sweeper(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass,
                                      const lower::Schedule& schedule, const Hardware& hardware, system::Library code) {
  const lower::Pipeline pipeline = lower::make_pipeline(*pass, lower::Neighbours::behind, schedule.depth);
  const emit::LineLayout layout(*pass, pipeline, schedule, hardware.isa);
  return std::make_shared<Sweeper>(std::move(workers), Compiled{std::move(pass), pipeline, schedule, layout},
                                   hardware.cache_bytes[2], std::move(code));
}

}  // namespace inspan::device
