// All pairs of long rows, stored. Each of 16 x 16 threads keeps a patch of sums: two runs of items by two runs of
// columns, a run being 16 bytes. The next slice of both operands is loaded while the present one is used.
#include <ranges>

#include "emit/map/gpu_printer.hpp"

namespace inspan::emit {

std::optional<std::array<ir::Id, 2>> square_operands(const lower::Pass& pass) {
  const ir::Routine& routine = *pass.routine;
  const int outer = routine.dealt_loop(), inner = outer >= 0 ? routine.tiled_loop(outer) : -1;
  if (inner < 0 || routine.sinks.size() > 1 || routine.sinks[0].kind != ir::Sink::Kind::row ||
      routine.sinks[0].values.size() > 1)
    return {};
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
  if (!routine.is_item(own.args[0]) || other.args[0] != routine.loops[outer].counter || own.args[1] != loop.counter ||
      other.args[1] != loop.counter || own.type != other.type || graph[routine.sinks[0].values[0]].type != own.type)
    return {};
  return std::array{gathers[0], gathers[1]};
}

void GpuMapPrinter::print_square_turn(const std::vector<std::vector<Names>>& sums) {
  const auto operands = square_operands(pass_).value();
  const int outer = routine_.dealt_loop(), inner = routine_.tiled_loop(outer);
  const std::string_view type = type_name(graph_[operands[0]].type);
  text_("{} x[PATCH], y[PATCH];", type);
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

void GpuMapPrinter::print_square() {
  const auto operands = square_operands(pass_).value();
  const int outer = routine_.dealt_loop(), inner = routine_.tiled_loop(outer), run = patch_ / 2;
  const ir::CountedLoop &columns = routine_.loops[outer], &loop = routine_.loops[inner];
  const ir::Sink& sink = routine_.sinks[0];
  const std::string_view type = type_name(graph_[operands[0]].type);
  text_("enum {{ RUN = {}, DEPTH = 2 * RUN, SQUARE = {} }};", run, shape_.square);
  text_(
      "#define slice(side, which, k, i) ((LOCAL {}*)shared)[(((side) * 2 + which) * DEPTH + (k)) * (SQUARE + 4) + (i)]",
      type);
  text_.line("#define place_of(u) ((u) / RUN * 16 * RUN + (u) % RUN)");
  text_.line("#define is_valid(u) (top + down_by + place_of(u) < end_item)");
  text_.line("#define item_at(u) min_i64(top + down_by + place_of(u), end_item - 1)");
  text_("const wide columns = {}, turns = {};", setting(lower::MapUniforms::columns), scalar(loop.end));
  text_.line(
      "const int squares = (columns + SQUARE - 1) / SQUARE, down_by = THREAD_X / 16 * RUN, along_by = THREAD_X % 16 * "
      "RUN;");
  text_.line(
      "const wide top = first_item + (wide)(block() / squares) * SQUARE, left = (wide)(block() % squares) * SQUARE;");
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
  std::vector<std::vector<Names>> sums;
  const auto each_copy = [&](const std::function<void(int)>& print) {
    for (int copy = 0; copy < tile_; ++copy) in_copy(outer, inner, copy, [&] { print(copy); });
  };
  each_copy([&](int copy) {
    bind(columns.counter, {fmt::format("min_i64(left + along_by + place_of({}), columns - 1)", copy)});
    prepare(loop.captures);
    sums.push_back(declare(loop));
  });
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

}  // namespace inspan::emit
