// How strips are cut along Z. A short tile spends more of its ticks filling the pipeline; a tall one can leave
// the rest of the device idle at the end.
#include <cmath>
#include <limits>
#include <numeric>

#include "lower/tiles.hpp"

namespace inspan::lower {
namespace {

/// Equal strips, and what a tick costs in their first, middle and last tiles.
struct StripKind {
  std::int64_t rows;
  std::array<double, 3> cost;
  auto operator<=>(const StripKind&) const = default;

  double cost_of(std::int64_t tile, std::int64_t tiles) const {
    if (tiles == 1) return std::max(cost[0], cost[2]);
    return tile == 0 ? cost[0] : tile + 1 == tiles ? cost[2] : cost[1];
  }
  /// The sum over its tiles of ticks per unit of time.
  double speed(std::int64_t tiles) const {
    return tiles == 1 ? 1 / cost_of(0, 1) : 1 / cost[0] + 1 / cost[2] + static_cast<double>(tiles - 2) / cost[1];
  }
  double time(std::int64_t tiles, int fill) const { return static_cast<double>(rows + tiles * fill) / speed(tiles); }

  /// The fewest tiles that each take at most `limit`, or one for each row if none will do.
  std::int64_t tiles_within(double limit, int fill) const {
    if (time(1, fill) <= limit) return 1;
    const double middle = limit / cost[1] - fill;
    const double ends = limit / cost[0] + limit / cost[2] - 2 * fill;
    const double more = middle > 0 ? std::ceil((static_cast<double>(rows) - ends) / middle) : 1e18;
    return static_cast<std::int64_t>(std::min(2 + std::max(more, 0.0), static_cast<double>(rows)));
  }
};

/// The least time for a tile at which the strips make at most `most` tiles.
double tile_time(const std::map<StripKind, std::int64_t>& kinds, int fill, std::int64_t most) {
  double low = 0;
  double high = 0;
  for (const auto& [kind, strips] : kinds) {
    low = std::max(low, (fill + 1) * kind.cost_of(0, 1));
    high = std::max(high, kind.time(1, fill));
  }
  while (high > low * 1.001) {
    const double middle = std::sqrt(low * high);
    std::int64_t tiles = 0;
    for (const auto& [kind, strips] : kinds) tiles += strips * kind.tiles_within(middle, fill);
    (tiles <= most ? high : low) = middle;
  }
  return high * 1.000001;
}

double best_tile_time(const std::map<StripKind, std::int64_t>& kinds, int fill, int units, int resident) {
  // Tiles that should take equally long do not quite, and the device idles for this part of the last one.
  constexpr double straggle = 0.7;
  // A half-empty multiprocessor runs its tiles faster, but not in proportion: they wait on their own results.
  constexpr double least_load = 0.55;
  constexpr int most_waves = 24;
  std::pair best{std::numeric_limits<double>::infinity(), 0.0};
  for (int load = 1; load <= most_waves * resident; load += load < resident ? 1 : resident) {
    const double limit = tile_time(kinds, fill, std::int64_t{units} * load);
    double work = 0;
    std::int64_t tiles = 0;
    for (const auto& [kind, strips] : kinds) {
      const std::int64_t each = kind.tiles_within(limit, fill);
      tiles += strips * each;
      work += static_cast<double>(strips * each) * kind.time(each, fill);
    }
    const auto slots = std::int64_t{units} * resident;
    const double waves = tiles > slots ? static_cast<double>(ceil_div(tiles, slots))
                                       : std::max(static_cast<double>(ceil_div(tiles, units)) / resident, least_load);
    best = std::min(best, {limit * waves + straggle * work / static_cast<double>(tiles), limit});
  }
  return best.second;
}

/// Into how many tiles to cut each of some strips, so that threads that take them from a queue finish soonest.
std::int64_t cuts_for_threads(std::int64_t rows, std::int64_t strips, std::int64_t fill, int threads) {
  // Neither tiles nor threads are quite alike, so some thread idles for this part of a tile.
  constexpr double straggle = 0.3;
  constexpr int most_for_a_thread = 24;
  std::pair best{std::numeric_limits<double>::infinity(), std::int64_t{1}};
  for (std::int64_t cuts = 1;
       threads > 1 && cuts <= std::min(rows, ceil_div(std::int64_t{most_for_a_thread} * threads, strips)); ++cuts) {
    const double turns = static_cast<double>(ceil_div(cuts * strips, threads)) + straggle;
    best = std::min(best, {turns * static_cast<double>(ceil_div(rows, cuts) + fill), cuts});
  }
  return best.second;
}

}  // namespace

Tiling Tiler::for_cores(const Region& region, std::span<const Site> sites, int threads) const {
  constexpr int rows_for_a_filled_row = 96;
  const std::vector<Tile> all = strips(region);
  std::int64_t rows = 0;
  for (const Tile& strip : all) rows += strip.size[Z];
  // Levels start and stop as they are needed, so on average half of the overlap is computed.
  const std::int64_t fill = 1 + region.depth * (pass_.reach[Z][0] + pass_.reach[Z][1]) / 2;
  const std::int64_t kinds = pass_.rank == 1 ? 1 : count(all);
  std::int64_t cuts = cuts_for_threads(rows / kinds, kinds, fill, threads);
  // Neighbouring tiles that are not too tall find their overlap in the cache.
  if (pass_.rank == 2 && kinds > 4) cuts = std::max(cuts, rows / kinds / (fill * rows_for_a_filled_row));

  std::vector<Tile> tiles;
  for (const Tile& strip : all) {
    const std::int64_t parts =
        std::min<std::int64_t>(pass_.rank == 1 ? ceil_div(cuts * strip.size[Z], rows) : cuts, strip.size[Z]);
    for (std::int64_t i = 0; i < parts; ++i) tiles.push_back(cut(region, strip, part({0, strip.size[Z]}, i, parts)));
  }
  // Large tiles first, so that the threads finish together.
  const auto order = [](const Tile& tile) {
    return std::pair(-(tile.size[Z] / 4 + 1L) * tile.size[Y] * tile.size[X] / 1024, tile.at[Z]);
  };
  std::stable_sort(tiles.begin(), tiles.end(), [&](const Tile& a, const Tile& b) { return order(a) < order(b); });
  return mark_sites(pass_, std::move(tiles), region, sites, grain_.slack);
}

Tiling Tiler::for_waves(const Region& region, std::span<const Site> sites, int units, int resident,
                        const std::array<double, 8>& tick_cost) const {
  const std::vector<Tile> all = strips(region);
  const int fill = 1 + region.depth * pass_.reach[Z][0] + pipeline_.tail(region.depth);
  const auto kind_of = [&](const Tile& strip) {
    const auto cost_at = [&](std::int64_t row) { return tick_cost.at(cut(region, strip, {row, row + 1}).edges); };
    return StripKind{strip.size[Z], {cost_at(0), cost_at(strip.size[Z] / 2), cost_at(strip.size[Z] - 1)}};
  };
  std::map<StripKind, std::int64_t> kinds;
  for (const Tile& strip : all) ++kinds[kind_of(strip)];
  const double limit = best_tile_time(kinds, fill, units, resident);

  std::vector<Tile> tiles;
  for (const Tile& strip : all) {
    const StripKind kind = kind_of(strip);
    const std::int64_t parts = kind.tiles_within(limit, fill);
    double end = 0;
    for (std::int64_t i = 0, start = 0; i < parts; ++i) {
      end += kind.time(parts, fill) / kind.cost_of(i, parts) - fill;
      const std::int64_t stop =
          i + 1 == parts ? kind.rows
                         : std::clamp<std::int64_t>(std::llround(end), start + 1, kind.rows - (parts - 1 - i));
      tiles.push_back(cut(region, strip, {std::exchange(start, stop), stop}));
    }
  }
  // Tiles that run together then share their overlaps in the cache.
  std::stable_sort(tiles.begin(), tiles.end(), [](const Tile& a, const Tile& b) { return a.at[Z] < b.at[Z]; });
  return mark_sites(pass_, std::move(tiles), region, sites, grain_.slack);
}

}  // namespace inspan::lower
