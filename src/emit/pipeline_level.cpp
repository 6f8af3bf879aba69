#include "emit/pipeline_level.hpp"

#include "emit/pipeline_kernel.hpp"

namespace inspan::emit {
namespace {

/// Around a ring, for the reads of a window's outermost vectors.
int padding(const lower::Pipeline& pipeline, const lower::Schedule& schedule) {
  return pipeline.farthest_tap[Y] * (schedule.width / schedule.cells) +
         static_cast<int>(ceil_div(pipeline.farthest_tap[X], schedule.cells));
}

class PipelineLevelPrinter : GpuPrinter {
 public:
  PipelineLevelPrinter(const PipelineWalk& walk, const lower::Body& body)
      : GpuPrinter(walk.text, body, walk.pass, {{{1, 1}, {1, 1}, {1, 1}}}), walk_(walk), cells_(walk.schedule.cells) {}

  void print() {
    for (const ir::Id root : body_.values) compute(root, std::array{Cell{}});
    const std::vector<int> lines = pipeline_lines(pass_, walk_.pipeline, walk_.schedule, walk_.shifts);
    for (int stage = 0; stage < count(lines); ++stage) {
      if (lines[stage] == 0) continue;
      if (walk_.shifts) {
        text_.line("#pragma unroll");
        text_("for (int i = {1}; i > 0; --i) line{0}[level][i] = line{0}[level][i - 1];", stage, lines[stage] - 1);
      }
      text_("{} = {};", walk_.shifts ? fmt::format("line{}[level][0]", stage) : line(stage, 0, 0), value(stage, {}));
    }
    text_.line(walk_.shifts ? "if (level < depth) {" : "{");
    for (int c = 0; c < count(pass_.channels); ++c) {
      if (pass_.channels[c].exit >= 0) text_("c{} = {};", c, value(pass_.channels[c].exit, {}));
    }
    if (pass_.points) print_marks();
    text_.line("}");
  }

 private:
  ProductStyle product_style() const override { return {6, "GLOBAL "}; }
  void multiply(const lower::Product& product, std::span<const Cell> cells) override {
    Printer::multiply(product, cells);
  }  // NOLINT(*-parent-virtual-call)
  bool never_holds(const ir::Node& /*edge*/, Cell /*cell*/) const override { return false; }

  /// The vector that is `ahead` of the present one's place, in a row of some age.
  std::string line(int stage, int age, int ahead) const {
    if (walk_.shifts)
      return fmt::format("line{}[level][{}]", stage, age * walk_.schedule.height * walk_.pitch() - ahead - 1);
    return fmt::format("line{0}[level][ring{0}_{1} + at + {2}]", stage, age, ahead);
  }

  std::string vector(const ir::Node& tap, int columns) {
    const int ahead = tap.offset[Y] * walk_.pitch() + columns;
    if (tap.offset[Z] == 0 && ahead == 0) return value(tap.slot, {});
    return named(tap.type, line(tap.slot, tap.offset[Z], ahead));
  }

  std::string tap(const ir::Node& node, Cell /*cell*/) override {
    if (node.offset[X] % cells_ == 0) return vector(node, node.offset[X] / cells_);
    // A load that straddles a fresh store would wait for it.
    if (!walk_.shifts && (node.offset[Z] != 0 || node.offset[Y] != 0)) {
      return named(node.type,
                   fmt::format("loose({}, ({}*)&{} + {})", type_name(node.type), scalar_name(node.type),
                               line(node.slot, node.offset[Z], node.offset[Y] * walk_.pitch()), node.offset[X]));
    }
    std::vector<std::string> lanes;
    for (int cell = node.offset[X]; count(lanes) < cells_; ++cell)
      lanes.push_back(
          fmt::format("{}.s{:x}", vector(node, static_cast<int>(floor_div(cell, cells_))), floor_mod(cell, cells_)));
    return named(node.type, fmt::format("({})({})", type_name(node.type), fmt::join(lanes, ", ")));
  }

  std::string carried(int channel, Cell /*cell*/) override { return fmt::format("c{}", channel); }
  std::string position(int axis, int lag) override { return walk_.position(axis, walk_.row(lag)); }
  std::string room(int axis, int side, int lag) override {
    if (pass_.rank == 1)
      return fmt::format("nearby({}{})", side == 0 ? "" : "a.launch.extent[2] - 1 - ", position(axis, lag));
    return axis == Z ? fmt::format("room0{} {} {}", side, side == 0 ? '+' : '-', walk_.row(lag))
                     : fmt::format("room{}{}", axis, side);
  }

