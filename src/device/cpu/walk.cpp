// Walks a CPU's tile, handing generated code runs of rows that are all alike. What is irregular happens here:
// boundary rules at loads, the filling and draining of the pipeline, reductions, sources and probes.
#include "device/cpu/walk.hpp"

#include <climits>

#include "device/cpu/workers.hpp"
#include "lower/footprint.hpp"

namespace inspan::device {
namespace {

using lower::Channel;
using lower::Mark;
using lower::Tile;

constexpr std::int64_t cache_line = 64;

/// Each channel has three after the delay lines: its staged input, and two results that take turns. The next
/// may use the last cache line of each.
std::int64_t buffer_bytes(const Course& course) {
  return round_up(std::int64_t{course.window.shape.width} * course.pass.widest, cache_line) + 3 * cache_line;
}
/// Ports change with every row. On the heap they would share cache lines with what other threads read.
std::int64_t ports_at(const Course& course) {
  return course.layout.bytes + 3 * buffer_bytes(course) * count(course.pass.channels);
}

char* chars(std::byte* bytes) { return reinterpret_cast<char*>(bytes); }
std::byte* bytes(const char* chars) { return reinterpret_cast<std::byte*>(const_cast<char*>(chars)); }

class Walk {
 public:
  Walk(const Course& course, const Tile& tile, const Mark* marks, std::byte* scratch, ir::Accumulator* totals)
      : course_(course),
        pass_(course.pass),
        launch_(course.launch),
        tile_(tile),
        depth_(launch_.region.depth),
        block_cells_(course.window.shape.cells * course.lanes),
        along_(pass_.rank == 3 ? Y : Z),
        totals_(totals),
        ports_(reinterpret_cast<emit::Port*>(scratch + ports_at(course)), pass_.channels.size()) {
    const Index3& extent = launch_.region.extent;
    plan_levels();
    plan_visits(marks);
    sweep_ = {.ports = ports_.data(),
              .uniforms = launch_.uniforms.data(),
              .lines = chars(scratch) + course.layout.first_slot,
              .block_cells = course.layout.block_cells,
              .row_cells = course.layout.row_cells,
              .slot_bytes = course.layout.slot_bytes,
              .extent = {extent[Z], extent[Y], extent[X]},
              .x_step = tile.x_step,
              .blocks = static_cast<int>(ceil_div(tile.size[X], block_cells_)),
              .row_levels = row_levels_.data(),
              .stream = course.stream ? 1 : 0,
              .last = launch_.last ? 1 : 0,
              .context = this};
    for (int c = 0; c < count(ports_); ++c)
      open_port(c, chars(scratch) + course.layout.bytes + 3 * buffer_bytes(course) * c);
    for (int axis = 0; axis < 3; ++axis) interior_[axis] = pass_.interior(axis, extent[axis]);
    assign(sweep_.plain, whole_blocks(interior_[X], tile.at[X]));
  }

  void run() {
    const int end = tile_.size[Z] + tail();
    for (tick_ = -tile_.lead; tick_ < end; tick_ += along_ == Z ? rows_ : 1) {
      for (row_ = 0; row_ < tile_.size[Y]; row_ += along_ == Y ? rows_ : 1) {
        rows_ = along_ == Z ? end - tick_ : tile_.size[Y] - row_;
        sweep_rows();
      }
    }
    write_last_row();
    fence_streaming_stores();
  }

 private:
  struct Inlet {
    const Channel* channel;
    emit::Port* port;
    const View* view;
    int lag;
    Range addresses;       ///< At which a whole row of blocks can be read.
    bool gathers = false;  ///< Whether the current rows have blocks to stage.
  };
  struct Outlet {
    const Channel* channel;
    emit::Port* port;
    int lag;
    bool stores = false;  ///< The current rows.
  };
  /// When a level passes a mark.
  struct Visit {
    int tick;
    int row;
    int level;
    const Mark* mark;
  };

  static void assign(int (&ends)[2], Range range) {  // NOLINT(*-avoid-c-arrays)
    ends[0] = static_cast<int>(range.lo);
    ends[1] = static_cast<int>(range.hi);
  }

  int tail() const { return course_.pipeline.tail(depth_); }
  Range stored(int axis) const { return {tile_.stored[axis][0], tile_.stored[axis][1]}; }

  /// What a level reads on an axis, from the tile's corner.
  Range needed(int axis, int level) const {
    if (pass_.rank == 1) return stored(axis);
    return pass_.needed(axis, stored(axis).moved(tile_.at[axis]), depth_ - level, launch_.region.extent[axis])
        .moved(-tile_.at[axis]);
  }

