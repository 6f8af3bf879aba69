#include <ranges>

#include "emit/map/gpu_printer.hpp"

namespace inspan::emit {
namespace {

using lower::MapUniforms;

constexpr std::string_view gpu_interface = R"(#define PRAGMA(text) _Pragma(#text)
#define unroll(turns) PRAGMA(unroll turns)
#define each_lane _Pragma("unroll") for (int at = 0; at < PATCH; ++at) if (is_valid(at))
#define own_item item_at(at)
#define lane_of(T, array) array[at]
#define any_lane(m) (m)
#define checked(i, n, code) ((u64)(i) < (u64)(n) ? (i) : (fault = fault ? fault : (code), (wide)0))
)";

/// The columns of each Row that a thread keeps in registers.
std::map<int, int> held_columns(const lower::Pass& pass) {
  std::map<int, int> held;
  for (ir::Id id = 0; id < pass.graph.size(); ++id) {
    const ir::Node& node = pass.graph[id];
    if (node.op != ir::Op::gather || pass.scales[node.slot] != Scale::row ||
        pass.graph[node.args[1]].op != ir::Op::counter)
      continue;
    if (const int turns = pass.map.turns[pass.graph[node.args[1]].slot]; turns > 0)
      held[node.slot] = std::max(held[node.slot], static_cast<int>(round_up(turns, 4)));
  }
  return held;
}

}  // namespace

GpuMapShape::GpuMapShape(const lower::Pass& pass, const lower::Schedule& schedule) {
  const ir::Routine& routine = *pass.routine;
  int words = 0;
  bool tiled = false, ragged = false;
  for (const auto [l, loop] : std::views::enumerate(routine.loops)) {
    tiled = tiled || routine.tiled_loop(static_cast<int>(l)) >= 0;
    ragged = ragged || (loop.kind == ir::CountedLoop::Kind::ordered && routine.facts[loop.counter].varies);
    for (const ir::Id id : loop.kind == ir::CountedLoop::Kind::ordered ? loop.carried : std::vector<ir::Id>())
      words += size_of(routine.graph[id].type) / 4;
  }
  const std::map<int, int> held = held_columns(pass);
  for (const auto& [field, columns] : held) words += columns * size_of(pass.channels[field].type) / 4;
  if (schedule.threads() == 256) square = Square::of(pass);
  if (square) {
    tile = 32 / size_of(routine.graph[square->operands[0]].type);
    patch = square->stored ? tile : 1, resident = words > 24 ? 1 : 2;
    shared_bytes = 4 * square_depth_bytes * (side() + 4);
    return;
  }
  constexpr int spare_registers = 168, few_nodes = 100;
  tile = !tiled ? 1 : held.empty() ? 16 : 4;
  patch = routine.loops.empty() ? (routine.graph.size() < few_nodes / 10 ? 16
                                   : routine.graph.size() < few_nodes    ? 8
                                                                         : 2)
          : ragged || !tiled    ? 1
          : held.empty()        ? 2
                                : 4;
  while (patch > 1 && patch * (words + tile) > spare_registers) patch /= 2;
  if (const ir::Sink* scan = routine.scan()) {
    using ir::ScanTree;
    const Type type = routine.graph[scan->values[0]].type;
    patch = std::min(patch, 4);
    // Its phases do not overlap, so other blocks must keep the memory busy.
    if (routine.loops.empty() && routine.graph.size() < few_nodes / 4) resident = 6;
    shared_bytes =
        (ScanTree::runs * (ScanTree::run(type) + 2) + 2 * ScanTree::group) * size_of(type) + 8 * ScanTree::runs + 16;
  }
}

GpuMapShape::Grid GpuMapShape::grid(const lower::Pass& pass, int threads, std::int64_t items, std::int64_t columns,
                                    int units, int blocks_in_a_unit) const {
  if (square && square->stored) return {ceil_div(items, side()) * ceil_div(columns, side()), columns};
  if (square)
    return {
        std::min<std::int64_t>(ceil_div(items, side()) * (pass.routine->dealt_loop() >= 0 ? columns : 1), units << 16),
        1};
  if (const ir::Sink* scan = pass.routine->scan())
    return {ceil_div(items, ir::ScanTree::tile(pass.graph[scan->values[0]].type)), 1};
  const std::int64_t across = ceil_div(items, std::int64_t{32} * patch) * 32,
                     enough = std::int64_t{8} * units * threads;
  // Each chunk repeats what its columns share.
  std::int64_t chunk = std::max<std::int64_t>(columns / std::max<std::int64_t>(enough / across, 1), 1);
  if (chunk > tile) chunk = round_up(chunk, tile);
  // Each block ends with atomics for its reductions.
  const std::int64_t most = std::int64_t{units} * (threads == 1            ? 8
                                                   : pass.reductions() > 0 ? std::max(blocks_in_a_unit, 4)
                                                                           : 1 << 16);
  return {std::clamp<std::int64_t>(ceil_div(across * ceil_div(columns, chunk), threads), 1, most), chunk};
}

