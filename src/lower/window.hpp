#pragma once

#include "lower/tiles.hpp"

namespace inspan::lower {

/// How a CPU cuts one launch into strips. Its code takes any window, so the window follows the grid and the depth,
/// and keeps the schedule's bytes of delay lines.
struct Window {
  /// A seam must fall on a cache line of each row. Unless the rows are `aligned` alike, that takes some slack.
  Window(const Pass& pass, const Schedule& schedule, const Region& region, int lanes, bool aligned);

  Schedule shape;  ///< The schedule, with this launch's depth, width and height.
  int seam = 1;
  int slack = 0;
  /// On X and Y, about how many strips there are, and the cells that they sweep together.
  Index3 strips{1, 1, 1};
  Index3 swept{};
};

/// Whether the arrays of a launch are better left in the last cache than written past it.
constexpr bool stays_in_cache(double bytes, std::int64_t cache_bytes) {
  return bytes <= 0.7 * static_cast<double>(cache_bytes);
}

}  // namespace inspan::lower