  void plan_levels() {
    const lower::Pipeline& pipeline = course_.pipeline;
    row_levels_.resize(tile_.size[Y]);
    for (int level = 0; level < depth_; ++level) {
      active_ticks_.push_back(
          needed(Z, level).grown(0, pipeline.longest_lag).moved(std::int64_t{level} * pipeline.latency));
      const Range rows = needed(Y, level);
      std::fill(row_levels_.begin() + rows.lo, row_levels_.begin() + rows.hi, level + 1);
    }
  }

  void plan_visits(const Mark* marks) {
    const lower::Pipeline& pipeline = course_.pipeline;
    for (const Mark* mark = marks; mark->at[Z] != INT_MAX; ++mark) {
      const int first = mark->at[Z] + pipeline.lag[pass_.channels[mark->channel_number].exit];
      for (int level = 0; level < depth_; ++level)
        visits_.push_back({first + level * pipeline.latency, mark->at[Y], level, mark});
    }
    std::ranges::stable_sort(visits_, {}, [](const Visit& visit) { return std::pair(visit.tick, visit.row); });
    due_ = {visits_.data(), 0};
  }

  void open_port(int c, char* buffer) {
    const Channel& channel = pass_.channels[c];
    const std::int64_t size = size_of(channel.type);
    emit::Port& port = ports_[c];
    port = {.direct = buffer,
            .staged = buffer,
            .result = buffer + buffer_bytes(course_),
            .other = buffer + 2 * buffer_bytes(course_)};
    if (channel.entry >= 0) {
      const View& view = launch_.inputs[channel.input.field];
      const Box& held = view.held;
      const Range addresses{view.address({held[Z].lo, held[Y].lo, held[X].lo}),
                            view.address({held[Z].hi - 1, held[Y].hi - 1, held[X].hi})};
      inlets_.push_back({&channel, &port, &view, course_.pipeline.lag[channel.entry],
                         addresses.grown(0, 1 - size * sweep_.blocks * block_cells_)});
    }
    const bool unwritten =
        channel.copy_of >= 0 && channel.input.field < 63 && (launch_.unwritten >> channel.input.field & 1) != 0;
    if (!channel.leaves() || unwritten) return;
    outlets_.push_back({&channel, &port, (depth_ - 1) * course_.pipeline.latency + course_.pipeline.lag[channel.exit]});
    const Range output = launch_.region.output[X].moved(-tile_.at[X]);
    const auto seam = [&](std::int64_t x) {
      return x == output.lo ? x : std::min(x + course_.window.slack, output.hi);
    };
    assign(port.stored, {stored(X).lo * size, stored(X).hi * size});
    assign(port.seam, {seam(stored(X).lo) * size, seam(stored(X).hi) * size});
  }

  /// The blocks of a row that starts at `x` which lie within `columns`.
  Range whole_blocks(Range columns, std::int64_t x) const {
    const Range within = columns.moved(-x) & Range{0, std::int64_t{sweep_.blocks} * block_cells_};
    if (within.empty()) return {};
    const auto block = static_cast<unsigned>(block_cells_);
    return {(static_cast<unsigned>(within.lo) + block - 1) / block, static_cast<unsigned>(within.hi) / block};
  }

  /// Whether a value that grows by `step` with each row is in a range. The run ends before the answer changes.
  bool within(Range range, std::int64_t value, std::int64_t step) {
    const std::int64_t change = value < range.lo ? range.lo : range.hi;
    if (value < change && value + (rows_ - 1) * step >= change)
      rows_ = static_cast<int>(ceil_div(change - value, step));
    return range.contains(value);
  }
  bool within(int axis, Range range, std::int64_t value) {
    return within(range, value, axis == X ? tile_.x_step : axis == along_ && pass_.rank > 1 ? 1 : 0);
  }
  bool tick_within(Range ticks) { return within(ticks, tick_, along_ == Z ? 1 : 0); }

  bool stores_row(int lag) { return tick_within(stored(Z).moved(lag)) && within(Y, stored(Y), row_); }

  Index3 position(int lag) const {
    return {pass_.rank == 1 ? 0 : sweep_.at[Z] - lag, sweep_.at[Y], sweep_.at[X] - std::int64_t{lag} * tile_.x_step};
  }

