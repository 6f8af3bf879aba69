#include "emit/cpu_kernel.hpp"

#include <numeric>

#include "emit/printer.hpp"

namespace inspan::emit {
namespace {

using lower::Channel;

constexpr int cache_line = 64;

struct Kernel {
  const lower::Pass& pass;
  const lower::Pipeline& pipeline;
  const lower::Schedule& schedule;
  Isa isa;
  LineLayout layout;

  int block_bytes(Type type) const { return schedule.cells * layout.lanes * size_of(type); }
};

/// One level for one block: reads the delay lines, computes, and puts the new rows in the lines.
class LevelPrinter : Printer {
 public:
  LevelPrinter(Text& text, const lower::Body& body, const Kernel& kernel)
      : Printer(text, body, kernel.layout.lanes),
        kernel_(kernel),
        lanes_(kernel.layout.lanes),
        nodes_(body.graph.reachable(body.values)) {}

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
        if (kernel_.layout.slots[stage] > 0) push(stage, group);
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
  int size(int stage) const { return type(stage) == Type::boolean ? kernel_.pass.widest : size_of(type(stage)); }

  /// Puts a new row in its line at once, which frees its registers. What it replaces is read first.
  void push(int stage, std::span<const Cell> group) {
    for (const ir::Id id : nodes_) {
      const ir::Node& node = body_.graph[id];
      if (node.op == ir::Op::tap && node.slot == stage && node.offset[Z] == kernel_.layout.slots[stage] &&
          node.offset[Y] == 0)
        compute(id, group);
    }
    for (const Cell cell : group)
      text_("*({}*)({}) = {};", type_name(type(stage)), address(stage, 0, 0, cell.column * lanes_), value(stage, cell));
  }

