#pragma once

#include "emit/gpu_common.hpp"

namespace inspan::emit {

/// One variant of a GPU kernel, while it is printed.
///
/// In its text, `tick` counts rows from the tile's first stored one, `column` and `row` place the thread's patch in
/// the window, and `c<channel>[row][cell]` is the row that passes from level to level.
struct GpuWalk {
  Text& text;
  const lower::Pass& pass;
  const lower::Pipeline& pipeline;
  const lower::Schedule& schedule;
  const Seams& seams;
  const Inbox& inbox;
  const ArraySlots& slots;
  lower::Axes edges;

  bool meets(int axis) const { return (edges >> axis & 1) != 0; }
  /// The test of whether the tile stores a cell that is `shift` cells from the thread's first, in a row of its patch.
  std::string stores(int row, const std::string& shift) const;

  /// Whether a thread moves other cells to and from memory than it computes. Where a patch is wider than one pack,
  /// its threads take turns along the row, so that each instruction covers whole sectors, and trade in the inbox.
  bool trades(Type type) const { return schedule.prefetch > 0 && schedule.cells * size_of(type) > 16; }
  /// How far the cell that a thread moves for its cell `i` is from its first.
  std::string moved(Type type, int i) const;
  /// A cell's place in the inbox.
  std::string staged(int channel, const std::string& slot, int row, const std::string& shift) const;
  int lanes() const { return schedule.width / schedule.cells; }
};

/// "f32, 4": the type and the number of the cells in 16 bytes.
inline std::string pack_type(Type type) { return fmt::format("{}, {}", type_name(type), 16 / size_of(type)); }

/// The delay lines' registers.
void declare_lines(const GpuWalk& walk);

/// One level of one tick.
void print_level(const GpuWalk& walk);

/// Brings a channel's rows to `c<channel>`, through the inbox if the schedule prefetches.
class GpuLoader {
 public:
  GpuLoader(const GpuWalk& walk, int channel);

  /// What does not change along the walk.
  void print_setup() const;
  /// For the tick that is number `count` of the walk.
  void print_load(const std::string& count) const;
  void print_take() const;

 private:
  bool by_cell() const;
  std::string source(int axis, const std::string& position) const;
  void print_columns(const std::string& x) const;
  std::string moved(int i) const { return walk_.moved(channel_.type, i); }
  void print_cells(int j, int i, const std::string& address, const std::string& wanted, const std::string& slot) const;

  const GpuWalk& walk_;
  int c_;
  const lower::Channel& channel_;
  int slot_;
  std::string array_ = array_name(slot_);
  int size_;
};

}  // namespace inspan::emit
