#pragma once

#include <algorithm>
#include <span>

#include "inspan/parallel.hpp"

namespace inspan::solvers {

inline constexpr std::int64_t piece_cells = 1 << 13;

/// Calls `action(index of the first, some cells)` on all cores, with few enough cells to stay in the cache.
template <class T, class Action>
void in_pieces(std::span<T> cells, Action action) {
  constexpr std::int64_t batch = 32 * piece_cells;
  const std::int64_t size = std::ssize(cells);
  in_parallel((size + batch - 1) / batch, [&](std::int64_t number) {
    for (std::int64_t first = number * batch; first < std::min(size, (number + 1) * batch); first += piece_cells)
      action(first, cells.subspan(first, std::min(piece_cells, size - first)));
  });
}

}  // namespace inspan::solvers