  std::string address(int stage, int age, int dy, int column) const {
    return fmt::format("at{} + slot{}_{} + {}", size(stage), stage, age % kernel_.layout.slots[stage],
                       dy * kernel_.layout.row_bytes + column * size(stage));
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
      if (kernel_.isa == Isa::avx2 && node.type != Type::boolean && (age > 0 || dy != 0)) {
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
    if (axis == X) return kernel_.pass.rank == 1 ? fmt::format("(x - {} * s.x_step)", ticks) : "x";
    return axis == Z && kernel_.pass.rank > 1 ? fmt::format("(s.at[0] - {})", ticks) : fmt::format("s.at[{}]", axis);
  }

  std::string room(int axis, int side, int lag) override {
    const std::string cells =
        side == 0 ? position(axis, lag) : fmt::format("s.extent[{}] - 1 - {}", axis, position(axis, lag));
    return axis == X ? fmt::format("nearby({})", cells) : cells;
  }

  const Kernel& kernel_;
  int lanes_;
  std::vector<ir::Id> nodes_;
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
  text.line("if (s.hook) {");
  each_stored("{1} = {0};");
  text.line("s.hook(s.context, level, block);");
  each_stored("{0} = {1};");
  text.line("}");
}

/// Cache lines that a level asks for, and vectors that it writes out. Bursts of either would stall the core, so they
/// are spread over the levels.
int lines_per_level(const Kernel& kernel, int lines) {
  return static_cast<int>(ceil_div(lines, kernel.schedule.depth));
}
int lines_in_block(const Kernel& kernel, const Channel& channel) {
  return static_cast<int>(ceil_div(kernel.block_bytes(channel.type), cache_line));
}

void print_traffic(Text& text, const Kernel& kernel) {
  for (int c = 0; c < count(kernel.pass.channels); ++c) {
    const Channel& channel = kernel.pass.channels[c];
    for (int i = 0; channel.entry >= 0 && i < lines_per_level(kernel, lines_in_block(kernel, channel)); ++i) {
      text("if (ahead{0} < ahead_end{0}) prefetch(ahead{0});", c);
    }
    for (int i = 0; channel.stored && i < lines_per_level(kernel, kernel.schedule.cells); ++i) {
      text("if (flushed{0} < due{0}) flush({1}, port[{0}], flushed{0}, s.stream);", c, type_name(channel.type));
    }
  }
}

void print_levels(Text& text, const Kernel& kernel, lower::Axes edges) {
  const lower::Body body = lower::make_body(kernel.pass, kernel.pipeline, edges);
  LevelPrinter level(text, body, kernel);
  level.print_masks();
  text("for (int level = s.levels[0]; level < s.levels[1]; ++level, at4 += {0}, at8 += {0}) {{",
       kernel.layout.level_bytes);
  text("const Uniform* uniforms = (const Uniform*)s.uniforms + level * {};", kernel.pass.uniforms.size());
  print_traffic(text, kernel);
  level.print();
  if (edges == lower::all_axes && kernel.pass.points) print_hook(text, kernel);
  text.line("}");
}

void print_entry(Text& text, const Kernel& kernel, int c) {
  const Channel& channel = kernel.pass.channels[c];
  const std::string_view type = type_name(channel.type);
  const int bytes = kernel.block_bytes(channel.type);
  if (channel.entry >= 0) {
    text(
        "const char* from{0} = block >= port[{0}].direct_lo && block < port[{0}].direct_hi ? port[{0}].direct : "
        "port[{0}].staged;",
        c);
    text("const char *ahead{0} = port[{0}].ahead + block * {1}, *ahead_end{0} = ahead{0} + {1};", c, bytes);
  }
  if (channel.stored) {
    text(
        "long flushed{0} = block * {1}, due{0} = port[{0}].vectors < flushed{0} + {1} ? port[{0}].vectors : flushed{0} "
        "+ {1};",
        c, kernel.schedule.cells);
  }
  for (int i = 0; i < kernel.schedule.cells; ++i) {
    const std::string load = fmt::format("((const {}_unaligned*)(from{} + block * {}))[{}]", type, c, bytes, i);
    text("{} c{}_{} = {};", type, c, i, channel.entry >= 0 ? load : "{}");
  }
  if (channel.leaves()) text("{0}* result{1} = ({0}*)(port[{1}].result + block * {2});", type, c, bytes);
}

void print_exit(Text& text, const Kernel& kernel, int c) {
  const Channel& channel = kernel.pass.channels[c];
  const std::string_view type = type_name(channel.type);
  const int cells = kernel.schedule.cells;
  if (channel.entry >= 0) text("while (ahead{0} < ahead_end{0}) prefetch(ahead{0});", c);
  if (channel.stored) text("while (flushed{0} < due{0}) flush({1}, port[{0}], flushed{0}, s.stream);", c, type);
  if (channel.stored && is_float(channel.type)) {
    text.line("if (s.last) {");
    for (int i = 0; i < cells; ++i) text("c{0}_{1} = canonical_{2}(c{0}_{1});", c, i, type);
    text.line("}");
  }
  for (int i = 0; channel.leaves() && i < cells; ++i) text("result{0}[{1}] = c{0}_{1};", c, i);
}

}  // namespace

LineLayout::LineLayout(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule,
                       Isa isa)
    : lanes(vector_bytes(isa) / pass.widest) {
  // Taps beside a row land in the next one, and only cells that are thrown away use them.
  for (int stage = 0; stage < count(pass.stages); ++stage) {
    const lower::DelayLine& line = pipeline.lines[stage];
    const Type type = pass.stages[stage].type;
    slots.push_back(line.slots());
    slot_bytes.push_back(static_cast<int>(
        round_up(std::int64_t{schedule.width} * (type == Type::boolean ? pass.widest : size_of(type)), cache_line) |
        cache_line));
    start.push_back(static_cast<int>(level_bytes));
    level_bytes += std::int64_t{slots.back()} * slot_bytes.back();
  }
  row_bytes = level_bytes * schedule.depth;
  first_row = pipeline.farthest_tap[Y] * row_bytes + round_up((pipeline.farthest_tap[X] + lanes) * 8L, cache_line);
  bytes = 2 * first_row + schedule.height * row_bytes;
}

std::string cpu_source(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule,
                       Isa isa) {
  const Kernel kernel{pass, pipeline, schedule, isa, {pass, pipeline, schedule, isa}};
  const LineLayout& layout = kernel.layout;
  const int block_cells = schedule.cells * layout.lanes;
  Text text;
  text.verbatim(vector_dialect(isa, pass.widest));
  text.line("void sweep(const struct Sweep* given) {");
  text.line("const struct Sweep s = *given;");
  text("struct Port port[{}];", pass.channels.size());
  for (int c = 0; c < count(pass.channels); ++c) text("port[{0}] = s.ports[{0}];", c);
  for (int stage = 0; stage < count(pass.stages); ++stage) {
    const int slots = layout.slots[stage];
    for (int age = 0; age < slots; ++age) {
      text("const long slot{}_{} = {} + (s.tick + {}) % {} * {};", stage, age, layout.start[stage], slots - age, slots,
           layout.slot_bytes[stage]);
    }
  }
  text.line("for (int block = 0; block < s.blocks; ++block) {");
  text("const long long x = s.at[2] + block * {};", block_cells);
  for (const int size : {4, 8})
    text("char* at{} = s.lines + s.levels[0] * {}l + block * {};", size, layout.level_bytes, block_cells * size);
  for (int c = 0; c < count(pass.channels); ++c) print_entry(text, kernel, c);
  if (pass.points || pass.has_rim(Z) || pass.has_rim(Y) || (pass.rank == 1 && pass.has_rim(X))) {
    text.line("if (s.careful) {");
    print_levels(text, kernel, lower::all_axes);
    text.line("} else");
  }
  if (pass.rank > 1 && pass.has_rim(X)) {
    text.line("if (block < s.plain[0] || block >= s.plain[1]) {");
    print_levels(text, kernel, 1U << X);
    text.line("} else");
  }
  text.line("{");
  print_levels(text, kernel, 0);
  text.line("}");
  for (int c = 0; c < count(pass.channels); ++c) print_exit(text, kernel, c);
  text.line("}");
  text.line("}");
  return text.take();
}

}  // namespace inspan::emit