  void sweep_rows() {
    sweep_.tick = static_cast<unsigned>(tick_ + tile_.lead);
    sweep_.row = row_;
    sweep_.at[Z] = pass_.rank == 1 ? 0 : tile_.at[Z] + tick_;
    sweep_.at[Y] = tile_.at[Y] + row_;
    sweep_.at[X] = tile_.at[X] + std::int64_t{tick_} * tile_.x_step;
    if (row_ == 0) choose_levels();
    assign(sweep_.careful, is_plain() ? find_visits() : find_visits() | Range{0, sweep_.blocks});
    bool singly = false;
    for (Inlet& inlet : inlets_) singly = aim(inlet) || singly;
    for (Outlet& outlet : outlets_) singly = aim(outlet) || singly;
    sweep_.rows = singly ? 1 : rows_;
    for (int done = 0; done < rows_; done += sweep_.rows) {
      for (const Inlet& inlet : inlets_) stage(inlet);
      course_.sweep(&sweep_);
      for (const Outlet& outlet : outlets_) reduce(outlet);
    }
  }

  void choose_levels() {
    auto& [first, end] = sweep_.levels;
    while (end < depth_ && !tick_within({INT_MIN, active_ticks_[end].lo})) ++end;
    while (first < end && !tick_within({INT_MIN, active_ticks_[first].hi})) ++first;
  }

  bool is_plain() {
    if (pass_.rank == 1)
      return interior_[X].contains(
          Range{0, tile_.size[X] + std::int64_t{tile_.size[Z] - 1} * tile_.x_step}.moved(tile_.at[X]));
    return within(Z, interior_[Z].grown(-tail(), 0), sweep_.at[Z]) && within(Y, interior_[Y], sweep_.at[Y]);
  }

  /// The blocks of this row that have visits.
  Range find_visits() {
    const Visit* const end = visits_.data() + visits_.size();
    const Visit* first = due_.data();
    while (first != end && std::pair(first->tick, first->row) < std::pair(tick_, row_)) ++first;
    const Visit* last = first;
    Range blocks;
    for (; last != end && tick_within({last->tick, last->tick + 1}) && within(Y, {last->row, last->row + 1}, row_);
         ++last)
      blocks = blocks | Range{0, 1}.moved(last->mark->at[X] / block_cells_);
    due_ = {first, last};
    sweep_.hook = nullptr;
    if (!due_.empty())
      sweep_.hook = [](void* walk, int level, int block) { static_cast<Walk*>(walk)->visit(level, block); };
    return blocks;
  }

  void visit(int level, int block) {
    for (const Visit& visit : due_) {
      const Mark& mark = *visit.mark;
      if (visit.level != level ||
          !Range{0, block_cells_}.moved(std::int64_t{block} * block_cells_).contains(mark.at[X]))
        continue;
      const Type type = pass_.channels[mark.channel_number].type;
      apply_site(type, mark.adds != 0,
                 bytes(ports_[mark.channel_number].result) + std::ptrdiff_t{mark.at[X]} * size_of(type),
                 launch_.series[level * launch_.sites.size() + mark.column]);
    }
  }

  std::int64_t step_of(const View& view) const {
    return pass_.rank == 1 ? tile_.x_step * view.stride[X] : view.stride[along_];
  }

  /// From a row to the one that the walk reaches a little later, when it uses only some `rows` of the window.
  std::int64_t bytes_ahead(const View& view, Range rows) {
    const int ahead = course_.window.shape.prefetch;
    const bool same_tick = along_ == Z || within(Y, rows.grown(0, -ahead), row_);
    return ahead * step_of(view) + (same_tick ? 0 : view.stride[Z] - rows.size() * view.stride[Y]);
  }

  /// Whether rows have to be staged one by one.
  bool aim(Inlet& inlet) {
    const lower::Input& input = inlet.channel->input;
    const View& view = *inlet.view;
    emit::Port& port = *inlet.port;
    port.direct = port.staged;
    port.step = port.ahead = port.wrap = port.direct_lo = port.direct_hi = 0;
    const bool stored_only = depth_ == 1 && !inlet.channel->displaced;
    inlet.gathers = sweep_.levels[0] == 0 && (!stored_only || stores_row(inlet.lag));
    if (!inlet.gathers || input.scale != Scale::same) return inlet.gathers;
    Index3 source = position(inlet.lag);
    for (int axis = 0; axis < 3; ++axis) source[axis] += input.offset[axis];
    if (!holds_row(input, view, Z, source[Z]) || !holds_row(input, view, Y, source[Y]))
      return inlet.gathers = input.extended;

    port.direct = chars(view.cell(source));
    port.step = step_of(view);
    port.ahead = bytes_ahead(view, stored_only ? stored(Y) : Range{0, tile_.size[Y]});
    const Range columns = view.held[X];
    // Where cells outside the grid are not used, the ends of the neighbouring rows can stand in for them.
    const bool all = (!input.extended && within(inlet.addresses, view.address(source), port.step)) ||
                     within(X, columns.grown(0, 1 - std::int64_t{sweep_.blocks} * block_cells_), source[X]);
    const Range direct = all ? Range{0, sweep_.blocks} : whole_blocks(columns, source[X]);
    port.direct_lo = static_cast<int>(direct.lo);
    port.direct_hi = static_cast<int>(direct.hi);
    if (!all && pass_.rank == 1) rows_ = 1;
    if (!all && can_wrap(inlet, source)) port.wrap = columns.size() * view.stride[X];
    return inlet.gathers = !all && port.wrap == 0;
  }

