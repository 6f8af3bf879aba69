#include "emit/gpu_kernel.hpp"

#include "emit/gpu_brick.hpp"
#include "emit/gpu_level.hpp"
#include "emit/handwritten.hpp"
#include "emit/map/map.hpp"

namespace inspan::emit {
namespace {

using lower::Channel;

template <class Visit>
void each_channel(const GpuWalk& walk, Visit visit) {
  for (int c = 0; c < count(walk.pass.channels); ++c) visit(c, walk.pass.channels[c]);
}

template <class Visit>
void each_cell(const GpuWalk& walk, Visit visit) {
  for (int cell = 0; cell < walk.schedule.rows * walk.schedule.cells; ++cell)
    visit(cell / walk.schedule.cells, cell % walk.schedule.cells);
}

bool any_trades(const GpuWalk& walk) {
  return std::any_of(walk.pass.channels.begin(), walk.pass.channels.end(),
                     [&](const Channel& channel) { return walk.trades(channel.type); });
}

/// Puts a row's cells in the threads that store them.
void print_trade(const GpuWalk& walk, int c, Type type) {
  const int pack = 16 / size_of(type);
  const std::string slot = walk.inbox.slot("count");
  each_cell(walk, [&](int j, int i) {
    if (i % pack == 0)
      walk.text("put_pack({}, {}, c{}[{}] + {});", pack_type(type), walk.staged(c, slot, j, std::to_string(i)), c, j,
                i);
  });
  walk.text.line("sync_lanes();");
  each_cell(walk, [&](int j, int i) {
    if (i % pack == 0)
      walk.text("take_pack({}, c{}[{}] + {}, {});", pack_type(type), c, j, i,
                walk.staged(c, slot, j, walk.moved(type, i)));
  });
}

/// The row that leaves the last level of a channel at this tick.
std::string leaving_row(const GpuWalk& walk, const Channel& channel, std::string_view tick = "tick") {
  return fmt::format("({} - (depth - 1) * {} - {})", tick, walk.pipeline.latency, walk.pipeline.lag[channel.exit]);
}

void print_exit_setup(const GpuWalk& walk, int c, const Channel& channel) {
  if (channel.reduction) walk.text.line(total("start", c, channel));
  if (!channel.stored) return;
  const int slot = walk.slots.slot(channel, true);
  walk.text("GLOBAL char* to{0} = origin({1}) + (tile.at[0] + {3}) * {2}.stride[0] + y * {2}.stride[1] + x * {4};", c,
            slot, array_name(slot), walk.pass.rank == 1 ? "0" : leaving_row(walk, channel, "-tile.lead"),
            size_of(channel.type));
}

void print_exit(const GpuWalk& walk, int c, const Channel& channel) {
  if (!channel.leaves()) return;
  Text& text = walk.text;
  const std::string_view type = type_name(channel.type);
  const std::string out = array_name(walk.slots.slot(channel, true));
  // Rows are padded, so only the pieces of a 1D grid have ends that a whole pack must not cross.
  const bool by_cell = channel.reduction || gpu_granule(walk.pass) == 1 || (walk.pass.rank == 1 && walk.meets(X));
  const int cells = by_cell ? 1 : 16 / size_of(channel.type);
  if (!by_cell && walk.trades(channel.type)) print_trade(walk, c, channel.type);
  text("const bool due{} = (u32){} < (u32)tile.size[0] & {};", c, leaving_row(walk, channel),
       is_written(walk.schedule, channel));
  each_cell(walk, [&](int j, int i) {
    if (i % cells != 0) return;
    const std::string shift = by_cell ? std::to_string(i) : walk.moved(channel.type, i);
    const std::string wanted = fmt::format("due{} & {}", c, walk.stores(j, shift));
    if (channel.reduction)
      return text("if ({}) {}", wanted, total("add_to", c, channel, fmt::format("c{}[{}][{}]", c, j, i)));
    std::vector<std::string> values;
    for (int k = i; k < i + cells; ++k) values.push_back(fmt::format("canonical_{}(c{}[{}][{}])", type, c, j, k));
    text("write_if({}, {}, {}, to{} + {} * {}.stride[1] + {} * {}, ({}));", type, cells, wanted, c, j, out, shift,
         size_of(channel.type), fmt::join(values, ", "));
  });
  if (!channel.stored) return;
  text("to{} += {};", c,
       walk.pass.rank == 1 ? fmt::format("tile.x_step * {}", size_of(channel.type)) : out + ".stride[0]");
}

/// Sources and probes. `mark` is the first one whose row may still be in the pipeline.
void print_marks(const GpuWalk& walk) {
  Text& text = walk.text;
  text.line("if (mark_row <= tick) {");
  text.line("for (GLOBAL const Mark* m = mark; m->at[0] <= tick; ++m) {");
  text.line("const int j = m->at[1] - row, i = m->at[2] - column;");
  text("if ((u32)j >= {} || (u32)i >= {}) continue;", walk.schedule.rows, walk.schedule.cells);
  each_channel(walk, [&](int c, const Channel& channel) {
    if (!channel.stored || !is_float(channel.type)) return;
    text("if (m->channel_number == {} && m->at[0] == tick - level * {} - {}) {{", c, walk.pipeline.latency,
         walk.pipeline.lag[channel.exit]);
    std::vector<Markable> cells;
    each_cell(walk, [&](int j, int i) {
      cells.push_back({fmt::format("c{}[{}][{}]", c, j, i), fmt::format("j == {} && i == {}", j, i)});
    });
    print_mark(text, channel.type, cells);
    text.line("}");
  });
  text.line("}");
  text.line("}");
}

void print_tick(const GpuWalk& walk, const std::vector<GpuLoader>& loaders) {
  Text& text = walk.text;
  text.line("const int tick = (int)count - tile.lead;");
  if (walk.pass.rank == 1 && walk.meets(X)) print_rooms(text, X, "x + (i64)tick * tile.x_step");
  if (walk.pass.points) text.line("while (mark_row < tick - tail) mark_row = (++mark)->at[0];");
  each_channel(walk, [&](int c, const Channel& channel) {
    text("{} c{}[{}][{}] = {{0}};", type_name(channel.type), c, walk.schedule.rows, walk.schedule.cells);
  });
  const int ahead = walk.schedule.prefetch;
  for (const GpuLoader& loader : loaders) loader.print_load(fmt::format("count + {}", ahead));
  if (ahead > 0) {
    text("end_fetches();");
    text("await_fetches({});", ahead);
    if (any_trades(walk)) text.line("sync_lanes();");
    for (const GpuLoader& loader : loaders) loader.print_take();
  }
  text.line("#pragma unroll");
  text("for (int level = 0; level < {}; ++level) {{", walk.schedule.depth);
  if (walk.schedule.any_depth) text.line("if (level > 0 && level >= depth) break;");
  print_level(walk);
  if (walk.pass.points) print_marks(walk);
  text.line("}");
  each_channel(walk, [&](int c, const Channel& channel) { print_exit(walk, c, channel); });
  if (walk.seams.bytes > 0 || any_trades(walk)) text.line(walk.seams.bytes > 0 ? "sync_block();" : "sync_lanes();");
}

void print_walk(const GpuWalk& walk) {
  Text& text = walk.text;
  for (int axis = 0; axis < 3 && walk.pass.rank > 1; ++axis) {
    if (walk.meets(axis)) print_rooms(text, axis, std::array{"tile.at[0]", "y", "x"}.at(axis));
  }
  declare_lines(walk);
  std::vector<GpuLoader> loaders;
  each_channel(walk, [&](int c, const Channel& channel) {
    if (channel.entry >= 0) loaders.emplace_back(walk, c).print_setup();
    print_exit_setup(walk, c, channel);
  });
  if (walk.schedule.prefetch > 0) {
    text.line("#pragma unroll 1");
    text("for (u32 count = 0; count < {}; ++count) {{", walk.schedule.prefetch);
    for (const GpuLoader& loader : loaders) loader.print_load("count");
    text.line("end_fetches();");
    text.line("}");
  }
  // A few idle ticks at the end save a second copy of the loop for the remainder.
  text.line("#pragma unroll 1");
  text("for (u32 turn = 0; turn < ticks; turn += {}) {{", walk.schedule.unroll);
  text.line("#pragma unroll");
  text("for (u32 unrolled = 0; unrolled < {}; ++unrolled) {{", walk.schedule.unroll);
  text.line("const u32 count = turn + unrolled;");
  print_tick(walk, loaders);
  text.line("}");
  text.line("}");
  each_channel(walk, [&](int c, const Channel& channel) {
    if (channel.reduction) text.line(total("finish", c, channel));
  });
}

}  // namespace

std::string strip_kernel(const lower::Pass& pass, const lower::Schedule& schedule) {
  const lower::Pipeline pipeline = lower::make_pipeline(pass, lower::Neighbours::all, schedule.depth);
  const Seams seams(pass, pipeline, schedule);
  const Inbox inbox(pass, schedule);
  const ArraySlots slots(pass);
  Text text;
  print_opening(text, pass, schedule);
  if (pass.looped > 0) {
    text("const int SHELVER = {}THREAD_X;",
         pass.rank == 3 ? fmt::format("THREAD_Y * {} + ", schedule.width / schedule.cells) : "");
    text("enum {{ SHELVERS = {} }};", schedule.threads());
    text("LOCAL char* const SHELVES = shared + {};", gpu_shared_bytes(pass, pipeline, schedule) - 2 * gpu_shelf_bytes);
  }
  text.line("const Tile tile = given(tiles)[block()];");
  text("const int column = THREAD_X * {}, row = {};", schedule.cells,
       pass.rank == 3 ? fmt::format("THREAD_Y * {}", schedule.rows) : "0");
  text("const i64 x = tile.at[2] + column, y = {};", pass.rank == 3 ? "tile.at[1] + row" : "0");
  text("const int depth = {};", schedule.any_depth ? "a.launch.depth" : std::to_string(schedule.depth));
  text("const int tail = (depth - 1) * {} + {};", pipeline.latency, pipeline.longest_lag);
  text.line("const u32 ticks = tile.lead + tile.size[0] + tail;");
  if (pass.points) {
    text.line("GLOBAL const Mark* mark = given(marks) + tile.first_mark;");
    text.line("int mark_row = mark->at[0];");
  }
  const std::vector<lower::Axes> variants = gpu_variants(pass, schedule);
  for (const lower::Axes edges : variants) {
    text.line(edges == variants.back() ? "{" : fmt::format("if ((tile.edges & ~{}u) == 0) {{", edges));
    print_walk({text, pass, pipeline, schedule, seams, inbox, slots, edges});
    text.line("return;");
    text.line("}");
  }
  text.line("}");
  return text.take();
}

std::string gpu_kernel(const lower::Pass& pass, const lower::Schedule& schedule) {
  if (pass.routine) return gpu_map_kernel(pass, schedule);
  return (pass.handwritten ? handwritten_gpu_kernel : schedule.bricks() ? brick_kernel : strip_kernel)(pass, schedule);
}

}  // namespace inspan::emit
