#pragma once

#include "lower/tiles.hpp"

namespace inspan::lower {

/// The pipeline of a schedule that does not walk: nothing lags, so a tap's age is minus its offset on Z.
Pipeline standing_pipeline(const Pass& pass);

/// How one launch is cut into bricks.
struct Brickwork {
  std::array<int, 3> threads{};  ///< Of a block, along each axis.
  std::int64_t bricks = 0;

  int block() const { return threads[Z] * threads[Y] * threads[X]; }
};

/// Cuts launches of a brick schedule. A brick is a Tile whose window is placed on Z as it is on Y and X.
///
/// On X, windows start at multiples of `granule`. On Z and Y, a window that meets a rim has that side of the grid
/// between two threads' patches, so that only the outer cells of a patch need the boundary rule.
class Bricklayer {
 public:
  Bricklayer(const Pass& pass, const Schedule& schedule, int granule)
      : pass_(pass), schedule_(schedule), granule_(granule) {}

  /// Whether it can cut any region of a grid of at least this size, for this many steps or fewer.
  bool can_cut(const Index3& size, int depth) const;
  /// The block that leaves the busiest of some multiprocessors the least to do.
  Brickwork plan(const Region& region, int units) const;
  Tiling lay(const Region& region, std::span<const Site> sites, const Brickwork& work) const;

 private:
  struct Span {
    std::int64_t start;
    Range stored;
  };

  /// The cells around the stored ones that a window holds.
  std::array<int, 2> overlap(int axis, int depth) const;
  int fewest_threads(int axis, int depth) const;
  /// The window that stores from `next` on.
  Span span(const Region& region, int axis, int window, std::int64_t next) const;
  std::vector<Span> spans(const Region& region, int axis, int window) const;
  /// Each number of threads that needs fewer windows than any less would, with that number of windows.
  std::vector<std::pair<int, std::int64_t>> choices(const Region& region, int axis, int most_threads) const;
  Brickwork plan_one_step(const Region& region) const;

  const Pass& pass_;
  Schedule schedule_;
  int granule_;
};

}  // namespace inspan::lower
