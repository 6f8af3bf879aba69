#include "emit/pipeline_kernel.hpp"

#include "emit/pipeline_level.hpp"

namespace inspan::emit {
namespace {

using lower::Channel;

/// Rows ahead.
constexpr int prefetch = 2;

class PipelinePrinter {
 public:
  explicit PipelinePrinter(const PipelineWalk& walk)
      : walk_(walk), text_(walk.text), pass_(walk.pass), slots_(pass_), cells_(walk.schedule.cells) {}

  void print() {
    print_opening(text_, pass_, walk_.schedule);
    declare_lines(walk_);
    each_channel([&](int c, const Channel& channel) {
      if (channel.reduction) text_.line(total("start", c, channel));
    });
    text_("const int depth = a.launch.depth, tail = (depth - 1) * {} + {};", walk_.pipeline.latency,
          walk_.pipeline.longest_lag);
    text_.line("for (int t = block(); t < tile_count; t += blocks()) {");
    print_tile();
    text_.line("}");
    each_channel([&](int c, const Channel& channel) {
      if (channel.reduction) text_.line(total("finish", c, channel));
    });
    text_.line("}");
  }

 private:
  template <class Visit>
  void each_channel(Visit visit) const {
    for (int c = 0; c < count(pass_.channels); ++c) visit(c, pass_.channels[c]);
  }

  /// A shift register's taps are wired, so it sweeps the whole window whatever the tile uses of it.
  void print_tile() {
    text_.line("const Tile tile = given(tiles)[t];");
    text_.line("const uint ticks = tile.lead + tile.size[0] + tail;");
    if (pass_.points) text_.line("GLOBAL const Mark* mark = given(marks) + tile.first_mark;");
    print_rooms(text_, Z, "tile.at[0]");
    if (walk_.shifts) text_.line("#pragma loop_coalesce 3");
    text_.line("for (uint count = 0; count < ticks; ++count) {");
    text_.line("const int tick = (int)count - tile.lead;");
    if (pass_.points) text_.line("while (mark->at[0] < tick - tail) ++mark;");
    turn_rings(walk_);
    text_("for (int row = 0; row < {}; ++row) {{",
          walk_.shifts || pass_.rank < 3 ? std::to_string(walk_.schedule.height) : "tile.size[1]");
    text_.line("const wide y = tile.at[1] + row;");
    print_rooms(text_, Y, "y");
    each_channel([&](int c, const Channel& channel) { print_rows(c, channel); });
    if (!walk_.shifts) print_plain_columns();
    text_("for (int column = 0; column < {}; column += {}) {{",
          walk_.shifts ? std::to_string(walk_.schedule.width) : "tile.size[2]", cells_);
    if (!walk_.shifts) {
      text_("for (; column >= plain_lo && column < plain_hi; column += {}) {{", cells_);
      print_vector(0);
      text_.line("}");
      text_.line("if (column >= tile.size[2]) break;");
    }
    print_vector(lower::all_axes);
    for (int loop = 0; loop < 3; ++loop) text_.line("}");
  }

  std::string entering(const Channel& channel) const {
    return fmt::format("(tick - {})", walk_.pipeline.lag[channel.entry]);
  }
  std::string leaving(const Channel& channel) const {
    return fmt::format("(tick - (depth - 1) * {} - {})", walk_.pipeline.latency, walk_.pipeline.lag[channel.exit]);
  }

  /// Where a channel's row comes from and goes to.
  void print_rows(int c, const Channel& channel) {
    const auto address = [&](bool writing, const std::string& z, const std::string& y) {
      const int slot = slots_.slot(channel, writing);
      return fmt::format("(GLOBAL {0}*)(origin({1}) + {3} * {2}.stride[0] + {4} * {2}.stride[1])",
                         scalar_name(channel.type), slot, array_name(slot), z, y);
    };
    if (channel.entry >= 0) {
      const std::string array = array_name(slots_.slot(channel, false));
      text_("const wide z{0} = {1}, y{0} = {2};", c, held(channel, array, Z, walk_.position(Z, entering(channel))),
            held(channel, array, Y, "y"));
      text_("GLOBAL const {}* from{} = {};", scalar_name(channel.type), c,
            address(false, fmt::format("z{}", c), fmt::format("y{}", c)));
    }
    if (!channel.leaves()) return;
    text_("const int due{} = (uint){} < (uint)tile.size[0] && row >= tile.stored[1][0] && row < tile.stored[1][1];", c,
          leaving(channel));
    if (channel.stored)
      text_("GLOBAL {}* to{} = {};", scalar_name(channel.type), c,
            address(true, walk_.position(Z, leaving(channel)), "y"));
  }

