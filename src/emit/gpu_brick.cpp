// In a brick's text, `p<axis>` places the thread's patch in the window, and `g<axis>` in the grid.
#include "emit/gpu_brick.hpp"

#include "emit/gpu_common.hpp"

namespace inspan::emit {
namespace {

using lower::Channel;
using lower::Schedule;
using Place = std::array<int, 3>;

Place place_of(Cell cell) { return {cell.plane, cell.row, cell.column}; }
Cell cell_at(const Place& place) { return {place[Y], place[X], place[Z]}; }

std::vector<Cell> patch_of(const Schedule& schedule) {
  std::vector<Cell> cells;
  for (int i = 0; i < schedule.planes * schedule.rows * schedule.cells; ++i)
    cells.push_back({i / schedule.cells % schedule.rows, i % schedule.cells, i / schedule.cells / schedule.rows});
  return cells;
}

Cell tapped(const ir::Node& tap, Cell cell) {
  return {cell.row + tap.offset[Y], cell.column + tap.offset[X], cell.plane - tap.offset[Z]};
}

/// How many threads away a cell lies on each axis, and which of that thread's it is.
std::pair<Place, Cell> owner(const Schedule& schedule, Cell cell) {
  Place threads{};
  Place place = place_of(cell);
  for (int axis = 0; axis < 3; ++axis) {
    threads[axis] = static_cast<int>(floor_div(place[axis], schedule.patch()[axis]));
    place[axis] -= threads[axis] * schedule.patch()[axis];
  }
  return {threads, cell_at(place)};
}

lower::Body body_of(const lower::Pass& pass, lower::Axes edges) {
  return lower::make_body(pass, lower::standing_pipeline(pass), edges);
}

std::string variable(int channel, Cell cell) {
  return fmt::format("c{}[{}][{}][{}]", channel, cell.plane, cell.row, cell.column);
}

/// Prints one step of a thread's patch, with the loads and stores around it, for cells in the rims of `edges`.
class BrickPrinter : GpuPrinter {
 public:
  BrickPrinter(Text& text, const lower::Body& body, const lower::Pass& pass, const Schedule& schedule,
               lower::Axes edges)
      : GpuPrinter(text, body, pass,
                   {{{schedule.planes, schedule.planes}, {schedule.rows, schedule.rows}, {gpu_granule(pass), 1}}}),
        schedule_(schedule),
        edges_(edges),
        shelves_(pass, schedule),
        slots_(pass),
        patch_(patch_of(schedule)) {}

  void print() {
    for (int c = 0; c < count(pass_.channels); ++c) {
      text_("{} c{}[{}][{}][{}] = {{0}};", type_name(pass_.channels[c].type), c, schedule_.planes, schedule_.rows,
            schedule_.cells);
    }
    schedule_.depth == 1 ? print_step() : print_steps();
    for (int c = 0; c < count(pass_.channels); ++c) {
      if (pass_.channels[c].stored) print_stores(c);
    }
  }

 private:
  void print_steps() {
    for (int c = 0; c < count(pass_.channels); ++c) {
      if (pass_.channels[c].entry < 0) continue;
      for (const Cell cell : patch_) text_("{} = {};", variable(c, cell), load(c, cell));
    }
    text_.line("#pragma unroll 1");
    text_.line("for (int level = 0; level < a.launch.depth; ++level) {");
    text_.line("may_retire(level >= levels);");
    text_("LOCAL char* shelves = shared + {} + level % 2 * {};", shelves_.padding, shelves_.set_bytes);
    print_step();
    text_.line("}");
  }

  void print_step() {
    // Whatever enters is shown at once, so that one barrier serves it all.
    const auto enters = [&](int stage) { return body_.graph[body_.values[stage]].op == ir::Op::load; };
    for (const bool entering : {true, false}) {
      for (int stage = 0; stage < count(body_.values); ++stage) {
        if (enters(stage) == entering) print_stage(stage);
      }
    }
    for (int c = 0; c < count(pass_.channels); ++c) {
      if (pass_.channels[c].exit < 0) continue;
      for (const Cell cell : patch_) text_("{} = {};", variable(c, cell), value(pass_.channels[c].exit, cell));
    }
    if (pass_.points) print_marks();
  }

  void print_stage(int stage) {
    compute(body_.values[stage], patch_);
    for (const auto& [cell, start] : shelves_.start[stage]) {
      text_("{} = {};", shelf(stage, start, "me"), value(stage, cell));
      unsynced_.insert(stage);
    }
  }

  std::string shelf(int stage, int start, std::string_view thread) const {
    return fmt::format("((LOCAL {}*)(shelves + {}))[{}]", type_name(stored_type(pass_.stages[stage].type)), start,
                       thread);
  }

