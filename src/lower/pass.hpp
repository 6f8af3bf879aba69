#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "base/geometry.hpp"
#include "ir/trace.hpp"

namespace inspan::lower {

/// A number of cells for the low and high side of each axis.
using Sides = std::array<std::array<int, 2>, 3>;

/// How the cell at position p is fetched from a field's array: from p + offset, from 2p + offset of a fine array,
/// from (p + offset) / 2 of a coarse one, or from where entry p + offset of its indices says.
struct Input {
  int field = 0;
  Scale scale = Scale::same;
  ir::Offset offset{};
  Boundary boundary{};
  /// Whether loads must apply the boundary rule. If not, the graph never uses what is loaded from outside the grid.
  bool extended = true;
};

/// A value that others read at offsets, through Op::tap.
struct Stage {
  Type type;
  ir::Id value;  ///< In the pass's graph. It is Op::load, with the channel as its slot, for a channel's entry.
};

/// A value that enters a step, leaves it, or both. When steps are fused, one step's exit is the next one's entry.
struct Channel {
  Type type = Type::float32;
  int entry = -1;  ///< The stage that receives it, or -1 if the step never reads it.
  int exit = -1;   ///< The stage that it leaves from, or -1 if nothing follows.
  Input input{};
  bool stored = false;     ///< Into the field `input.field`, after the last step.
  bool displaced = false;  ///< Whether a step reads it for any cell but its own.
  int copy_of = -1;        ///< A field, if all that a step does is to store that field's old values here.
  std::optional<Reduction::Kind> reduction{};
  int reduction_slot = 0;

  bool leaves() const { return stored || reduction.has_value(); }
};

/// What a map's code and its plans depend on, beside the kernel.
struct MapVariant {
  /// A loop from 0 with at most this many turns has them compiled in.
  static constexpr int most_known_turns = 32;
  std::vector<int> turns{};  ///< Of each loop, or -1.
  /// For an item, roughly. The code is the same for all.
  double operations = 1, bytes = 1;

  auto operator<=>(const MapVariant&) const = default;
};

/// What one launch computes: a step or a phase of one, which may be repeated if it is `fusable`.
///
/// Boundary rules between phases and steps are selects on Op::edge, so that edge and interior code come from
/// one graph, and every back end gets them right by evaluating it.
struct Pass {
  int rank = 0;
  bool fusable = false;
  bool fast_math = false;
  bool points = false;  ///< Sources and probes act on the stored channels after each step.
  ir::Graph graph;
  std::vector<Stage> stages;  ///< Each follows those that it taps.
  std::vector<Channel> channels;

  /// How far one step carries information.
  Sides reach{};
  /// How far outside a non-periodic grid any value is used.
  Sides margin{};
  /// Op::edge is false for all cells with at least this many between them and the side.
  Sides rim{};
  std::array<bool, 3> periodic{};

  /// Op::uniform number i is node `uniforms[i]` of `hoisted`.
  ir::Graph hoisted;
  std::vector<ir::Id> uniforms;
  std::vector<ir::Id> hoisted_order;  ///< The nodes that those need.

  /// The size of its widest type that varies from cell to cell.
  int widest = 4;
  /// Its fmas that are links of a Product.
  int looped = 0;

  /// If set, this code runs instead. The graph then only stands for what it reads, and the uniforms are the params.
  std::shared_ptr<const Handwritten> handwritten;

  /// If set, the pass is this map. Its channels stand for the arrays and the reductions, and its uniforms are those of
  /// MapUniforms.
  std::shared_ptr<const ir::Routine> routine;
  std::vector<Scale> scales;  ///< Of its fields.
  MapVariant map;

  /// The slots of accumulators that it may use.
  int reductions() const;
  bool uses(Type type) const;
  bool has_indices() const {
    return std::ranges::any_of(channels, [](const Channel& channel) { return channel.input.scale == Scale::indexed; });
  }
  /// Of each stage.
  std::vector<ir::Id> values() const;
  /// The positions that `steps` steps read to produce `output`, less those outside the grid that do not matter.
  Range needed(int axis, Range output, int steps, std::int64_t extent) const;
  /// The positions at which no Op::edge of an axis holds.
  Range interior(int axis, std::int64_t extent) const;
  bool has_rim(int axis) const;
  /// The channel that is stored into a field, or -1.
  int stored_channel(int field) const;
  /// Whether it may write a field over itself, because no cell of it is read from anywhere else.
  bool in_place(int field) const;
};

struct Variant {
  int rank = 0;
  bool fast_math = false;
  bool reductions = false;
  bool points = false;
  /// Each phase is a pass of its own that loads every cell it reads, with no stages. This serves the grids
  /// and kernels that can_stream() turns down.
  bool direct = false;
  MapVariant map{};

  auto operator<=>(const Variant&) const = default;
};

/// False if the kernel reads other scales, mixes periodic with other rules on an axis, mirrors more cells than
/// the grid has, or reaches too far for a strip.
class StreamingLimits {
 public:
  StreamingLimits(const ir::Trace& trace, int rank);
  bool can_stream(const Index3& extent) const;

 private:
  bool possible_ = true;
  Index3 least_extent_{};
};

/// The passes that make one step, in order.
std::vector<std::shared_ptr<const Pass>> lower_step(const ir::Trace& written, const Variant& variant);

/// A map's uniforms: the launch's settings, each field's two lengths, and the params.
struct MapUniforms {
  enum Setting : std::uint8_t { first, end, columns, chunk, tables, table_words, tag, settings };
  static int length(int slot) { return settings + slot; }
  static int param(int fields, int slot) { return settings + 2 * fields + slot; }
};
std::shared_ptr<const Pass> lower_map(const ir::Trace& trace, const Variant& variant);

/// Where a field's cell at position `i` comes from, or -1 if it is the constant of the rule on that side.
std::int64_t source_position(const Boundary& boundary, int axis, std::int64_t i, std::int64_t extent);

/// The position in an input's array for position `p` of the grid, before any boundary rule or indices.
constexpr std::int64_t scaled_position(const Input& input, int axis, std::int64_t p) {
  if (input.scale == Scale::fine) return 2 * p + input.offset[axis];
  return input.scale == Scale::coarse ? (p + input.offset[axis]) >> 1 : p + input.offset[axis];
}

}  // namespace inspan::lower
