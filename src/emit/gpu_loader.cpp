#include "emit/gpu_level.hpp"

namespace inspan::emit {

GpuLoader::GpuLoader(const GpuWalk& walk, int channel)
    : walk_(walk),
      c_(channel),
      channel_(walk.pass.channels[channel]),
      slot_(walk.slots.slot(channel_, false)),
      size_(size_of(channel_.type)) {}

bool GpuLoader::by_cell() const { return walk_.meets(X) && (channel_.input.extended || gpu_granule(walk_.pass) == 1); }

std::string GpuLoader::source(int axis, const std::string& position) const {
  return walk_.meets(axis) ? held_position(channel_, array_, axis, position) : position;
}

void GpuLoader::print_columns(const std::string& x) const {
  const int step = by_cell() ? 1 : 16 / size_;
  for (int i = 0; i < walk_.schedule.cells; i += step) {
    const std::string column = source(X, fmt::format("{} + {}", x, moved(i)));
    walk_.text("const {} x{}_{} = {} & {};", walk_.pass.rank == 1 ? "i64" : "int", c_, i, column, -step);
  }
}

void GpuLoader::print_setup() const {
  Text& text = walk_.text;
  for (int j = 0; walk_.meets(Y) && j < walk_.schedule.rows; ++j)
    text("const int y{}_{} = {};", c_, j, source(Y, fmt::format("y + {}", j)));
  if (walk_.meets(X) && walk_.pass.rank > 1) print_columns("x");
  // It has the thread's place on the axes that need no care, and moves along the walk if that needs none.
  text("GLOBAL const char* from{} = origin({});", c_, slot_);
  if (!walk_.meets(Z) && walk_.pass.rank > 1) {
    text("from{} += (tile.at[0] - tile.lead - {}) * {}.stride[0];", c_, walk_.pipeline.lag[channel_.entry], array_);
  }
  if (!walk_.meets(Y) && walk_.pass.rank == 3) text("from{} += y * {}.stride[1];", c_, array_);
  if (!walk_.meets(X)) text("from{} += x * {};", c_, size_);
}

void GpuLoader::print_cells(int j, int i, const std::string& address, const std::string& wanted,
                            const std::string& slot) const {
  Text& text = walk_.text;
  const bool early = walk_.schedule.prefetch > 0;
  const std::string_view type = type_name(channel_.type);
  if (!by_cell()) {
    if (early) return text("fetch_if(16, {}, {}, {});", wanted, walk_.staged(c_, slot, j, moved(i)), address);
    return text("if ({}) read_pack({}, c{}[{}] + {}, {});", wanted, pack_type(channel_.type), c_, j, i, address);
  }
  const std::string to = early ? fmt::format("*(LOCAL {}*)({})", type, walk_.staged(c_, slot, j, moved(i)))
                               : fmt::format("c{}[{}][{}]", c_, j, i);
  for (const auto& [axis, source] :
       {std::pair(X, fmt::format("x{}_{}", c_, i)), {Y, fmt::format("y{}_{}", c_, j)}, {Z, "z"}}) {
    if (walk_.meets(axis) && has_constant(channel_, axis))
      text("if ({} < 0) {} = {}; else", source, to, rule_constant(channel_, axis, source));
  }
  if (early) return text("fetch_if({}, {}, {}, {});", size_, wanted, walk_.staged(c_, slot, j, moved(i)), address);
  text("if ({}) {} = read_cell({}, {});", wanted, to, type, address);
}

void GpuLoader::print_load(const std::string& count) const {
  Text& text = walk_.text;
  const bool line = walk_.pass.rank == 1;
  const std::string stride = line ? fmt::format("(i64)tile.x_step * {}", size_) : array_ + ".stride[0]";
  // A single step needs a field that it reads nowhere else only where it stores.
  const bool only_stored = walk_.schedule.depth == 1 && !channel_.displaced && !line;
  text.line("{");
  text("const int z_row = (int)({}) - tile.lead - {};", count, walk_.pipeline.lag[channel_.entry]);
  text.line(only_stored ? "const bool due = (u32)z_row < (u32)tile.size[0];"
                        : fmt::format("const bool due = {} < ticks;", count));
  if (line && walk_.meets(X)) print_columns("x + (i64)z_row * tile.x_step");
  if (walk_.meets(Z)) text("const i64 z = {};", source(Z, "tile.at[0] + z_row"));
  text("GLOBAL const char* plane = from{}{};", c_, walk_.meets(Z) ? " + z * " + stride : "");
  for (int j = 0; j < walk_.schedule.rows; ++j) {
    const std::string y = walk_.meets(Y) ? fmt::format("y{}_{}", c_, j) : std::to_string(j);
    const std::string row = walk_.pass.rank == 3 ? fmt::format("plane + {} * {}.stride[1]", y, array_) : "plane";
    for (int i = 0; i < walk_.schedule.cells; i += by_cell() ? 1 : 16 / size_) {
      const std::string x = walk_.meets(X) ? fmt::format("x{}_{}", c_, i) : moved(i);
      print_cells(j, i, fmt::format("{} + (i64){} * {}", row, x, size_),
                  only_stored ? "due & " + walk_.stores(j, moved(i)) : "due", walk_.inbox.slot(count));
    }
  }
  if (!walk_.meets(line ? X : Z)) text("from{} += {};", c_, stride);
  text.line("}");
}

void GpuLoader::print_take() const {
  for (int j = 0; j < walk_.schedule.rows; ++j) {
    for (int i = 0; i < walk_.schedule.cells; i += 16 / size_)
      walk_.text("take_pack({}, c{}[{}] + {}, {});", pack_type(channel_.type), c_, j, i,
                 walk_.staged(c_, walk_.inbox.slot("count"), j, std::to_string(i)));
  }
}

}  // namespace inspan::emit
