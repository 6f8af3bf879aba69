// All pairs of long rows. Each of 16 x 16 threads keeps a patch of sums: two runs of items by two runs of columns, a
// run being 16 bytes. The next slice of both operands is loaded while the present one is used. The sums are stored, or
// else pass through shared memory to a thread for each item, which takes them in order.
#include <ranges>

#include "emit/map/gpu_printer.hpp"

namespace inspan::emit {
namespace {

/// Whether a turn needs nothing of the item or the outer turn but the two operands.
bool needs_only_operands(const ir::Routine& routine, const Square& square) {
  const ir::CountedLoop& loop = routine.loops[square.inner];
  const auto is_shared = [&](ir::Id id) { return !routine.facts[id].varies && !routine.is_inside(id, square.outer); };
  const auto will_do = [&](ir::Id id) { return routine.is_inside(id, square.inner) || is_shared(id); };
  for (ir::Id id = 0; id < routine.graph.size(); ++id) {
    const ir::Node& node = routine.graph[id];
    if (routine.is_inside(id, square.inner) && node.op != ir::Op::gather &&
        !std::ranges::all_of(node.operands(), will_do))
      return false;
  }
  return is_shared(loop.initial[0]) && will_do(loop.next[0]);
}

std::optional<Square> square_in(const lower::Pass& pass, int outer) {
  const ir::Routine& routine = *pass.routine;
  const int inner = routine.tiled_loop(outer);
  if (inner < 0) return {};
  const ir::CountedLoop& loop = routine.loops[inner];
  const ir::Graph& graph = routine.graph;
  auto gathers =
      std::views::iota(0, graph.size()) |
      std::views::filter([&](ir::Id id) { return graph[id].op == ir::Op::gather && routine.is_inside(id, inner); }) |
      std::ranges::to<std::vector>();
  if (gathers.size() != 2 || loop.carried.size() > 1 || pass.map.turns[inner] >= 0 ||
      graph[loop.begin] != ir::Node{.type = Type::int64} || !routine.facts[loop.end].on_host)
    return {};
  if (!routine.is_item(graph[gathers[0]].args[0])) std::swap(gathers[0], gathers[1]);
  const ir::Node &own = graph[gathers[0]], &other = graph[gathers[1]];
  const bool stored = outer == routine.dealt_loop();
  const ir::Id row =
      !stored && graph[other.args[0]].op == ir::Op::checked ? graph[other.args[0]].args[0] : other.args[0];
  if (!routine.is_item(own.args[0]) || row != routine.loops[outer].counter || own.args[1] != loop.counter ||
      other.args[1] != loop.counter || own.type != other.type)
    return {};
  const ir::Sink& sink = routine.sinks[0];
  const Square square{outer, inner, {gathers[0], gathers[1]}, stored};
  if (stored) {
    const bool alone = routine.sinks.size() == 1 && sink.kind == ir::Sink::Kind::row && sink.values.size() == 1;
    return alone && graph[sink.values[0]].type == own.type ? std::optional(square) : std::nullopt;
  }
  // All of a block's threads must come to the loop together, and a few turns would leave most of a square empty.
  const ir::CountedLoop& around = routine.loops[outer];
  const bool together = around.kind == ir::CountedLoop::Kind::ordered && routine.scan() == nullptr &&
                        (around.parent < 0 || around.parent == routine.dealt_loop());
  return together && pass.map.turns[outer] < 0 && graph[loop.carried[0]].type == own.type &&
                 needs_only_operands(routine, square)
             ? std::optional(square)
             : std::nullopt;
}

}  // namespace

std::optional<Square> Square::of(const lower::Pass& pass) {
  for (int outer = 0; outer < count(pass.routine->loops); ++outer) {
    if (const auto square = square_in(pass, outer)) return square;
  }
  return {};
}

void GpuMapPrinter::print_square_turn(const std::vector<std::vector<Names>>& sums) {
  const auto [outer, inner, operands, stored] = shape_.square.value();
  const std::string_view type = type_name(graph_[operands[0]].type);
  text_("{} x[2 * RUN], y[2 * RUN];", type);
  for (int half = 0; half < 2; ++half) {
    text_("take_pack({0}, {1}, x + {2} * RUN, (LOCAL char*)&slice(side, 0, k, {2} * 16 * RUN + down_by));", type,
          patch_ / 2, half);
    text_("take_pack({0}, {1}, y + {2} * RUN, (LOCAL char*)&slice(side, 1, k, {2} * 16 * RUN + along_by));", type,
          patch_ / 2, half);
  }
  within_frame([&] {
    bind(routine_.loops[inner].counter, {"(from + k)"});
    bind(operands[0], several(graph_[operands[0]].type, [](int u) { return fmt::format("x[{}]", u); }));
    for (int copy = 0; copy < tile_; ++copy) {
      in_copy(outer, inner, copy, [&] {
        bind(operands[1], {fmt::format("y[{}]", copy)});
        advance(routine_.loops[inner], sums[copy]);
      });
    }
  });
}

void GpuMapPrinter::define_square() {
  const Type type = graph_[shape_.square.value().operands[0]].type;
  text_("enum {{ RUN = {}, DEPTH = 2 * RUN, SQUARE = {} }};", 16 / size_of(type), shape_.side());
  text_("#define passed(k, i) ((LOCAL {}*)shared)[(k) * (SQUARE + 4) + (i)]", type_name(type));
  text_.line("#define slice(side, which, k, i) passed(((side) * 2 + which) * DEPTH + (k), i)");
  text_.line("#define place_of(u) ((u) / RUN * 16 * RUN + (u) % RUN)");
  text_.line("const int down_by = THREAD_X / 16 * RUN, along_by = THREAD_X % 16 * RUN;");
}

void GpuMapPrinter::print_square_sums(const std::vector<std::vector<Names>>& sums) {
  const auto [outer, inner, operands, stored] = shape_.square.value();
  const std::string_view type = type_name(graph_[operands[0]].type);
  const int run = patch_ / 2;
  text_("const wide turns = {};", scalar(routine_.loops[inner].end));
  // Where a square has 64 rows, half of the threads load the same as the others.
  text_.line("const int row = THREAD_X / 2 % SQUARE, part = THREAD_X % 2 * RUN;");
  text_("GLOBAL const char* const own_row = {};",
        address(graph_[operands[0]].slot, "min_i64(top + row, end_item - 1)", "part"));
  text_("GLOBAL const char* const other_row = {};",
        address(graph_[operands[1]].slot, "min_i64(left + row, columns - 1)", "part"));
  text_("{} ahead[2][RUN] = {{0}};", type);
  text_(
      "#define fetch(k) if ((k) + part < turns) {{ read_pack({0}, {1}, ahead[0], own_row + (k) * {2}); read_pack({0}, "
      "{1}, ahead[1], other_row + (k) * {2}); }}",
      type, run, 16 / run);
  text_.line(
      "#define shelve(side) if (THREAD_X < 2 * SQUARE) unroll(8) for (int i = 0; i < 2 * RUN; ++i) slice(side, i / "
      "RUN, part + i % RUN, row) = ahead[i / RUN][i % RUN]");
  text_.verbatim("fetch(0)\nshelve(0);\nsync_block();\nint side = 0;\nwide from = 0;\n");
  text_.line("for (; from + DEPTH <= turns; from += DEPTH, side ^= 1) {");
  text_.line("fetch(from + DEPTH)");
  text_.line("unroll(8) for (int k = 0; k < DEPTH; ++k) {");
  print_square_turn(sums);
  text_.line("}");
  text_.line("shelve(side ^ 1);");
  text_.line("sync_block();");
  text_.line("}");
  text_.line("unroll(1) for (int k = 0; from + k < turns; ++k) {");
  print_square_turn(sums);
  text_.line("}");
}

void GpuMapPrinter::print_stored_square() {
  const auto [outer, inner, operands, stored] = shape_.square.value();
  const int run = patch_ / 2;
  const ir::CountedLoop &columns = routine_.loops[outer], &loop = routine_.loops[inner];
  const ir::Sink& sink = routine_.sinks[0];
  const std::string_view type = type_name(graph_[operands[0]].type);
  define_square();
  text_.line("#define is_valid(u) (top + down_by + place_of(u) < end_item)");
  text_.line("#define item_at(u) min_i64(top + down_by + place_of(u), end_item - 1)");
  text_("const wide columns = {};", setting(lower::MapUniforms::columns));
  text_.line("const int squares = (columns + SQUARE - 1) / SQUARE;");
  text_.line(
      "const wide top = first_item + (wide)(block() / squares) * SQUARE, left = (wide)(block() % squares) * SQUARE;");
  std::vector<std::vector<Names>> sums;
  const auto each_copy = [&](const std::function<void(int)>& print) {
    for (int copy = 0; copy < tile_; ++copy) in_copy(outer, inner, copy, [&] { print(copy); });
  };
  each_copy([&](int copy) {
    bind(columns.counter, {fmt::format("min_i64(left + along_by + place_of({}), columns - 1)", copy)});
    prepare(loop.captures);
    sums.push_back(declare(loop));
  });
  print_square_sums(sums);
  std::vector<Names> values(patch_);
  each_copy([&](int copy) {
    bind(loop.outcomes[0], sums[copy][0]);
    const Names column = spread(sink.values[0]);
    for (int u = 0; u < patch_; ++u) values[u].push_back(fmt::format("canonical_{}({})", type, column[u]));
    if (copy % run < run - 1) return;
    // Rows are padded to whole packs.
    const std::string first = fmt::format("left + along_by + place_of({})", copy - run + 1);
    for (int u = 0; u < patch_; ++u) {
      text_("write_if({}, {}, is_valid({}) && {} < columns, {}, ({}));", type, run, u, first,
            address(sink.slot, fmt::format("top + down_by + place_of({})", u), first),
            fmt::join(std::exchange(values[u], {}), ", "));
    }
  });
}

void GpuMapPrinter::print_folded_squares() {
  define_square();
  text_.line("#define is_valid(u) (THREAD_X < SQUARE && own < end_item)");
  text_.line("#define item_at(u) min_i64(own, end_item - 1)");
  text_.line("const u64 squares = (end_item - first_item + SQUARE - 1) / SQUARE;");
  text_("for (u64 g = block(); g < squares * {}; g += blocks()) {{",
        routine_.dealt_loop() >= 0 ? setting(lower::MapUniforms::columns) : "1");
  text_.line("const wide first_column = g / squares, end_column = first_column + 1;");
  text_.line("const wide top = first_item + g % squares * SQUARE, own = top + THREAD_X;");
  hold_own_rows();
  // A keyed sink would start the loop only in the threads that have a key.
  const ir::CountedLoop& folded = routine_.loops[shape_.square.value().outer];
  if (folded.parent < 0) compute(folded.outcomes[0]);
  print_sinks();
  text_.line("}");
}

void GpuMapPrinter::print_tiles(int loop, int inner, const std::string& begin, const std::string& end,
                                const Action& turn) {
  if (!shape_.square || loop != shape_.square->outer) return MapPrinter::print_tiles(loop, inner, begin, end, turn);
  const ir::CountedLoop& inside = routine_.loops[inner];
  const Type type = graph_[inside.carried[0]].type;
  const int side = tile_, run = side / 2;
  text_("for (wide left = {}, columns = {}; left < columns; left += SQUARE) {{", begin, end);
  if (const ir::Node& row = graph_[graph_[shape_.square->operands[1]].args[0]]; row.op == ir::Op::checked)
    text_("if (left < 0 || columns > {}) {{ fault = {}; break; }}", scalar(row.args[1]), row.slot + 1);
  std::vector<std::vector<Names>> sums;
  patch_ = side;
  within_frame([&] {
    while (count(sums) < side) sums.push_back(declare(inside));
    print_square_sums(sums);
  });
  patch_ = 1;
  text_.line("unroll(1) for (int quarter = 0; quarter < 4; ++quarter) {");
  text_.line("sync_block();");
  for (int copy = 0; copy < side; ++copy) {
    text_("if (quarter == {} + THREAD_X % 16 / 8) {{", copy / run * 2);
    for (int u = 0; u < side; ++u)
      text_("passed(THREAD_X % 8 * RUN + {}, down_by + place_of({})) = {};", copy % run, u, sums[copy][0][u]);
    text_.line("}");
  }
  text_.line("sync_block();");
  text_.line("const wide first = left + quarter * (8 * RUN);");
  text_.line("const int some = is_valid(0) ? min_i64(columns - first, (wide)(8 * RUN)) : 0;");
  text_.line("unroll(2) for (int place = 0; place < some; ++place) {");
  within_frame([&] {
    bind(routine_.loops[loop].counter, {text_.let(Type::int64, "first + place")});
    bind(inside.outcomes[0], {text_.let(type, "passed(place, THREAD_X)")});
    turn();
  });
  text_.line("}");
  text_.line("}");
  text_.line("sync_block();");
  text_.line("}");
}

}  // namespace inspan::emit
