#include "emit/gpu_level.hpp"

namespace inspan::emit {
namespace {

std::string_view rule_name(const Rule& rule) {
  return std::array{"clamp", "mirror", "periodic", "constant", "clamp"}.at(static_cast<std::size_t>(rule.kind));
}

}  // namespace

GpuLoader::GpuLoader(const GpuWalk& walk, int channel)
    : walk_(walk), c_(channel), channel_(walk.pass.channels[channel]), array_(fmt::format("a.arrays[{}]", walk.slots.slot(channel_, false))), size_(size_of(channel_.type)) {}

bool GpuLoader::by_cell() const { return walk_.meets(X) && channel_.input.extended; }

bool GpuLoader::has_constant(int axis) const {
  const auto is_constant = [&](int side) { return channel_.input.boundary.rule(axis, side).kind == Rule::Kind::constant; };
  return walk_.meets(axis) && channel_.input.extended && (is_constant(0) || is_constant(1));
}

std::string GpuLoader::source(int axis, const std::string& position) const {
  const lower::Input& input = channel_.input;
  if (!walk_.meets(axis)) return position;
  if (!input.extended) return fmt::format("within({0}, {1}.held[{2}][0], {1}.held[{2}][1])", position, array_, axis);
  const std::string scaled = fmt::format("({} * ({}) + {}) >> {}", input.scale == Scale::fine ? 2 : 1, position, input.offset[axis], input.scale == Scale::coarse ? 1 : 0);
  return fmt::format("source<{}, {}, {}>({}, {})", axis, rule_name(input.boundary.rule(axis, 0)), rule_name(input.boundary.rule(axis, 1)), array_, scaled);
}

std::string GpuLoader::or_constant(int axis, const std::string& source, const std::string& value) const {
  if (!has_constant(axis)) return value;
  const auto constant = [&](int side) { return literal(channel_.type, ir::to_bits(channel_.input.boundary.rule(axis, side).value, channel_.type)); };
  return fmt::format("{0} < 0 ? ({0} == -1 ? {1} : {2}) : {3}", source, constant(0), constant(1), value);
}

void GpuLoader::print_columns(const std::string& x) const {
  const int step = by_cell() ? 1 : 16 / size_;
  for (int i = 0; i < walk_.schedule.cells; i += step) {
    const std::string column = source(X, fmt::format("{} + {}", x, i));
    walk_.text("const {} x{}_{} = {} & {};", walk_.pass.rank == 1 ? "i64" : "int", c_, i, column, -step);
  }
}

void GpuLoader::print_setup() const {
  Text& text = walk_.text;
  text("{} next{}[{}][{}];", type_name(channel_.type), c_, walk_.schedule.rows, walk_.schedule.cells);
  for (int j = 0; walk_.meets(Y) && j < walk_.schedule.rows; ++j) text("const int y{}_{} = {};", c_, j, source(Y, fmt::format("y + {}", j)));
  if (walk_.meets(X) && walk_.pass.rank > 1) print_columns("x");
  // It has the thread's place on the axes that need no care, and moves along the walk if that needs none.
  text("const char* from{} = {}.origin;", c_, array_);
  if (!walk_.meets(Z) && walk_.pass.rank > 1) {
    text("from{} += (tile.at[0] - tile.lead - {}) * {}.stride[0];", c_, walk_.pipeline.lag[channel_.entry], array_);
  }
  if (!walk_.meets(Y) && walk_.pass.rank == 3) text("from{} += y * {}.stride[1];", c_, array_);
  if (!walk_.meets(X)) text("from{} += x * {};", c_, size_);
}

void GpuLoader::print_load(std::string_view tick) const {
  Text& text = walk_.text;
  const bool line = walk_.pass.rank == 1;
  const std::string stride = line ? fmt::format("(i64)tile.x_step * {}", size_) : array_ + ".stride[0]";
  text.line("{");
  if (line && walk_.meets(X)) print_columns(fmt::format("x + (i64)({}) * tile.x_step", tick));
  if (walk_.meets(Z)) text("const i64 z = {};", source(Z, fmt::format("tile.at[0] + ({} - {})", tick, walk_.pipeline.lag[channel_.entry])));
  text("const char* plane = from{}{};", c_, walk_.meets(Z) ? " + z * " + stride : "");
  for (int j = 0; j < walk_.schedule.rows; ++j) {
    const std::string y = walk_.meets(Y) ? fmt::format("y{}_{}", c_, j) : std::to_string(j);
    const std::string row = walk_.pass.rank == 3 ? fmt::format("plane + {} * {}.stride[1]", y, array_) : "plane";
    const auto address = [&](int i) { return fmt::format("{} + (i64){} * {}", row, walk_.meets(X) ? fmt::format("x{}_{}", c_, i) : std::to_string(i), size_); };
    for (int i = 0; i < walk_.schedule.cells; i += by_cell() ? 1 : 16 / size_) {
      if (!by_cell()) {
        text("read_pack(next{}[{}] + {}, {});", c_, j, i, address(i));
        continue;
      }
      const std::string cell = fmt::format("read<{}>({})", type_name(channel_.type), address(i));
      text("next{}[{}][{}] = {};", c_, j, i, or_constant(X, fmt::format("x{}_{}", c_, i), or_constant(Y, y, or_constant(Z, "z", cell))));
    }
    if (walk_.schedule.prefetch > 0) {
      text("prefetch_if({0} + {1} < end, {2} + {1} * {3});", tick, walk_.schedule.prefetch, address(0), stride);
    }
  }
  if (!walk_.meets(line ? X : Z)) text("from{} += {};", c_, stride);
  text.line("}");
}

}  // namespace inspan::emit