  std::string tap(const ir::Node& node, Cell reader) override {
    const int stage = node.slot;
    const Cell cell = tapped(node, reader);
    const auto [threads, theirs] = owner(schedule_, cell);
    if (threads == Place{}) return value(stage, cell);
    if (schedule_.depth == 1) return load(body_.graph[body_.values[stage]].slot, cell);
    if (unsynced_.contains(stage)) {
      text_.line("sync_block();");
      unsynced_.clear();
    }
    // What the outermost threads read for a neighbour that does not exist reaches no stored cell.
    return named(node.type, shelf(stage, shelves_.start[stage].at(theirs),
                                  fmt::format("me + ({} * threads(1) + {}) * threads(2) + {}", threads[Z], threads[Y],
                                              threads[X])));
  }

  std::string carried(int channel, Cell cell) override {
    return schedule_.depth == 1 ? load(channel, cell) : variable(channel, cell);
  }
  std::string position(int axis, int /*lag*/) override { return fmt::format("g{}", axis); }
  std::string room(int axis, int side, int /*lag*/) override { return fmt::format("room{}{}", axis, side); }

  bool meets(int axis) const { return (edges_ >> axis & 1) != 0; }
  std::string named(Type type, const std::string& expression) {
    return once(expression, type, [&] { return expression; });
  }

  /// Any cell near the patch, from memory. Only where a rule must be applied are cells loaded one by one.
  std::string load(int c, Cell cell) {
    const Channel& channel = pass_.channels[c];
    const int size = size_of(channel.type);
    const int pack = channel.input.extended ? 1 : 16 / size;
    const int slot = slots_.slot(channel, false);
    const std::string array = array_name(slot);
    Place place = place_of(cell);
    place[X] = static_cast<int>(round_down(place[X], pack));
    std::array<std::string, 3> held;
    for (int axis = 0; axis < 3; ++axis) {
      held[axis] = fmt::format("(g{} + {})", axis, place[axis]);
      if (meets(axis))
        held[axis] = named(axis == Z ? Type::int64 : Type::int32, held_position(channel, array, axis, held[axis]));
    }
    const std::string address =
        fmt::format("origin({6}) + (i64)({3} & {4}) * {5} + {2} * {0}.stride[1] + {1} * {0}.stride[0]", array, held[Z],
                    held[Y], held[X], -pack, size, slot);
    std::string value = fmt::format("read_fresh({}, {}, {})", type_name(channel.type), pack, address);
    if (pack > 1) {
      const auto [name, is_new] = packs_.try_emplace(value, fmt::format("pack{}", packs_.size()));
      if (is_new) text_("const Pack({}, {}) {} = {};", type_name(channel.type), pack, name->second, value);
      value = name->second;
    }
    value = fmt::format("item({}, {}, {})", pack, value, cell.column - place[X]);
    for (int axis = 0; axis < 3; ++axis) {
      if (meets(axis) && has_constant(channel, axis))
        value = fmt::format("{} < 0 ? {} : {}", held[axis], rule_constant(channel, axis, held[axis]), value);
    }
    return named(channel.type, value);
  }

  void print_marks() {
    text_("for (GLOBAL const Mark* m = given(marks) + tile.first_mark; m->at[0] < p0 + {}; ++m) {{", schedule_.planes);
    text_.line("const int k = m->at[0] - p0, j = m->at[1] - p1, i = m->at[2] - p2;");
    text_("if (k < 0 || (u32)j >= {} || (u32)i >= {}) continue;", schedule_.rows, schedule_.cells);
    for (int c = 0; c < count(pass_.channels); ++c) {
      if (!pass_.channels[c].stored || !is_float(pass_.channels[c].type)) continue;
      std::vector<Markable> cells;
      cells.reserve(patch_.size());
      for (const Cell cell : patch_)
        cells.push_back(
            {variable(c, cell), fmt::format("k == {} && j == {} && i == {}", cell.plane, cell.row, cell.column)});
      text_("if (m->channel_number == {}) {{", c);
      print_mark(text_, pass_.channels[c].type, cells);
      text_.line("}");
    }
    text_.line("}");
  }

  void print_stores(int c) {
    const Channel& channel = pass_.channels[c];
    text_("if ({}) {{", is_written(schedule_, channel));
    const int slot = slots_.slot(channel, true);
    text_("const i64 plane_bytes = {0}.stride[0], row_bytes = {0}.stride[1];", array_name(slot));
    text_("GLOBAL char* to = origin({}) + g0 * plane_bytes + g1 * row_bytes + g2 * {};", slot, size_of(channel.type));
    for (const Cell cell : patch_) {
      if (cell.column * size_of(channel.type) % 16 == 0) print_store(c, cell);
    }
    text_.line("}");
  }

  /// Rows are padded, so a pack that starts among the stored cells is stored whole.
  void print_store(int c, Cell first) {
    const Type type = pass_.channels[c].type;
    std::vector<std::string> tests;
    for (int axis = 0; axis < 3; ++axis) {
      tests.push_back(fmt::format("p{0} + {1} >= tile.stored[{0}][0] & p{0} + {1} < tile.stored[{0}][1]", axis,
                                  place_of(first)[axis]));
    }
    std::vector<std::string> values;
    for (Cell cell = first; count(values) < 16 / size_of(type); ++cell.column)
      values.push_back(fmt::format("canonical_{}({})", type_name(type), variable(c, cell)));
    text_("write_if({}, {}, {}, to + {} * plane_bytes + {} * row_bytes + {}, ({}));", type_name(type), values.size(),
          fmt::join(tests, " & "), first.plane, first.row, first.column * size_of(type), fmt::join(values, ", "));
  }

