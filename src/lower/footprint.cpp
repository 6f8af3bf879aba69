#include "lower/footprint.hpp"

#include <ranges>

#include "ir/simplify.hpp"

namespace inspan::lower {
namespace {

using ir::Id;
using ir::Op;

/// The most that a step may reach and still leave a GPU's strip or tile some cells to store.
int farthest_streamed_reach(int rank) { return rank == 3 ? 8 : 32; }

bool mirrors(const Boundary& boundary, int axis) {
  return boundary.rule(axis, 0) == Boundary::mirror || boundary.rule(axis, 1) == Boundary::mirror;
}

}  // namespace

void include(Sides& sides, const Sides& other, const ir::Offset& shift) {
  for (int axis = 0; axis < 3; ++axis) {
    sides[axis][0] = std::max(sides[axis][0], other[axis][0] - shift[axis]);
    sides[axis][1] = std::max(sides[axis][1], other[axis][1] + shift[axis]);
  }
}

bool is_periodic(const Boundary& boundary, int axis) { return boundary.rule(axis, 0) == Boundary::periodic; }

Sides computed_margin(const Boundary& boundary) {
  Sides margin{};
  for (int axis = 0; axis < 3; ++axis) margin[axis] = {-boundary.rule(axis, 0).width, -boundary.rule(axis, 1).width};
  return margin;
}

std::vector<Sides> spread(const ir::Graph& graph, const std::vector<Id>& roots,
                          const std::vector<Sides>& root_margins) {
  std::vector<Sides> margin(graph.size(), {{{nowhere, nowhere}, {nowhere, nowhere}, {nowhere, nowhere}}});
  for (int i = 0; i < count(roots); ++i) include(margin[roots[i]], root_margins[i]);
  const std::vector<Id> nodes = graph.reachable(roots);
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    for (const Id operand : graph[*id].operands()) include(margin[operand], margin[*id], graph[*id].offset);
  }
  return margin;
}

std::vector<Sides> margins(const ir::Trace& trace, const ir::Phase& phase, bool spare_fixed) {
  const std::vector<Id> roots = ir::roots(phase);
  std::vector<Sides> computed(roots.size());
  for (int i = 0; spare_fixed && i < count(phase.updates); ++i)
    computed[i] = computed_margin(trace.fields[phase.updates[i].field].boundary);
  return spread(trace.graph, roots, computed);
}

Sides phase_reach(const ir::Trace& trace, const ir::Phase& phase) {
  const std::vector<Sides> margin = margins(trace, phase, false);
  Sides reach{};
  for (const Id id : trace.graph.reachable(ir::roots(phase))) {
    const ir::Node& node = trace.graph[id];
    Sides sides = margin[id];
    for (int axis = 0; axis < 3 && node.op == Op::load; ++axis) {
      if (mirrors(trace.fields[node.slot].boundary, axis)) sides[axis].fill(std::max(sides[axis][0], sides[axis][1]));
    }
    include(reach, sides);
  }
  return reach;
}

StreamingLimits::StreamingLimits(const ir::Trace& user_trace, int rank) {
  const ir::Trace trace = ir::on_internal_axes(user_trace, rank);
  possible_ = !trace.handwritten;
  for (int axis = 0; axis < 3; ++axis) {
    std::array<int, 2> total{};
    int farthest = 0;
    for (const ir::Phase& phase : trace.phases) {
      const auto [below, above] = phase_reach(trace, phase)[axis];
      total = {total[0] + below, total[1] + above};
      farthest = std::max({farthest, below, above});
    }
    possible_ = possible_ && std::max(total[0], total[1]) <= farthest_streamed_reach(rank);
    for (const ir::FieldInfo& field : trace.fields) {
      possible_ = possible_ && field.scale == Scale::same &&
                  is_periodic(field.boundary, axis) == is_periodic(trace.fields[0].boundary, axis);
      if (field.updated && mirrors(field.boundary, axis)) least_extent_[axis] = farthest + 1;
    }
  }
}

bool StreamingLimits::can_stream(const Index3& extent) const {
  return possible_ && std::equal(extent.begin(), extent.end(), least_extent_.begin(), std::greater_equal<>());
}

Range Pass::needed(int axis, Range output, int steps, std::int64_t extent) const {
  const Range cone = output.grown(std::int64_t{steps} * reach[axis][0], std::int64_t{steps} * reach[axis][1]);
  return periodic[axis] ? cone : cone & Range{0, extent}.grown(margin[axis][0], margin[axis][1]);
}

Range Pass::interior(int axis, std::int64_t extent) const {
  constexpr std::int64_t far = std::int64_t{1} << 60;
  return {rim[axis][0] == nowhere ? -far : rim[axis][0], rim[axis][1] == nowhere ? far : extent - rim[axis][1]};
}

bool Pass::has_rim(int axis) const { return std::max(rim[axis][0], rim[axis][1]) != nowhere; }

int Pass::stored_channel(int field) const {
  const auto found = std::find_if(channels.begin(), channels.end(),
                                  [&](const Channel& c) { return c.stored && c.input.field == field; });
  return found == channels.end() ? -1 : static_cast<int>(found - channels.begin());
}

int Pass::reductions() const {
  int slots = 0;
  for (const Channel& channel : channels) slots = std::max(slots, channel.reduction ? channel.reduction_slot + 1 : 0);
  return slots;
}

std::vector<Id> Pass::values() const {
  return stages | std::views::transform(&Stage::value) | std::ranges::to<std::vector>();
}

bool Pass::uses(Type type) const {
  for (ir::Id id = 0; id < graph.size(); ++id) {
    if (graph[id].type == type) return true;
  }
  return std::ranges::any_of(uniforms, [&](ir::Id id) { return hoisted[id].type == type; });
}

bool Pass::in_place(int field) const {
  const auto is_read = [&](const Channel& c) { return c.entry >= 0 && c.input.field == field; };
  const auto displaced = [&](const Channel& c) { return is_read(c) && c.input.offset != ir::Offset{}; };
  // The copy of another field trades buffers with it.
  const auto is_copy = [&](const Channel& c) { return c.copy_of >= 0 && c.input.field == field; };
  if (!handwritten && std::ranges::none_of(channels, is_read) && std::ranges::none_of(channels, is_copy)) return true;
  return reach == Sides{} && std::ranges::none_of(channels, displaced);
}

std::int64_t source_position(const Boundary& boundary, int axis, std::int64_t i, std::int64_t extent) {
  if (i >= 0 && i < extent) return i;
  switch (boundary.rule(axis, i < 0 ? 0 : 1).kind) {
    case Rule::Kind::constant: return -1;
    case Rule::Kind::periodic: return floor_mod(i, extent);
    case Rule::Kind::mirror: {
      const std::int64_t period = std::max<std::int64_t>(2 * extent - 2, 1);
      return std::min(floor_mod(i, period), floor_mod(-i, period));
    }
    default: return i < 0 ? 0 : extent - 1;
  }
}

}  // namespace inspan::lower