  bool has_axis(int axis) const { return axis == X || pass_.rank >= (axis == Z ? 2 : 3); }
  std::string held(const Channel& channel, const std::string& array, int axis, const std::string& position) const {
    return has_axis(axis) ? held_position(channel, array, axis, position) : "0";
  }

  /// The columns that meet no rim at any level, and that all inputs hold.
  void print_plain_columns() {
    const bool line = pass_.rank == 1;
    text_("const wide first_x = tile.at[2]{}, last_x = tile.at[2]{} + {};",
          line ? " + (wide)(tick - tail) * tile.x_step" : "", line ? " + (wide)tick * tile.x_step" : "", cells_ - 1);
    text_("wide low = {} - first_x, high = a.launch.extent[2] - {} - last_x;", pass_.rim[X][0], pass_.rim[X][1]);
    text_("int plain = room00 + tick - tail >= {} && room01 - tick >= {} && room10 >= {} && room11 >= {};",
          line ? "INT_MIN" : std::to_string(pass_.rim[Z][0]), line ? "INT_MIN" : std::to_string(pass_.rim[Z][1]),
          pass_.rim[Y][0], pass_.rim[Y][1]);
    each_channel([&](int c, const Channel& channel) {
      if (channel.entry < 0) return;
      text_("low = max(low, {0}.held[2][0] - {1} - first_x), high = min(high, {0}.held[2][1] - {1} - last_x);",
            array_name(slots_.slot(channel, false)), channel.input.offset[X]);
      text_("plain &= {};", is_one_run(c, channel));
    });
    text_.line("const int plain_lo = nearby(low), plain_hi = plain ? min(nearby(high), tile.size[2]) : 0;");
  }

  /// Whether the row's neighbouring cells are neighbours in an array.
  static std::string is_one_run(int c, const Channel& channel) {
    std::string test = channel.input.scale == Scale::same ? "1" : "0";
    for (const int axis : {Z, Y}) {
      if (has_constant(channel, axis)) test += fmt::format(" && {}{} >= 0", "zy"[axis], c);
    }
    return test;
  }

  void print_vector(lower::Axes edges) {
    text_("const wide x = tile.at[2] + column, at = row * {} + (uint)column / {};", walk_.pitch(), cells_);
    if (edges != 0) print_rooms(text_, X, "x");
    each_channel([&](int c, const Channel& channel) {
      text_("{} c{} = 0;", type_name(channel.type), c);
      if (channel.entry >= 0) print_load(c, channel, edges != 0);
    });
    print_levels(walk_, edges);
    each_channel([&](int c, const Channel& channel) {
      if (channel.leaves()) print_exit(c, channel);
    });
  }

  /// An FPGA's memory is fastest for whole, aligned vectors, and its rows are laid out for that.
  std::string load(const Channel& channel, const std::string& address) const {
    if (walk_.shifts && channel.input.offset[X] == 0)
      return fmt::format("*(GLOBAL const {}*)({})", type_name(channel.type), address);
    return fmt::format("far_loose({}, {})", type_name(channel.type), address);
  }

  void print_prefetch(const std::string& address, int slot, bool writing) {
    const std::string step = pass_.rank == 1 ? fmt::format("(wide)tile.x_step * sizeof *({})", address)
                                             : fmt::format("{}.stride[{}]", array_name(slot), pass_.rank - 2);
    text_("__builtin_prefetch((const char*)((wide)({}) + {} * {}), {:d}, 2);", address, prefetch, step, writing);
  }

