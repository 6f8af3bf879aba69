#pragma once

#include <limits>

#include "lower/pass.hpp"

namespace inspan::lower {

inline constexpr int nowhere = std::numeric_limits<int>::min() / 2;

/// Raises each side of `sides` to that of `other` seen through a shift.
void include(Sides& sides, const Sides& other, const ir::Offset& shift = {});

/// For each node, how far beyond some box it is used, given that for the roots.
std::vector<Sides> spread(const ir::Graph& graph, const std::vector<ir::Id>& roots,
                          const std::vector<Sides>& root_margins);

/// For each node, how far outside the grid a phase uses it; negative if it is used only that far inside.
/// With `spare_fixed`, cells that keep their values use nothing.
std::vector<Sides> margins(const ir::Trace& trace, const ir::Phase& phase, bool spare_fixed);

/// The margin of the cells of a field that a phase computes.
Sides computed_margin(const Boundary& boundary);

/// How far a phase carries information, counting what boundary rules bring back in.
Sides phase_reach(const ir::Trace& trace, const ir::Phase& phase);

bool is_periodic(const Boundary& boundary, int axis);

}  // namespace inspan::lower