  std::string named(Type type, const std::string& expression) {
    return once(expression, type, [&] { return expression; });
  }

  void print_marks() {
    text_.line("for (GLOBAL const Mark* m = mark; m->at[0] <= tick; ++m) {");
    text_.line("const uint i = m->at[2] - column;");
    text_("if (m->at[1] != row || i >= {}) continue;", cells_);
    for (int c = 0; c < count(pass_.channels); ++c) {
      const lower::Channel& channel = pass_.channels[c];
      if (!channel.stored || !is_float(channel.type)) continue;
      std::vector<Markable> cells;
      cells.reserve(cells_);
      for (int i = 0; i < cells_; ++i) cells.push_back({fmt::format("c{}.s{:x}", c, i), fmt::format("i == {}", i)});
      text_("if (m->channel_number == {} && m->at[0] == {}) {{", c, walk_.row(walk_.pipeline.lag[channel.exit]));
      print_mark(text_, channel.type, cells);
      text_.line("}");
    }
    text_.line("}");
  }

  const PipelineWalk& walk_;
  int cells_;
};

}  // namespace

std::string PipelineWalk::position(int axis, std::string_view tick) const {
  if (axis == Z) return fmt::format("(tile.at[0] + {})", pass.rank == 1 ? "0" : tick);
  return axis == Y ? "y" : pass.rank == 1 ? fmt::format("(x + (wide){} * tile.x_step)", tick) : "x";
}

std::vector<int> pipeline_lines(const lower::Pass& pass, const lower::Pipeline& pipeline,
                                const lower::Schedule& schedule, bool shift_registers) {
  const int pitch = schedule.width / schedule.cells;
  const int plane = schedule.height * pitch;
  std::vector<int> lines(pass.stages.size());
  if (!shift_registers) {
    for (int stage = 0; stage < count(lines); ++stage) {
      const int slots = pipeline.lines[stage].slots();
      lines[stage] = slots == 0 ? 0 : slots * plane + 2 * padding(pipeline, schedule);
    }
    return lines;
  }
  const lower::Body body = lower::make_body(pass, pipeline, lower::all_axes);
  for (const ir::Id id : body.graph.reachable(body.values)) {
    const ir::Node& node = body.graph[id];
    if (node.op != ir::Op::tap) continue;
    const int ahead = node.offset[Y] * pitch + static_cast<int>(floor_div(node.offset[X], schedule.cells));
    lines[node.slot] = std::max(lines[node.slot], node.offset[Z] * plane - ahead);
  }
  return lines;
}

void declare_lines(const PipelineWalk& walk) {
  const std::vector<int> lines = pipeline_lines(walk.pass, walk.pipeline, walk.schedule, walk.shifts);
  for (int stage = 0; stage < count(lines); ++stage) {
    if (lines[stage] > 0)
      walk.text("{} line{}[{}][{}];", type_name(walk.pass.stages[stage].type), stage, walk.schedule.depth,
                lines[stage]);
  }
}

void turn_rings(const PipelineWalk& walk) {
  for (int stage = 0; !walk.shifts && stage < count(walk.pass.stages); ++stage) {
    const lower::DelayLine& line = walk.pipeline.lines[stage];
    for (int age = 0; line.slots() > 0 && age <= line.length; ++age) {
      walk.text("const wide ring{}_{} = (count + {}) % {} * {} + {};", stage, age, line.slots() - age, line.slots(),
                walk.schedule.height * walk.pitch(), padding(walk.pipeline, walk.schedule));
    }
  }
}

/// A shift register must move at every turn, so there the levels beyond the launch's depth run idle.
void print_levels(const PipelineWalk& walk, lower::Axes edges) {
  walk.text.line("#pragma unroll");
  walk.text("for (int level = 0; level < {}; ++level) {{", walk.schedule.depth);
  if (!walk.shifts) walk.text.line("if (level > 0 && level >= depth) break;");
  const lower::Body body = lower::make_body(walk.pass, walk.pipeline, edges);
  PipelineLevelPrinter(walk, body).print();
  walk.text.line("}");
}

}  // namespace inspan::emit
