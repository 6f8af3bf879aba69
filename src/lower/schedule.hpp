#pragma once

#include <array>
#include <compare>

namespace inspan::lower {

/// How a device runs a pass. It changes the speed and never the result, and does not depend on the grid's size.
struct Schedule {
  int depth = 1;           ///< The most steps in one launch.
  int width = 0;           ///< Of a strip with its overlap, in cells along X.
  int height = 1;          ///< The same along Y.
  int cells = 1;           ///< Along X: a CPU's vectors in a block, or a GPU thread's cells.
  int rows = 1;            ///< Along Y: a GPU thread's rows.
  int unroll = 1;          ///< A CPU's vectors that are computed side by side, or a GPU's ticks in a loop.
  int prefetch = 0;        ///< In rows.
  int resident = 1;        ///< Tiles that must fit on one of a GPU's multiprocessors at once.
  int variants = 2;        ///< GPU code for all edges; then also for the interior; then also for the side edges alone.
  bool any_depth = false;  ///< A GPU's code serves fewer steps than `depth`, at some cost. A CPU's always does.

  /// If not 0, a GPU runs bricks of at most this many threads instead of strips. A brick's window follows the grid's
  /// size. Only one of depth 1 has a `width`, its greatest.
  int block = 0;
  int planes = 1;  ///< Along Z: the cells of a brick's thread.

  /// One work-item walks each strip, with vectors of `cells`.
  bool pipelined = false;

  bool bricks() const { return block > 0; }
  std::array<int, 3> patch() const { return {planes, rows, cells}; }
  int threads() const { return pipelined ? 1 : bricks() ? block : width / cells * (height / rows); }
  auto operator<=>(const Schedule&) const = default;
};

}  // namespace inspan::lower