  void print_load(int c, const Channel& channel, bool careful) {
    const int slot = slots_.slot(channel, false);
    const std::string array = array_name(slot);
    const std::string x = walk_.position(X, entering(channel));
    const std::string run = fmt::format("from{} + {} + {}", c, x, channel.input.offset[X]);
    if (!walk_.shifts) print_prefetch(run, slot, false);
    if (!careful) return text_("c{} = {};", c, load(channel, run));
    if (!channel.input.extended)
      return text_("c{} = {};", c,
                   load(channel, fmt::format("from{} + ({} & {})", c, held(channel, array, X, x), -cells_)));
    text_("if ({0} && {1} + {2} >= {3}.held[2][0] && {1} + {4} <= {3}.held[2][1]) {{", is_one_run(c, channel), x,
          channel.input.offset[X], array, channel.input.offset[X] + cells_);
    text_("c{} = {};", c, load(channel, run));
    text_.line("} else {");
    text_("{} cells[{}];", scalar_name(channel.type), cells_);
    print_lanes();
    text_("const wide x{} = {};", c, held(channel, array, X, x + " + i"));
    for (const int axis : {X, Y, Z}) {
      const std::string place = fmt::format("{}{}", "zyx"[axis], c);
      if (has_constant(channel, axis))
        text_("if ({} < 0) cells[i] = {}.s0; else", place, rule_constant(channel, axis, place));
    }
    text_("cells[i] = from{0}[x{0}];", c);
    text_.line("}");
    text_("c{} = vload{}(0, cells);", c, cells_);
    text_.line("}");
  }

  void print_lanes() {
    text_.line(walk_.shifts ? "#pragma unroll" : "#pragma unroll 1");
    text_("for (int i = 0; i < {}; ++i) {{", cells_);
  }

  /// Rows are padded, so only the pieces of a 1D grid have ends that a whole vector must not cross.
  void print_exit(int c, const Channel& channel) {
    const std::string to = fmt::format("to{} + {}", c, walk_.position(X, leaving(channel)));
    const std::string value =
        channel.stored ? fmt::format("canonical_{}(c{})", type_name(channel.type), c) : fmt::format("c{}", c);
    if (channel.stored) {
      if (!walk_.shifts) print_prefetch(to, slots_.slot(channel, true), true);
      text_("if (due{} && column >= tile.stored[2][0] && column + {} <= tile.stored[2][1] && {}) {{", c,
            pass_.rank == 1 ? cells_ : 1, is_written(walk_.schedule, channel));
      walk_.shifts ? text_("*(GLOBAL {}*)({}) = {};", type_name(channel.type), to, value)
                   : text_("far_loose({}, {}) = {};", type_name(channel.type), to, value);
      if (pass_.rank > 1) return text_.line("}");
    }
    text_("{}if (due{} && column + {} > tile.stored[2][0] && column < tile.stored[2][1]) {{",
          channel.stored ? "} else " : "", c, cells_);
    text_("{} cells[{}];", scalar_name(channel.type), cells_);
    text_("vstore{}({}, 0, cells);", cells_, value);
    print_lanes();
    text_("if (column + i >= tile.stored[2][0] && column + i < tile.stored[2][1]) {}",
          channel.stored ? fmt::format("({})[i] = cells[i];", to) : total("add_to", c, channel, "cells[i]"));
    text_.line("}");
    text_.line("}");
  }

  const PipelineWalk& walk_;
  Text& text_;
  const lower::Pass& pass_;
  ArraySlots slots_;
  int cells_;
};

}  // namespace

std::string pipeline_kernel(const lower::Pass& pass, const lower::Schedule& schedule, bool shift_registers) {
  const lower::Pipeline pipeline = lower::make_pipeline(pass, lower::Neighbours::behind, schedule.depth);
  Text text;
  const PipelineWalk walk{text, pass, pipeline, schedule, shift_registers};
  PipelinePrinter(walk).print();
  return text.take();
}

}  // namespace inspan::emit