GpuMapPrinter::GpuMapPrinter(const lower::Pass& pass, const lower::Schedule& schedule)
    : MapPrinter(pass, false, 1, 1), schedule_(schedule), shape_(pass, schedule) {
  patch_ = shape_.patch, tile_ = shape_.tile;
}

std::string GpuMapPrinter::kernel() {
  text_.verbatim(fmt::format("{}#define PATCH {}\n#define BLOCK {}\n", gpu_interface, patch_, schedule_.threads()));
  lower::Schedule bounds = schedule_;
  bounds.resident = shape_.resident;
  print_opening(text_, pass_, bounds);
  text_("const wide first_item = {}, end_item = {};", setting(MapUniforms::first), setting(MapUniforms::end));
  text_("GLOBAL u64* const counts = (GLOBAL u64*)given(accumulators) + {} * total_words;", pass_.reductions());
  text_("GLOBAL u64* const bins = counts + 4 + block() % (int){} * {};", setting(MapUniforms::tables),
        setting(MapUniforms::table_words));
  text_.line("int fault = 0;");
  const auto each_total = [&](std::string_view action) {
    for (int c = count(pass_.scales); c < count(pass_.channels); ++c) text_.line(total(action, c, pass_.channels[c]));
  };
  each_total("start");
  if (shape_.square) shape_.square->stored ? print_stored_square() : print_folded_squares();
  if (!shape_.square) routine_.scan() != nullptr ? print_scan(*routine_.scan()) : print_apart();
  each_total("finish");
  text_.line("if (fault) max_at((GLOBAL u32*)counts, (u32)fault);");
  text_.line("}");
  return text_.take();
}

void GpuMapPrinter::print_patch(std::string_view first, std::string_view thread) {
  text_.line("#define is_valid(u) (own + 32 * (u) < end_item)");
  text_.line("#define item_at(u) ((u) == 0 || is_valid(u) ? own + 32 * (u) : own)");
  text_("const wide own = {0} + {1} / 32 * (32 * PATCH) + {1} % 32;", first, thread);
  text_.line("if (own >= end_item) continue;");
  hold_own_rows();
  print_sinks();
}

void GpuMapPrinter::print_apart() {
  const bool dealt = routine_.dealt_loop() >= 0;
  text_.line("const u64 threads_across = (end_item - first_item + 32 * PATCH - 1) / (32 * PATCH) * 32;");
  if (dealt) text_("const wide columns = {}, chunk = {};", setting(MapUniforms::columns), setting(MapUniforms::chunk));
  text_("for (u64 g = (u64)block() * BLOCK + THREAD_X; g < threads_across{}; g += (u64)blocks() * BLOCK) {{",
        dealt ? " * ((columns + chunk - 1) / chunk)" : "");
  if (dealt)
    text_.line(
        "const wide first_column = g / threads_across * chunk, end_column = min_i64(first_column + chunk, columns);");
  print_patch("first_item", dealt ? "g % threads_across" : "g");
  text_.line("}");
}

void GpuMapPrinter::hold_own_rows() {
  for (const auto& [field, columns] : held_columns(pass_)) {
    const Type type = pass_.channels[field].type;
    const int pack = 16 / size_of(type);
    text_("{} held{}[PATCH][{}];", type_name(type), field, columns);
    for (int i = 0; i < patch_ * columns; i += pack) {
      text_("read_pack({}, {}, held{}[{}] + {}, {});", type_name(type), pack, field, i / columns, i % columns,
            address(field, fmt::format("item_at({})", i / columns), std::to_string(i % columns)));
    }
  }
}

MapPrinter::Names GpuMapPrinter::items(Type type) {
  return several(type, [&](int u) { return fmt::format("({})item_at({})", type_name(type), u); });
}

std::string GpuMapPrinter::read(Id gather, const std::string& row, const std::string& column) {
  const ir::Node& node = graph_[gather];
  if (node.args[1] != quad_.counter || routine_.is_inside(node.args[0], graph_[quad_.counter].slot))
    return fmt::format("read_cell({}, {})", type_name(node.type), address(node.slot, row, column));
  const int cells = 16 / size_of(node.type);
  const std::string place = address(node.slot, row, fmt::format("{} + {}", quad_.first, quad_.turn / cells * cells));
  std::string& pack = quad_.packs[place];
  if (pack.empty())
    text_("{0} {1}[{2}]; read_pack({0}, {2}, {1}, {3});", type_name(node.type), pack = fresh("pack"), cells, place);
  return fmt::format("{}[{}]", pack, quad_.turn % cells);
}

