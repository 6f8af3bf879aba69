#include "lower/tiles.hpp"

#include <climits>
#include <stdexcept>

namespace inspan::lower {
namespace {

/// Ticks are counted in ints.
constexpr std::int64_t longest_walk = 1 << 28;

int narrow(std::int64_t value) { return static_cast<int>(value); }

Range stored_range(const Tile& tile, int axis) {
  return Range{tile.stored[axis][0], tile.stored[axis][1]}.moved(tile.at[axis]);
}

}  // namespace

std::vector<Tiler::Span> Tiler::spans(const Region& region, int axis) const {
  const Range output = region.output[axis];
  const int window = axis == X ? schedule_.width : schedule_.height;
  const int granule = axis == X ? grain_.granule : 1;
  const int slack = axis == X ? grain_.slack : 0;
  const auto needed = [&](Range stored) { return pass_.needed(axis, stored, region.depth, region.extent[axis]); };
  const auto aligned_start = [&](std::int64_t start) {
    const Range interior = pass_.interior(Y, region.extent[Y]);
    if (start < interior.lo) return round_down(start, schedule_.rows);
    return start + window > interior.hi ? start - floor_mod(start - region.extent[Y], schedule_.rows) : start;
  };
  std::vector<Span> result;
  for (std::int64_t next = output.lo; next < output.hi;) {
    std::int64_t start = round_down(needed({next, output.hi}).lo, granule);
    if (axis == Y && grain_.patches) start = aligned_start(start);
    const bool last = needed(output).hi <= start + window;
    const std::int64_t end = last ? output.hi
                                  : round_down(start + window - region.depth * pass_.reach[axis][1] - slack,
                                               axis == X ? grain_.seam_granule : 1);
    if (end <= next) throw std::logic_error("a schedule's window is narrower than its overlap");
    Span span{{start, needed({next, std::min(end + slack, output.hi)}).hi}, {next, end}};
    // The pieces of a 1D grid are alike but for the outer two at each end, and share a tile.
    if (pass_.rank == 1 && result.size() >= 2 && result.back().stored.size() == span.stored.size()) {
      span.repeats = std::clamp<std::int64_t>((output.hi - next - 2 * window) / span.stored.size(), 1, longest_walk);
    }
    next += span.repeats * span.stored.size();
    result.push_back(span);
  }
  return result;
}

std::vector<Tile> Tiler::strips(const Region& region) const {
  std::vector<Tile> tiles;
  const std::vector<Span> across = spans(region, X);
  const std::vector<Span> down = spans(region, Y);
  const Range rows = region.output[Z];
  for (std::int64_t z = rows.lo; z < rows.hi; z += longest_walk) {
    for (const Span& y : down) {
      for (const Span& x : across) {
        Tile strip{.at = {z, y.window.lo, x.window.lo}, .size = {0, narrow(y.window.size()), narrow(x.window.size())}};
        for (const auto& [axis, span] : {std::pair(Y, y), std::pair(X, x)}) {
          strip.stored[axis][0] = narrow(span.stored.lo - span.window.lo);
          strip.stored[axis][1] = narrow(span.stored.hi - span.window.lo);
        }
        strip.x_step = pass_.rank == 1 ? narrow(x.stored.size()) : 0;
        tiles.push_back(cut(region, strip, {0, pass_.rank == 1 ? x.repeats : std::min(rows.hi - z, longest_walk)}));
      }
    }
  }
  return tiles;
}

Tile Tiler::cut(const Region& region, const Tile& strip, Range rows) const {
  Tile tile = strip;
  tile.size[Z] = tile.stored[Z][1] = narrow(rows.size());
  if (pass_.rank == 1) {
    tile.at[X] += rows.lo * tile.x_step;
  } else {
    tile.at[Z] += rows.lo;
    tile.lead = narrow(tile.at[Z] - pass_.needed(Z, stored_range(tile, Z), region.depth, region.extent[Z]).lo);
  }
  tile.edges = edges(region, tile);
  return tile;
}

Axes Tiler::edges(const Region& region, const Tile& tile) const {
  // What a walk loads: whole windows, for as long as the pipeline runs.
  const Range ticks{-tile.lead - pipeline_.longest_lag, tile.size[Z] + pipeline_.tail(region.depth)};
  Box loaded{ticks.moved(tile.at[Z]), Range{0, schedule_.height}.moved(tile.at[Y]),
             Range{0, schedule_.width}.moved(tile.at[X])};
  Box computed = loaded;
  computed[Z] = pass_.needed(Z, stored_range(tile, Z), region.depth, region.extent[Z]);
  if (pass_.rank == 1) computed[X] = loaded[X] = loaded[X].grown(0, ticks.hi * tile.x_step);

  Axes axes = 0;
  for (int user_axis = 0; user_axis < pass_.rank; ++user_axis) {
    const int axis = internal_axis(pass_.rank, user_axis);
    const bool inside = region.readable[axis].contains(loaded[axis]) &&
                        pass_.interior(axis, region.extent[axis]).contains(computed[axis]);
    if (!inside) axes |= 1U << axis;
  }
  if (tile.stored[X][0] % grain_.granule != 0 || tile.stored[X][1] % grain_.granule != 0) axes |= 1U << X;
  if (grain_.patches && pass_.rank > 1 && !is_aligned(region, loaded)) axes |= 1U << Z;
  return axes;
}

bool Tiler::is_aligned(const Region& region, const Box& window) const {
  return std::ranges::all_of(std::array{Y, X}, [&](int axis) {
    const int patch = axis == Y ? schedule_.rows : grain_.granule;
    const Range interior = pass_.interior(axis, region.extent[axis]);
    return (window[axis].lo >= interior.lo || window[axis].lo % patch == 0) &&
           (window[axis].hi <= interior.hi || (region.extent[axis] - window[axis].lo) % patch == 0);
  });
}

Tiling mark_sites(const Pass& pass, std::vector<Tile> tiles, const Region& region, std::span<const Site> sites,
                  int slack) {
  const Mark end{.at = {INT_MAX}};
  Tiling tiling{std::move(tiles), {end}};
  for (Tile& tile : tiling.tiles) {
    Box stored{stored_range(tile, Z), stored_range(tile, Y), stored_range(tile, X)};
    if (pass.rank == 1)
      stored = {Range{0, 1}, stored[Y], stored[X].grown(0, std::int64_t{tile.size[Z] - 1} * tile.x_step)};
    Box computed{};
    for (int axis = 0; axis < 3; ++axis)
      computed[axis] =
          pass.needed(axis, stored[axis].grown(0, axis == X ? slack : 0), region.depth - 1, region.extent[axis]);

    const int first = count(tiling.marks);
    for (int column = 0; column < count(sites); ++column) {
      const Site& site = sites[column];
      for_each_image(pass, region.extent, site.cell, site.adds ? computed : stored, [&](const Index3& at) {
        const std::int64_t x = at[X] - tile.at[X];
        Range rows{at[Z] - tile.at[Z], at[Z] - tile.at[Z] + 1};
        if (pass.rank == 1) {
          const Range columns = site.adds ? Range{0, tile.size[X]} : Range{tile.stored[X][0], tile.stored[X][1]};
          rows = Range{floor_div(x - columns.hi, tile.x_step) + 1, floor_div(x - columns.lo, tile.x_step) + 1} &
                 Range{0, tile.size[Z]};
        }
        for (std::int64_t row = rows.lo; row < rows.hi; ++row) {
          tiling.marks.push_back({{narrow(row), narrow(at[Y] - tile.at[Y]), narrow(x - row * tile.x_step)},
                                  pass.stored_channel(site.field),
                                  column,
                                  site.adds ? 1 : 0});
        }
      });
    }
    if (count(tiling.marks) == first) continue;
    std::stable_sort(tiling.marks.begin() + first, tiling.marks.end(),
                     [](const Mark& a, const Mark& b) { return a.at[Z] < b.at[Z]; });
    tile.first_mark = first;
    tiling.marks.push_back(end);
  }
  return tiling;
}

}  // namespace inspan::lower
