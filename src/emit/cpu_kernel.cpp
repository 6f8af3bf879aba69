#include "emit/cpu_kernel.hpp"

#include <numeric>

#include "emit/printer.hpp"

namespace inspan::emit {
namespace {

using lower::Channel;

constexpr int cache_line = 64;

/// Of a stage's cell in a delay line.
int cell_bytes(const lower::Pass& pass, int stage) {
  const Type type = pass.stages[stage].type;
  return type == Type::boolean ? pass.widest : size_of(type);
}

/// The slots of four-byte cells that come before a stage's.
int slots_before(const lower::Pass& pass, const lower::Pipeline& pipeline, int stage) {
  int slots = 0;
  for (int earlier = 0; earlier < stage; ++earlier)
    slots += pipeline.lines[earlier].slots() * cell_bytes(pass, earlier) / 4;
  return slots;
}

struct Kernel {
  const lower::Pass& pass;
  const lower::Pipeline& pipeline;
  const lower::Schedule& schedule;
  Isa isa;
  int lanes;

  int block_cells() const { return schedule.cells * lanes; }
  int block_bytes(Type type) const { return block_cells() * size_of(type); }
  int slots(int stage) const { return pipeline.lines[stage].slots(); }
};

/// One level for one block: reads the delay lines, computes, and puts the new rows in the lines.
class LevelPrinter : Printer {
 public:
  LevelPrinter(Text& text, const lower::Body& body, const Kernel& kernel)
      : Printer(text, body, kernel.lanes),
        kernel_(kernel),
        lanes_(kernel.lanes),
        nodes_(products_.reachable(body.values)) {}

  /// The tests of X that are the same at every level.
  void print_masks() {
    std::vector<Cell> block;
    for (int i = 0; i < kernel_.schedule.cells; ++i) block.push_back({0, i});
    for (const ir::Id id : nodes_) {
      if (kernel_.pass.rank > 1 && body_.graph[id].op == ir::Op::edge && body_.graph[id].slot / 2 == X)
        compute(id, block);
    }
  }

  void print() {
    const int stages = count(body_.values);
    for (int first = 0; first < kernel_.schedule.cells; first += kernel_.schedule.unroll) {
      std::vector<Cell> group;
      for (int i = first; i < std::min(first + kernel_.schedule.unroll, kernel_.schedule.cells); ++i)
        group.push_back({0, i});
      for (int stage = 0; stage < stages; ++stage) {
        compute(body_.values[stage], group);
        if (kernel_.slots(stage) > 0) push(stage, group);
      }
    }
    for (int c = 0; c < count(kernel_.pass.channels); ++c) {
      const int exit = kernel_.pass.channels[c].exit;
      for (int i = 0; exit >= 0 && i < kernel_.schedule.cells; ++i)
        text_("{} = {};", carried(c, {0, i}), value(exit, {0, i}));
    }
  }

 private:
  Type type(int stage) const { return kernel_.pass.stages[stage].type; }
  int size(int stage) const { return cell_bytes(kernel_.pass, stage); }

  ProductStyle product_style() const override {
    return {.sums = kernel_.isa == Isa::avx2 ? 12 : 24, .forgets = true, .unroll = "#pragma GCC unroll 4"};
  }

  /// Puts a new row in its line at once, which frees its registers. What it replaces is read first.
  void push(int stage, std::span<const Cell> group) {
    for (const ir::Id id : nodes_) {
      const ir::Node& node = body_.graph[id];
      if (node.op == ir::Op::tap && node.slot == stage && node.offset[Z] == kernel_.slots(stage) && node.offset[Y] == 0)
        compute(id, group);
    }
    for (const Cell cell : group)
      text_("*({}*)({}) = {};", type_name(type(stage)), address(stage, 0, 0, cell.column * lanes_), value(stage, cell));
  }

  std::string address(int stage, int age, int dy, int column) {
    const std::int64_t block = floor_div(column, kernel_.block_cells());
    const std::string place = fmt::format("at * {0} + (slot{1}_{2} + ({3} * row_cells + {4} * block_cells) * {0})",
                                          size(stage), stage, age % kernel_.slots(stage), dy, block);
    const auto [pointer, is_new] = pointers_.try_emplace(place, count(pointers_));
    if (is_new) text_("char* const p{} = opaque_pointer({});", pointer->second, place);
    return fmt::format("p{} + {}", pointer->second, floor_mod(column, kernel_.block_cells()) * size(stage));
  }

  std::string vector(int stage, int age, int dy, int i) {
    if (age == 0 && dy == 0 && i >= 0) return value(stage, {0, i});
    return once(fmt::format("{} {} {} {}", stage, age, dy, i), type(stage), [&] {
      return fmt::format("*(const {}*)({})", type_name(type(stage)), address(stage, age, dy, i * lanes_));
    });
  }

