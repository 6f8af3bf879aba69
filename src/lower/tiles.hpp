#pragma once

#include <map>
#include <span>
#include <vector>

#include "lower/pipeline.hpp"
#include "lower/schedule.hpp"

/// Declares types for both the library and generated code, which gets them as the string `name`.
#define INSPAN_SHARED(name, ...) \
  __VA_ARGS__                    \
  inline constexpr const char* name = #__VA_ARGS__;

namespace inspan::lower {

/// The 64-bit integer of generated code, which each dialect spells in its own way.
using wide = long long;  // NOLINT(*-identifier-naming)

// A Tile is a strip's walk along Z. It needs nothing from other tiles of the same launch.
//   at          Z of its first stored row; Y and X of its window's first cell
//   size        rows that it stores; cells of the window that it uses on Y and X
//   stored      on Y and X, the cells of the window that it stores
//   lead        ticks before the first stored row enters
//   x_step      a 1D grid has no Z, so there each row is the next piece of X, this far on
//   edges       the Axes on which it meets a rim or the end of an array
//   first_mark  its marks start here and end at one whose row is INT_MAX
// A Mark is a source or probe inside a tile, placed relative to `at`.
//   column      its column in the launch's series
//   adds        1 for a source, 0 for a probe
// NOLINTBEGIN(*-avoid-c-arrays)
INSPAN_SHARED(
    tile_types,
    struct Tile {
      wide at[3];
      int size[3];
      int stored[3][2];
      int lead;
      int x_step;
      unsigned edges;
      int first_mark;
    };
    struct Mark {
      int at[3];
      int channel_number;
      int column;
      int adds;
    };)
// NOLINTEND(*-avoid-c-arrays)

/// A source or a probe, on the whole grid.
struct Site {
  Index3 cell{};
  int field = 0;
  bool adds = false;
  auto operator<=>(const Site&) const = default;
};

/// Everything about a launch that decides its tiles.
struct Region {
  Box output{};
  Index3 extent{};
  Box readable{};  ///< Where every input can be loaded as it is.
  int depth = 1;
  auto operator<=>(const Region&) const = default;
};

struct Tiling {
  std::vector<Tile> tiles;
  std::vector<Mark> marks;
};

/// Gives each tile the sites that it computes, `slack` cells past its seam on X too. Only the tile that stores a
/// probe's cell records it.
Tiling mark_sites(const Pass& pass, std::vector<Tile> tiles, const Region& region, std::span<const Site> sites,
                  int slack = 0);

/// Cuts launches of one pass into tiles.
class Tiler {
 public:
  /// On X, windows start at multiples of `granule`, and tiles' stores meet at multiples of `seam_granule`.
  /// A tile also computes `slack` cells past its seam with the next, so that each row's seam can move that far.
  /// With `patches`, a tile that is not aligned to the sides that it meets has Z among its edges, as a GPU needs.
  struct Grain {
    int granule;
    int seam_granule;
    int slack = 0;
    bool patches = false;
  };
  Tiler(const Pass& pass, const Pipeline& pipeline, const Schedule& schedule, const Grain& grain)
      : pass_(pass), pipeline_(pipeline), schedule_(schedule), grain_(grain) {}

  /// For threads that take tiles from a queue.
  Tiling for_cores(const Region& region, std::span<const Site> sites, int threads) const;

  /// For a GPU that runs `resident` tiles on each of its `units` at once. A tile's time for a tick is
  /// `tick_cost[tile.edges]`. Heights are chosen so that all tiles take equally long and the last wave is full.
  Tiling for_waves(const Region& region, std::span<const Site> sites, int units, int resident,
                   const std::array<double, 8>& tick_cost) const;

 private:
  struct Span {
    Range window;
    Range stored;
    std::int64_t repeats = 1;
  };

  std::vector<Span> spans(const Region& region, int axis) const;
  /// The strips of a region, each as one tile over all its rows.
  std::vector<Tile> strips(const Region& region) const;
  /// Some of a strip's rows, counted from its first.
  Tile cut(const Region& region, const Tile& strip, Range rows) const;
  /// Whether each side of the grid that a window meets on Y and X lies between two threads' patches.
  bool is_aligned(const Region& region, const Box& window) const;
  Axes edges(const Region& region, const Tile& tile) const;

  const Pass& pass_;
  const Pipeline& pipeline_;
  Schedule schedule_;
  Grain grain_;
};

/// What a program made of the tilings that it was asked for lately. A run repeats a few of them many times.
template <class Made>
class TilingCache {
 public:
  template <class Make>
  const Made& find(const Region& region, std::span<const Site> sites, int threads, Make make) {
    constexpr std::size_t most = 256;
    if (made_.size() >= most || !std::equal(sites.begin(), sites.end(), sites_.begin(), sites_.end())) {
      made_.clear();
      sites_.assign(sites.begin(), sites.end());
    }
    auto found = made_.find({region, threads});
    if (found == made_.end()) found = made_.emplace(std::pair(region, threads), make()).first;
    return found->second;
  }

 private:
  std::vector<Site> sites_;
  std::map<std::pair<Region, int>, Made> made_;
};

/// Calls `visit(position)` for a cell and, on periodic axes, each image of it that lies in the box.
template <class Visit>
void for_each_image(const Pass& pass, const Index3& extent, const Index3& cell, const Box& box, Visit visit) {
  Index3 first = cell;
  Index3 end{};
  for (int axis = 0; axis < 3; ++axis) {
    if (pass.periodic[axis]) first[axis] = box[axis].lo + floor_mod(cell[axis] - box[axis].lo, extent[axis]);
    if (!box[axis].contains(first[axis])) return;
    end[axis] = pass.periodic[axis] ? box[axis].hi : first[axis] + 1;
  }
  for (std::int64_t z = first[Z]; z < end[Z]; z += extent[Z]) {
    for (std::int64_t y = first[Y]; y < end[Y]; y += extent[Y]) {
      for (std::int64_t x = first[X]; x < end[X]; x += extent[X]) visit(Index3{z, y, x});
    }
  }
}

}  // namespace inspan::lower
