#include "emit/gpu_kernel.hpp"

#include "emit/gpu_level.hpp"
#include "ir/accumulator.hpp"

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
    if (i % pack == 0) walk.text("put_pack({}, c{}[{}] + {});", walk.staged(c, slot, j, std::to_string(i)), c, j, i);
  });
  walk.text.line("__syncwarp();");
  each_cell(walk, [&](int j, int i) {
    if (i % pack == 0) walk.text("take_pack(c{}[{}] + {}, {});", c, j, i, walk.staged(c, slot, j, walk.moved(type, i)));
  });
}

/// The row that leaves the last level of a channel at this tick.
std::string leaving_row(const GpuWalk& walk, const Channel& channel, std::string_view tick = "tick") {
  return fmt::format("({} - (depth - 1) * {} - {})", tick, walk.pipeline.latency, walk.pipeline.lag[channel.exit]);
}

void print_exit_setup(const GpuWalk& walk, int c, const Channel& channel) {
  if (channel.reduction) {
    walk.text("{} total{} = {{a.launch.accumulators + {}}};",
              std::array{"Sum", "Min", "Max"}.at(static_cast<std::size_t>(*channel.reduction)), c,
              channel.reduction_slot * ir::Accumulator::size);
  }
  if (!channel.stored) return;
  walk.text("const GpuArray& out{} = a.arrays[{}];", c, walk.slots.slot(channel, true));
  walk.text("char* to{0} = out{0}.origin + (tile.at[0] + {1}) * out{0}.stride[0] + y * out{0}.stride[1] + x * {2};", c,
            walk.pass.rank == 1 ? "0" : leaving_row(walk, channel, "-tile.lead"), size_of(channel.type));
}

void print_exit(const GpuWalk& walk, int c, const Channel& channel) {
  if (!channel.leaves()) return;
  Text& text = walk.text;
  const std::string_view type = type_name(channel.type);
  // Rows are padded, so only the pieces of a 1D grid have ends that a whole pack must not cross.
  const bool by_cell = channel.reduction || (walk.pass.rank == 1 && walk.meets(X));
  const int cells = by_cell ? 1 : 16 / size_of(channel.type);
  if (!by_cell && walk.trades(channel.type)) print_trade(walk, c, channel.type);
  text("const bool due{} = (u32){} < (u32)tile.size[0] & {};", c, leaving_row(walk, channel),
       is_written(walk.schedule, channel));
  each_cell(walk, [&](int j, int i) {
    if (i % cells != 0) return;
    const std::string shift = by_cell ? std::to_string(i) : walk.moved(channel.type, i);
    const std::string wanted = fmt::format("due{} & {}", c, walk.stores(j, shift));
    if (channel.reduction) return text("if ({0}) total{1}.add(c{1}[{2}][{3}]);", wanted, c, j, i);
    std::vector<std::string> values;
    for (int k = i; k < i + cells; ++k) values.push_back(fmt::format("canonical_{}(c{}[{}][{}])", type, c, j, k));
    text("write_if({0}, to{1} + {2} * out{1}.stride[1] + {3} * {4}, {5});", wanted, c, j, shift, size_of(channel.type),
         fmt::join(values, ", "));
  });
  if (!channel.stored) return;
  text(
      "to{} += {};", c,
      walk.pass.rank == 1 ? fmt::format("tile.x_step * {}", size_of(channel.type)) : fmt::format("out{}.stride[0]", c));
}

/// Sources and probes. `mark` is the first one whose row may still be in the pipeline.
void print_marks(const GpuWalk& walk) {
  Text& text = walk.text;
  text.line("if (mark_row <= tick) {");
  text.line("for (const Mark* m = mark; m->at[0] <= tick; ++m) {");
  text.line("const int j = m->at[1] - row, i = m->at[2] - column;");
  text("if ((u32)j >= {} || (u32)i >= {}) continue;", walk.schedule.rows, walk.schedule.cells);
  each_channel(walk, [&](int c, const Channel& channel) {
    if (!channel.stored) return;
    text("if (m->channel == {} && m->at[0] == tick - level * {} - {}) {{", c, walk.pipeline.latency,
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
    text("{} c{}[{}][{}] = {{}};", type_name(channel.type), c, walk.schedule.rows, walk.schedule.cells);
  });
  const int ahead = walk.schedule.prefetch;
  for (const GpuLoader& loader : loaders) loader.print_load(fmt::format("count + {}", ahead));
  if (ahead > 0) {
    text("end_fetches();");
    text("await_fetches<{}>();", ahead);
    if (any_trades(walk)) text.line("__syncwarp();");
    for (const GpuLoader& loader : loaders) loader.print_take();
  }
  text.line("#pragma unroll");
  text("for (int level = 0; level < {}; ++level) {{", walk.schedule.depth);
  if (walk.schedule.any_depth) text.line("if (level > 0 && level >= depth) break;");
  text.line("const Uniform* uniforms = a.uniforms[level];");
  print_level(walk);
  if (walk.pass.points) print_marks(walk);
  text.line("}");
  each_channel(walk, [&](int c, const Channel& channel) { print_exit(walk, c, channel); });
  if (walk.seams.bytes > 0 || any_trades(walk)) text.line(walk.seams.bytes > 0 ? "__syncthreads();" : "__syncwarp();");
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
    if (channel.reduction) text("total{}.finish();", c);
  });
}

}  // namespace

std::string strip_source(const lower::Pass& pass, const lower::Schedule& schedule) {
  const lower::Pipeline pipeline = lower::make_pipeline(pass, lower::Neighbours::all, schedule.depth);
  const Seams seams(pass, pipeline, schedule);
  const Inbox inbox(pass, schedule);
  const ArraySlots slots(pass);
  Text text;
  print_opening(text, pass, schedule);
  text.line("const Tile tile = a.launch.tiles[block()];");
  text("const int column = threadIdx.x * {}, row = {};", schedule.cells,
       pass.rank == 3 ? fmt::format("threadIdx.y * {}", schedule.rows) : "0");
  text("const i64 x = tile.at[2] + column, y = {};", pass.rank == 3 ? "tile.at[1] + row" : "0");
  text("const int depth = {};", schedule.any_depth ? "a.launch.depth" : std::to_string(schedule.depth));
  text("const int tail = (depth - 1) * {} + {};", pipeline.latency, pipeline.longest_lag);
  text.line("const u32 ticks = tile.lead + tile.size[0] + tail;");
  if (pass.points) {
    text.line("const Mark* mark = a.launch.marks + tile.first_mark;");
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

}  // namespace inspan::emit
