#include "emit/gpu_level.hpp"

namespace inspan::emit {
namespace {

int pack_cells(Type type, int cells) { return std::min(16 / size_of(type), cells); }

class StripLevelPrinter : GpuPrinter {
 public:
  StripLevelPrinter(const GpuWalk& walk, const lower::Body& body)
      : GpuPrinter(walk.text, body, walk.pass, gpu_alignment(walk.pass, walk.schedule, walk.edges)),
        walk_(walk),
        schedule_(walk.schedule) {
    for (int row = 0; row < schedule_.rows; ++row) {
      for (int column = 0; column < schedule_.cells; ++column) patch_.push_back({row, column});
    }
  }

  void print() {
    const int stages = count(body_.values);
    for (int stage = 0; stage < stages; ++stage) {
      compute(body_.values[stage], patch_);
      write_seam(stage);
    }
    for (int stage = 0; stage < stages; ++stage) {
      for (int age = walk_.pipeline.lines[stage].length; age > 0; --age) {
        for (const Cell cell : patch_) text_("{} = {};", own(stage, age, cell), own(stage, age - 1, cell));
      }
    }
    for (int c = 0; c < count(walk_.pass.channels); ++c) {
      const int exit = walk_.pass.channels[c].exit;
      if (exit < 0) continue;
      for (const Cell cell : patch_) text_("{} = {};", carried(c, cell), value(exit, cell));
    }
  }

 private:
  Type type(int stage) const { return walk_.pass.stages[stage].type; }

  std::string own(int stage, int age, Cell cell) const {
    return age == 0 ? value(stage, cell)
                    : fmt::format("line{}[level][{}][{}][{}]", stage, age - 1, cell.row, cell.column);
  }

  std::string seam_type(int stage) const {
    return fmt::format("{}, {}", type_name(stored_type(type(stage))), pack_cells(type(stage), schedule_.cells));
  }

  /// The pack of cells that holds `column`, in a row of the patch `threads` further along Y.
  std::string seam(int stage, int age, int threads, int row, int column) const {
    const Seams::Line& line = walk_.seams.lines[stage];
    const int cells = pack_cells(type(stage), schedule_.cells);
    const int pack_bytes = cells * size_of(type(stage));
    const int patch_bytes = count(line.rows) * line.row_bytes;
    const auto place = std::find(line.rows.begin(), line.rows.end(), row) - line.rows.begin();
    const auto fixed = walk_.seams.padding + line.start + threads * patch_bytes + place * line.row_bytes +
                       column / cells * walk_.lanes() * pack_bytes;
    return fmt::format(
        "(*(LOCAL Pack({})*)(shared + level * {} + (count + {}) % {} * {} + THREAD_Y * {} + THREAD_X * {} + {}))",
        seam_type(stage), walk_.seams.level_bytes, line.slots - (age - line.age), line.slots, line.slot_bytes,
        patch_bytes, pack_bytes, fixed);
  }

  void write_seam(int stage) {
    const Seams::Line& line = walk_.seams.lines[stage];
    const int cells = pack_cells(type(stage), schedule_.cells);
    for (const int row : line.rows) {
      for (int first = 0; first < schedule_.cells; first += cells) {
        std::vector<std::string> values;
        for (int i = first; i < first + cells; ++i) values.push_back(own(stage, line.age, {row, i}));
        text_("{} = pack_of({}, ({}));", seam(stage, line.age, 0, row, first), seam_type(stage),
              fmt::join(values, ", "));
      }
    }
    if (!line.rows.empty() && walk_.pipeline.lines[stage].row_ages[0] == 0) unsynced_ = true;
  }

  /// A cell of the thread's own columns, in any row.
  std::string in_column(int stage, int age, Cell cell) {
    const int threads = static_cast<int>(floor_div(cell.row, schedule_.rows));
    if (threads == 0) return own(stage, age, cell);
    if (age == 0 && std::exchange(unsynced_, false)) text_.line("sync_block();");
    const std::string address = seam(stage, age, threads, cell.row - threads * schedule_.rows, cell.column);
    const auto [pack, is_new] = packs_.try_emplace(address, fmt::format("pack{}", packs_.size()));
    if (is_new) text_("const Pack({}) {} = {};", seam_type(stage), pack->second, address);
    const int cells = pack_cells(type(stage), schedule_.cells);
    return fmt::format("item({}, {}, {})", cells, pack->second, cell.column % cells);
  }

  std::string tap(const ir::Node& node, Cell cell) override {
    const int column = cell.column + node.offset[X];
    const int lanes = static_cast<int>(floor_div(column, schedule_.cells));
    const std::string source =
        in_column(node.slot, node.offset[Z], {cell.row + node.offset[Y], column - lanes * schedule_.cells});
    const std::string expression =
        lanes == 0 ? source : fmt::format("from_lane_{}({}, {})", type_name(node.type), source, lanes);
    return once(expression, node.type, [&] { return expression; });
  }

  std::string carried(int channel, Cell cell) override {
    return fmt::format("c{}[{}][{}]", channel, cell.row, cell.column);
  }

  std::string row(int lag) const { return fmt::format("(tick - level * {} - {})", walk_.pipeline.latency, lag); }

  std::string position(int axis, int lag) override {
    if (axis == Z) return fmt::format("(tile.at[0] + {})", row(lag));
    return axis == Y ? "y" : walk_.pass.rank == 1 ? "(x + (i64)tick * tile.x_step)" : "x";
  }

  std::string room(int axis, int side, int lag) override {
    if (axis == Z) return fmt::format("room0{} {} {}", side, side == 0 ? '+' : '-', row(lag));
    return fmt::format("room{}{}", axis, side);
  }

  const GpuWalk& walk_;
  const lower::Schedule& schedule_;
  std::vector<Cell> patch_;
  std::map<std::string, std::string> packs_;
  bool unsynced_ = false;  ///< A seam has been written that this tick reads.
};

}  // namespace

std::string GpuWalk::moved(Type type, int i) const {
  if (!trades(type)) return std::to_string(i);
  const int pack = 16 / size_of(type);
  return fmt::format("({} - (int)THREAD_X * {})", i / pack * lanes() * pack + i % pack, schedule.cells - pack);
}

std::string GpuWalk::staged(int channel, const std::string& slot, int row, const std::string& shift) const {
  const int size = size_of(pass.channels[channel].type);
  return fmt::format("shared + {} + {} * {} + ((row + {}) * {} + column + {}) * {}", seams.bytes + inbox.start[channel],
                     slot, inbox.slot_bytes, row, schedule.width, shift, size);
}

std::string GpuWalk::stores(int row, const std::string& shift) const {
  const std::string across = fmt::format("column + {0} >= tile.stored[2][0] & column + {0} < tile.stored[2][1]", shift);
  return pass.rank < 3 ? across
                       : across + fmt::format(" & row + {0} >= tile.stored[1][0] & row + {0} < tile.stored[1][1]", row);
}

void declare_lines(const GpuWalk& walk) {
  for (int stage = 0; stage < count(walk.pass.stages); ++stage) {
    const int length = walk.pipeline.lines[stage].length;
    if (length == 0) continue;
    walk.text("{} line{}[{}][{}][{}][{}] = {{0}};", type_name(walk.pass.stages[stage].type), stage, walk.schedule.depth,
              length, walk.schedule.rows, walk.schedule.cells);
  }
}

void print_level(const GpuWalk& walk) {
  const lower::Body body = lower::make_body(walk.pass, walk.pipeline, walk.edges);
  StripLevelPrinter(walk, body).print();
}

}  // namespace inspan::emit