std::string GpuMapPrinter::read_shared(Id gather) {
  const std::string row = scalar(graph_[gather].args[0]);
  return read(gather, row, scalar(graph_[gather].args[1]));
}

MapPrinter::Names GpuMapPrinter::load(Id id) {
  const ir::Node& node = graph_[id];
  // It may be stored to later, so it does not go through the cache for constant data.
  if (node.op == ir::Op::load) {
    return several(node.type, [&](int u) {
      return fmt::format("*(GLOBAL const {}*)({})", type_name(node.type),
                         address(node.slot, fmt::format("item_at({})", u)));
    });
  }
  const auto each = [&](Id index) { return varies(index) ? compute(index) : Names(patch_, scalar(index)); };
  const Names rows = each(node.args[0]), columns = each(node.args[1]);
  const ir::Node& column = graph_[node.args[1]];
  const bool held =
      pass_.scales[node.slot] == Scale::row && column.op == ir::Op::counter && pass_.map.turns[column.slot] > 0;
  return several(node.type, [&](int u) {
    return held ? fmt::format("held{}[{}][{}]", node.slot, u, columns[u]) : read(id, rows[u], columns[u]);
  });
}

void GpuMapPrinter::print_turns(int loop, const std::string& begin, const std::string& end, const Action& turn) {
  const ir::CountedLoop& own = routine_.loops[loop];
  const int known = pass_.map.turns[loop];
  const bool innermost = own.kind == ir::CountedLoop::Kind::ordered &&
                         !std::ranges::contains(routine_.loops, loop, &ir::CountedLoop::parent);
  const bool along_rows = std::ranges::any_of(std::views::iota(0, graph_.size()), [&](Id id) {
    return graph_[id].op == ir::Op::gather && graph_[id].args[1] == own.counter;
  });
  if (!innermost || !along_rows || graph_[own.begin] != ir::Node{.type = Type::int64}) {
    if (innermost && known < 0) text_("unroll({})", tile_ > 1 ? 2 : 8);
    return MapPrinter::print_turns(loop, begin, end, turn);
  }
  const std::string first = fresh("k"), last = known >= 0 ? std::to_string(known) : end;
  const auto take = [&](int place) {
    within_frame([&] { bind(own.counter, {fmt::format("({} + {})", first, place)}), turn(); });
  };
  text_("unroll({})", known >= 0 ? known / 4 + 1 : tile_ > 1 ? 1 : 4);
  text_("for (wide {0} = 0; {0} + 4 <= {1}; {0} += 4) {{", first, last);
  for (quad_ = {own.counter, first}; quad_.turn < 4; ++quad_.turn) take(quad_.turn);
  quad_ = {};
  text_.line("}");
  text_("unroll({})", known >= 0 ? 4 : 1);
  text_("for (wide {0} = {1} / 4 * 4; {0} < {1}; ++{0}) {{", first, last);
  take(0);
  text_.line("}");
}

void GpuMapPrinter::print_sink(const ir::Sink& sink) {
  const std::string_view type = type_name(graph_[sink.values[0]].type);
  const std::string column = sink.loop < 0 ? "0" : scalar(routine_.loops[sink.loop].counter);
  for (const auto [place, id] : std::views::enumerate(sink.values)) {
    const Names values = spread(id);
    if (sink.kind == ir::Sink::Kind::reduction && sink.how == Reduction::Kind::sum &&
        graph_[id].type == Type::float32 && patch_ >= 4) {
      const Names some =
          several(Type::float32, [&](int u) { return fmt::format("is_valid({}) ? {} : 0", u, values[u]); });
      return text_("{{ const f32 some[PATCH] = {{{}}}; add_floats_to_sum(total{}, {}, some); }}", fmt::join(some, ", "),
                   count(pass_.scales) + sink.slot, sink.slot);
    }
    for (const auto [u, value] : std::views::enumerate(values)) {
      const std::string item = fmt::format("own + {}", 32 * u);
      const int channel = count(pass_.scales) + sink.slot;
      text_("if (is_valid({})) {}", u,
            sink.kind == ir::Sink::Kind::reduction ? total("add_to", channel, pass_.channels[channel], value)
            : sink.kind == ir::Sink::Kind::scan
                ? fmt::format("cells[padded((int)({} - tile_first))] = {};", item, value)
                : fmt::format("*(GLOBAL {0}*)({1}) = canonical_{0}({2});", type,
                              address(sink.slot, item, fmt::format("{} * {} + {}", column, sink.values.size(), place)),
                              value));
    }
  }
}

std::string gpu_map_kernel(const lower::Pass& pass, const lower::Schedule& schedule) {
  return GpuMapPrinter(pass, schedule).kernel();
}

}  // namespace inspan::emit
