#pragma once

#include "ir/trace.hpp"

namespace inspan::ir {

/// A phase's values, then what it reduces.
std::vector<Id> roots(const Phase& phase);

/// Fixes a step's roundings, before any fusing or hoisting: a product that only one sum uses becomes an fma.
/// Approximations survive only with `fast_math`.
Trace simplify(const Trace& trace, bool fast_math);

/// The same for some roots, which it moves to the new graph, and with no approximations.
Graph simplify(const Graph& graph, const std::vector<Id*>& roots);

/// Renames the user's axes to Z, Y and X, for a grid with `rank` axes.
Trace on_internal_axes(const Trace& trace, int rank);

/// Moves every shift down to the fields, by repeating what lies between. The values do not change.
Trace inline_shifts(const Trace& trace);

}  // namespace inspan::ir