  std::string tap(const ir::Node& node, Cell cell) override {
    const int stage = node.slot;
    const int age = node.offset[Z];
    const int dy = node.offset[Y];
    const int column = cell.column * lanes_ + node.offset[X];
    const int i = static_cast<int>(floor_div(column, lanes_));
    if (column == i * lanes_) return vector(stage, age, dy, i);
    return once(fmt::format("{} {} {} at {}", stage, age, dy, column), node.type, [&] {
      // AVX2 has no shuffle across two whole vectors.
      const bool in_one_block = floor_mod(i + 1, kernel_.schedule.cells) != 0;
      if (kernel_.isa == Isa::avx2 && node.type != Type::boolean && (age > 0 || dy != 0) && in_one_block) {
        return fmt::format("*(const {}_unaligned*)({})", type_name(node.type), address(stage, age, dy, column));
      }
      std::vector<int> picks(lanes_);
      std::iota(picks.begin(), picks.end(), column - i * lanes_);
      const std::string low = vector(stage, age, dy, i);
      const std::string high = vector(stage, age, dy, i + 1);
      if (kernel_.isa == Isa::avx512 && size(stage) == kernel_.pass.widest) {
        return fmt::format("({})window({}, {}, {})", type_name(node.type), low, high, picks[0]);
      }
      return fmt::format("__builtin_shufflevector({}, {}, {})", low, high, fmt::join(picks, ", "));
    });
  }

  std::string carried(int channel, Cell cell) override { return fmt::format("c{}_{}", channel, cell.column); }

  std::string position(int axis, int lag) override {
    const std::string ticks = fmt::format("(level * {}ll + {})", kernel_.pipeline.latency, lag);
    if (axis == X) return kernel_.pass.rank == 1 ? fmt::format("(x - {} * s->x_step)", ticks) : "x";
    return axis == Z && kernel_.pass.rank > 1 ? fmt::format("(s->at[0] - {})", ticks) : fmt::format("s->at[{}]", axis);
  }

  std::string room(int axis, int side, int lag) override {
    const std::string cells =
        side == 0 ? position(axis, lag) : fmt::format("s->extent[{}] - 1 - {}", axis, position(axis, lag));
    return axis == X ? fmt::format("nearby({})", cells) : cells;
  }

  /// No window starts further out than the margin.
  bool never_holds(const ir::Node& edge, Cell cell) const override {
    return edge.slot == 2 * X && !kernel_.pass.periodic[X] &&
           cell.column * lanes_ - kernel_.pass.margin[X][0] >= edge.offset[0];
  }