  /// Whether the array has a row, if need be at the other end of a periodic axis, to which `at` then moves.
  bool holds_row(const lower::Input& input, const View& view, int axis, std::int64_t& at) {
    if (within(axis, view.held[axis], at)) return true;
    if (!lower::is_periodic(input.boundary, axis)) return false;
    at = floor_mod(at, view.extent[axis]);
    return within(axis, {0, view.extent[axis]}, at) && within(axis, view.held[axis], at);
  }

  /// Generated code wraps a row around by itself, but reads up to a vector beyond both of its ends.
  bool can_wrap(const Inlet& inlet, const Index3& source) {
    const View& view = *inlet.view;
    return pass_.rank > 1 && lower::is_periodic(inlet.channel->input.boundary, X) &&
           inlet.channel->input.offset[X] == 0 &&
           view.extent[X] >= std::max<std::int64_t>(-source[X], cache_line / 4) &&
           within(inlet.addresses.grown(-cache_line, -cache_line - view.extent[X] * view.stride[X]),
                  view.address({source[Z], source[Y], 0}), inlet.port->step);
  }

  void stage(const Inlet& inlet) const {
    if (!inlet.gathers) return;
    const emit::Port& port = *inlet.port;
    const Index3 at = position(inlet.lag);
    const Range loaded = port.direct_lo < port.direct_hi ? Range{std::int64_t{port.direct_lo} * block_cells_,
                                                                 std::int64_t{port.direct_hi} * block_cells_}
                                                         : Range{};
    for (const Range columns : {Range{0, loaded.lo}, Range{loaded.hi, tile_.size[X]}}) {
      if (columns.empty()) continue;
      gather(*inlet.channel, *inlet.view, at[Z], at[Y], columns.moved(at[X]),
             bytes(port.staged) + columns.lo * size_of(inlet.channel->type));
    }
  }

  /// Whether rows have to be taken one by one.
  bool aim(Outlet& outlet) {
    emit::Port& port = *outlet.port;
    port.out = nullptr;
    outlet.stores = stores_row(outlet.lag);
    if (!outlet.stores || outlet.channel->reduction) return outlet.stores;
    const View& view = launch_.outputs[outlet.channel->input.field];
    port.out = chars(view.cell(position(outlet.lag)));
    port.out_step = step_of(view);
    port.later = bytes_ahead(view, stored(Y));
    return false;
  }

  void reduce(const Outlet& outlet) const {
    const Channel& channel = *outlet.channel;
    if (!outlet.stores || !channel.reduction) return;
    totals_[channel.reduction_slot].add(*channel.reduction, channel.type, outlet.port->result + outlet.port->stored[0],
                                        stored(X).size());
  }

  /// By a sweep that takes nothing in and computes nothing.
  void write_last_row() {
    for (emit::Port& port : ports_) {
      port.out = nullptr;
      port.direct = port.staged;
      port.ahead = port.wrap = 0;
    }
    sweep_.levels[1] = sweep_.row = 0;
    sweep_.rows = 1;
    course_.sweep(&sweep_);
  }

  const Course& course_;
  const lower::Pass& pass_;
  const Launch& launch_;
  const Tile& tile_;
  int depth_;
  int block_cells_;
  int along_;  ///< The axis on which the rows of a run follow one another.
  ir::Accumulator* totals_;
  std::span<emit::Port> ports_;
  std::vector<Inlet> inlets_;
  std::vector<Outlet> outlets_;
  std::vector<Range> active_ticks_;  ///< For each level, when it has work.
  std::vector<int> row_levels_;
  std::vector<Visit> visits_;
  std::span<const Visit> due_;  ///< In the current row.
  Box interior_{};
  emit::Sweep sweep_{};
  // The current run: where it starts, and its length.
  int tick_ = 0;
  int row_ = 0;
  int rows_ = 0;
};

}  // namespace

std::int64_t Course::scratch_bytes() const {
  return ports_at(*this) + static_cast<std::int64_t>(sizeof(emit::Port)) * count(pass.channels) + 2 * cache_line;
}

void walk(const Course& course, const Tile& tile, const Mark* marks, std::byte* scratch, ir::Accumulator* totals) {
  Walk(course, tile, marks, scratch, totals).run();
}

}  // namespace inspan::device