  const Schedule& schedule_;
  lower::Axes edges_;
  Shelves shelves_;
  ArraySlots slots_;
  std::vector<Cell> patch_;
  std::map<std::string, std::string> packs_;
  std::set<int> unsynced_;  ///< The stages that have been shown since the last barrier.
};

void print_variant(Text& text, const lower::Pass& pass, const Schedule& schedule, lower::Axes edges) {
  const lower::Body body = body_of(pass, edges);
  BrickPrinter(text, body, pass, schedule, edges).print();
}

void print_place(Text& text, const Schedule& schedule, int axis) {
  text("const int p{0} = thread({0}) * {1};", axis, schedule.patch()[axis]);
  text("const i64 g{0} = tile.at[{0}] + p{0};", axis);
  print_rooms(text, axis, fmt::format("g{}", axis));
}

/// The test of whether a thread needs neither a rule nor a check of its loads on Z and Y.
std::string is_inside(const lower::Pass& pass, const Schedule& schedule) {
  std::vector<std::string> tests;
  for (const int axis : {Z, Y}) {
    const int last = schedule.patch()[axis] - 1;
    tests.push_back(
        fmt::format("room{0}0 >= {1} & room{0}1 >= {2}", axis, pass.rim[axis][0], pass.rim[axis][1] + last));
    for (int slot = 0; slot < count(ArraySlots(pass).read); ++slot) {
      tests.push_back(fmt::format("g{0} - {2} >= a.arrays[{1}].held[{0}][0] & g{0} + {3} < a.arrays[{1}].held[{0}][1]",
                                  axis, slot, pass.reach[axis][0], pass.reach[axis][1] + last));
    }
  }
  return fmt::format("{}", fmt::join(tests, " & "));
}

void print_one_step(Text& text, const lower::Pass& pass, const Schedule& schedule) {
  text.line("const int level = 0;");
  text.line("follow_earlier_launch();");
  text.line("if (p0 >= tile.stored[0][1] || p1 >= tile.stored[1][1] || p2 >= tile.stored[2][1]) return;");
  text("if ({}) {{", is_inside(pass, schedule));
  print_variant(text, pass, schedule, 1U << X);
  text.line("} else {");
  print_variant(text, pass, schedule, lower::all_axes);
  text.line("}");
}

void print_many_steps(Text& text, const lower::Pass& pass, const Schedule& schedule) {
  text.line("const int me = (thread(0) * threads(1) + thread(1)) * threads(2) + thread(2);");
  // The steps in which what the thread holds can still reach a stored cell.
  text.line("int levels = a.launch.depth;");
  for (int axis = 0; axis < 3; ++axis) {
    const auto limit = [&](int side, const std::string& gap) {
      if (pass.reach[axis][side] > 0)
        text("levels = min_i32(levels, a.launch.depth - ({}) / {});", gap, pass.reach[axis][side]);
    };
    limit(0, fmt::format("tile.stored[{0}][0] - p{0} - {1}", axis, schedule.patch()[axis]));
    limit(1, fmt::format("p{0} - tile.stored[{0}][1]", axis));
  }
  text.line("follow_earlier_launch();");
  print_variant(text, pass, schedule, lower::all_axes);
}

}  // namespace

Shelves::Shelves(const lower::Pass& pass, const Schedule& schedule)
    : start(pass.stages.size()), fetched(pass.stages.size()), padding(schedule.depth > 1 ? 8 * schedule.block : 0) {
  const lower::Body body = body_of(pass, lower::all_axes);
  for (const ir::Id id : body.graph.reachable(body.values)) {
    const ir::Node& node = body.graph[id];
    if (node.op != ir::Op::tap) continue;
    for (const Cell reader : patch_of(schedule)) {
      const auto [threads, theirs] = owner(schedule, tapped(node, reader));
      if (threads == Place{}) continue;
      fetched[node.slot].insert(tapped(node, reader));
      if (schedule.depth == 1) continue;
      if (start[node.slot].try_emplace(theirs, set_bytes).second)
        set_bytes += schedule.block * size_of(stored_type(node.type));
    }
  }
}

std::string brick_kernel(const lower::Pass& pass, const Schedule& schedule) {
  Text text;
  print_opening(text, pass, schedule);
  text.line("const Tile tile = given(tiles)[a.launch.backwards ? blocks() - 1 - block() : block()];");
  print_place(text, schedule, Z);
  if (pass.rank < 3) text.line("const int p1 = 0, g1 = 0, room10 = 0, room11 = 0;");
  if (pass.rank == 3) print_place(text, schedule, Y);
  print_place(text, schedule, X);
  (schedule.depth == 1 ? print_one_step : print_many_steps)(text, pass, schedule);
  text.line("}");
  return text.take();
}

}  // namespace inspan::emit