  const Kernel& kernel_;
  int lanes_;
  std::vector<ir::Id> nodes_;
  std::map<std::string, int> pointers_;
};

void print_hook(Text& text, const Kernel& kernel) {
  const auto each_stored = [&](std::string_view statement) {
    for (int c = 0; c < count(kernel.pass.channels); ++c) {
      const Channel& channel = kernel.pass.channels[c];
      for (int i = 0; channel.stored && i < kernel.schedule.cells; ++i) {
        text.line(fmt::format(fmt::runtime(statement), fmt::format("c{}_{}", c, i), fmt::format("result{}[{}]", c, i)));
      }
    }
  };
  text.line("if (s->hook) {");
  each_stored("{1} = {0};");
  text.line("s->hook(s->context, level, block);");
  each_stored("{0} = {1};");
  text.line("}");
}

void print_levels(Text& text, const Kernel& kernel, lower::Axes edges) {
  const lower::Body body = lower::make_body(kernel.pass, kernel.pipeline, edges);
  LevelPrinter level(text, body, kernel);
  level.print_masks();
  text("for (int level = first_level; level < end_level; ++level, at += {}) {{", kernel.block_cells());
  text("const Uniform* uniforms = all_uniforms + level * {};", kernel.pass.uniforms.size());
  level.print();
  if (edges == lower::all_axes && kernel.pass.points) print_hook(text, kernel);
  text.line("}");
}

void print_entry(Text& text, const Kernel& kernel, int c) {
  const Channel& channel = kernel.pass.channels[c];
  const std::string_view type = type_name(channel.type);
  const int bytes = kernel.block_bytes(channel.type);
  if (channel.entry >= 0) {
    text("const char* from{0} = enter(&port[{0}], block, {1}, {2});", c, bytes,
         kernel.pass.periodic[X] && kernel.pass.rank > 1 ? fmt::format("x * {}", size_of(channel.type)) : "never");
  }
  for (int i = 0; i < kernel.schedule.cells; ++i) {
    text("{} c{}_{} = {};", type, c, i,
         channel.entry >= 0 ? fmt::format("((const {}_unaligned*)from{})[{}]", type, c, i) : "{}");
  }
  if (channel.leaves()) text("{0}* result{1} = ({0}*)(port[{1}].result + block * {2});", type, c, bytes);
}

void print_exit(Text& text, const Kernel& kernel, int c) {
  const Channel& channel = kernel.pass.channels[c];
  const int cells = kernel.schedule.cells;
  if (channel.stored && is_float(channel.type)) {
    text.line("if (s->last) {");
    for (int i = 0; i < cells; ++i) text("c{0}_{1} = canonical_{2}(c{0}_{1});", c, i, type_name(channel.type));
    text.line("}");
  }
  for (int i = 0; channel.leaves() && i < cells; ++i) text("result{0}[{1}] = c{0}_{1};", c, i);
  if (channel.stored) text("flush(&port[{}], block, {}, s->stream);", c, kernel.block_bytes(channel.type));
}

void print_slots(Text& text, const Kernel& kernel) {
  for (int stage = 0; stage < count(kernel.pass.stages); ++stage) {
    const int slots = kernel.slots(stage);
    for (int age = 0; age < slots; ++age) {
      text("char* const slot{}_{} = s->lines + ({} + (s->tick + {}) % {} * {}) * s->slot_bytes;", stage, age,
           slots_before(kernel.pass, kernel.pipeline, stage), slots - age, slots, cell_bytes(kernel.pass, stage) / 4);
    }
  }
}

void print_block(Text& text, const Kernel& kernel) {
  const lower::Pass& pass = kernel.pass;
  text("const long long x = s->at[2] + block * {};", kernel.block_cells());
  text.line("long long at = row_start + block * block_cells;");
  for (int c = 0; c < count(pass.channels); ++c) print_entry(text, kernel, c);
  // Beside a product the edges cost next to nothing, and one body compiles in a third of the time.
  const bool one_body = pass.looped > 0;
  if (!one_body && (pass.points || pass.has_rim(Z) || pass.has_rim(Y) || (pass.rank == 1 && pass.has_rim(X)))) {
    text.line("if (__builtin_expect(block < s->careful[1] && block >= s->careful[0], 0)) {");
    print_levels(text, kernel, lower::all_axes);
    text.line("} else");
  }
  if (!one_body && pass.rank > 1 && pass.has_rim(X)) {
    text.line("if (block < s->plain[0] || block >= s->plain[1]) {");
    print_levels(text, kernel, 1U << X);
    text.line("} else");
  }
  text.line("{");
  print_levels(text, kernel, one_body ? lower::all_axes : 0);
  text.line("}");
  for (int c = 0; c < count(pass.channels); ++c) print_exit(text, kernel, c);
}

void print_row_end(Text& text, const Kernel& kernel) {
  for (int c = 0; c < count(kernel.pass.channels); ++c) {
    const Channel& channel = kernel.pass.channels[c];
    if (channel.entry >= 0) text("port[{0}].direct += port[{0}].step;", c);
    if (channel.stored) text("leave(&port[{}], s->blocks, {}, s->stream);", c, kernel.block_bytes(channel.type));
  }
  text.line(std::array{"++s->tick, s->at[2] += s->x_step;", "++s->tick, ++s->at[0];", "++s->row, ++s->at[1];"}.at(
      kernel.pass.rank - 1));
}

}  // namespace

LineLayout::LineLayout(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& window,
                       int lanes)
    : block_cells(std::int64_t{window.cells} * lanes * window.depth),
      row_cells(round_up(ceil_div(window.width, std::int64_t{window.cells} * lanes) * block_cells, cache_line / 4) |
                cache_line / 4),
      slot_bytes(4 * window.height * row_cells | cache_line) {
  // A load waits for an earlier store whose address is alike in its lowest twelve bits.
  constexpr int page = 4096;
  if ((slot_bytes + page / 8) % page < page / 4) slot_bytes += page / 4;
  // Taps beside a slot land in the next one, and only cells that are thrown away use them.
  const std::int64_t blocks_beside = ceil_div(pipeline.farthest_tap[X] + lanes, std::int64_t{window.cells} * lanes);
  first_slot = round_up(8 * (pipeline.farthest_tap[Y] * row_cells + blocks_beside * block_cells), cache_line);
  bytes = 2 * first_slot + slots_before(pass, pipeline, count(pass.stages)) * slot_bytes;
}

std::string cpu_source(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule,
                       Isa isa) {
  const Kernel kernel{pass, pipeline, schedule, isa, vector_bytes(isa) / pass.widest};
  Text text;
  // Vectors side by side outnumber AVX2's registers, unless gcc orders their work with that in mind.
  if (isa == Isa::avx2 && schedule.unroll > 1 && pass.looped == 0)
    text.line(R"(#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off", "no-strict-aliasing"))");
  text.verbatim(vector_dialect(isa, pass.widest) + port_functions(isa));
  text.line("void sweep(struct Sweep* s) {");
  text.line("const Uniform* const all_uniforms = s->uniforms;");
  text.line("struct Port* const port = s->ports;");
  text.line("const long long block_cells = s->block_cells, row_cells = s->row_cells;");
  if (pass.rank == 3) print_slots(text, kernel);
  text.line("for (int rows = s->rows; rows > 0; --rows) {");
  if (pass.rank < 3) print_slots(text, kernel);
  text.line("const int first_level = s->levels[0];");
  text.line("const int end_level = s->levels[1] < s->row_levels[s->row] ? s->levels[1] : s->row_levels[s->row];");
  text("const long long row_start = s->row * row_cells + first_level * {};", kernel.block_cells());
  text.line("for (int block = 0; block < s->blocks; ++block) {");
  print_block(text, kernel);
  text.line("}");
  print_row_end(text, kernel);
  text.line("}");
  text.line("}");
  return text.take();
}

}  // namespace inspan::emit
