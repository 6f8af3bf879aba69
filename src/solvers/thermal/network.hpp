#pragma once

#include <optional>

#include "solvers/thermal/cells.hpp"

namespace inspan::thermal {

/// Cells that conduct to their neighbours and to a temperature of zero. With A for this network, the heat that flows
/// into the cells is load - A T. A cell that has no conductance at all takes no part.
struct Network {
  Network(const Layout& layout, Type type, bool stores) : layout(layout), leak(type, layout.shape()) {
    for (int axis = 0; axis < layout.rank; ++axis) conductances.emplace_back(type, layout.shape());
    if (stores) capacity.emplace(type, layout.shape());
  }

  Layout layout;
  /// To the next cell along x, y and z. The last one's is 0.
  std::vector<AnyArray> conductances;
  AnyArray leak;
  std::optional<AnyArray> capacity;

  Type type() const { return leak.type(); }
  AnyArray zeros() const { return {type(), layout.shape()}; }
};

}  // namespace inspan::thermal
