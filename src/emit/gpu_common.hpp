#pragma once

#include "emit/gpu_kernel.hpp"
#include "emit/printer.hpp"

// What the texts of strips, bricks and pipelines have in common. They are in the C that CUDA and OpenCL share. `a` is
// the kernel's argument, `tile` the block's Tile, and `c<channel>` holds the thread's cells between two steps.
namespace inspan::emit {

/// For dialects: the functions that held_position calls, and the places of an ir::Accumulator's words.
extern const std::string_view position_functions;
std::string accumulator_layout();

/// The type of the argument, and the kernel's first lines.
void print_opening(Text& text, const lower::Pass& pass, const lower::Schedule& schedule);
/// The GpuArray in one of the ArraySlots. `origin(slot)` is its address.
std::string array_name(int slot);
/// Of one cell, even where the dialect's types are vectors.
std::string_view scalar_name(Type type);

/// The statement to "start", "add_to" or "finish" the reduction of channel `c`.
std::string total(std::string_view action, int c, const lower::Channel& channel, std::string_view value = "");

/// Declares `room<axis><side>`, the cells between a position and each side of the grid.
void print_rooms(Text& text, int axis, std::string_view position);

/// Where `array` holds a position of a channel, or as near as it has. It is negative for a rule's constant.
std::string held_position(const lower::Channel& channel, std::string_view array, int axis, std::string_view position);
bool has_constant(const lower::Channel& channel, int axis);
/// The constant for a negative held_position.
std::string rule_constant(const lower::Channel& channel, int axis, std::string_view held);

/// The test of whether the launch writes a stored channel.
std::string is_written(const lower::Schedule& schedule, const lower::Channel& channel);

/// A variable for one cell of a patch, and the test of whether the Mark `m` is at that cell.
struct Markable {
  std::string variable;
  std::string test;
};
/// Applies `m` to a channel's cells, at the step `level`.
void print_mark(Text& text, Type type, const std::vector<Markable>& cells);

/// Shared memory holds a bool as an int.
inline Type stored_type(Type type) { return type == Type::boolean ? Type::int32 : type; }

class GpuPrinter : public Printer {
 protected:
  GpuPrinter(Text& text, const lower::Body& body, const lower::Pass& pass, const lower::Sides& alignment)
      : Printer(text, body, 1), pass_(pass), alignment_(alignment) {}

  bool never_holds(const ir::Node& edge, Cell cell) const override;
  std::string_view respell(const ir::Node& node) const override;
  /// It needs SHELVERS threads, each numbered SHELVER, and SHELVES in shared memory.
  void multiply(const lower::Product& product, std::span<const Cell> cells) override;

  const lower::Pass& pass_;

 private:
  /// Wherever a side of the grid matters, the cells between it and a thread's first are a multiple of this many.
  lower::Sides alignment_;
};

}  // namespace inspan::emit
