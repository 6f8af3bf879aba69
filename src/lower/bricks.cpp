#include "lower/bricks.hpp"

#include <stdexcept>

namespace inspan::lower {
namespace {

/// The most that every GPU allows along each axis of a block.
constexpr int longest_block = 64;

}  // namespace

Pipeline standing_pipeline(const Pass& pass) {
  return {.lag = std::vector<int>(pass.stages.size()), .lines = std::vector<DelayLine>(pass.stages.size())};
}

std::array<int, 2> Bricklayer::overlap(int axis, int depth) const {
  if (schedule_.depth == 1) return {};
  return {depth * pass_.reach[axis][0], depth * pass_.reach[axis][1]};
}

int Bricklayer::fewest_threads(int axis, int depth) const {
  const auto [below, above] = overlap(axis, depth);
  const int granule = axis == X ? granule_ : 1;
  return static_cast<int>(ceil_div(round_up(below, granule) + round_up(above, granule), schedule_.patch()[axis])) + 1;
}

bool Bricklayer::can_cut(const Index3& size, int depth) const {
  int threads = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [below, above] = pass_.reach[axis];
    const int between_rims =
        depth * (below + above) + std::max(pass_.rim[axis][0], 0) + std::max(pass_.rim[axis][1], 0);
    const bool aligns = axis != X && schedule_.patch()[axis] > 1 && !pass_.periodic[axis];
    if ((aligns && size[axis] < between_rims) || fewest_threads(axis, depth) > longest_block) return false;
    threads *= fewest_threads(axis, depth);
  }
  return threads <= schedule_.block;
}

Bricklayer::Span Bricklayer::span(const Region& region, int axis, int window, std::int64_t next) const {
  const std::int64_t extent = region.extent[axis];
  const std::int64_t last = region.output[axis].hi;
  const int patch = schedule_.patch()[axis];
  const Range held = pass_.needed(axis, {next, last}, schedule_.depth == 1 ? 0 : region.depth, extent);
  const auto from = [&](std::int64_t start) {
    const std::int64_t end = round_down(start + window - overlap(axis, region.depth)[1], axis == X ? granule_ : 1);
    return Span{start, {next, held.hi <= start + window ? last : end}};
  };
  if (axis == X) return from(round_down(held.lo, granule_));
  if (patch == 1 || pass_.periodic[axis]) return from(held.lo);

  const Range interior = pass_.interior(axis, extent);
  const auto used = [&](const Span& span) { return pass_.needed(axis, span.stored, region.depth, extent); };
  Span span = from(held.lo);
  if (used(span).lo >= interior.lo)
    return used(span).hi <= interior.hi ? span : from(extent + round_down(held.lo - extent, patch));
  span = from(round_down(held.lo, patch));
  if (used(span).hi > interior.hi && extent % patch != 0)
    span.stored.hi = interior.hi - std::int64_t{region.depth} * pass_.reach[axis][1];
  return span;
}

std::vector<Bricklayer::Span> Bricklayer::spans(const Region& region, int axis, int window) const {
  std::vector<Span> all;
  for (std::int64_t next = region.output[axis].lo; next < region.output[axis].hi; next = all.back().stored.hi) {
    if (all.emplace_back(span(region, axis, window, next)).stored.empty())
      throw std::logic_error("a brick is narrower than its overlap");
  }
  return all;
}

std::vector<std::pair<int, std::int64_t>> Bricklayer::choices(const Region& region, int axis, int most_threads) const {
  std::vector<std::pair<int, std::int64_t>> found;
  for (int threads = fewest_threads(axis, region.depth); threads <= most_threads; ++threads) {
    const std::int64_t windows = count(spans(region, axis, threads * schedule_.patch()[axis]));
    if (found.empty() || windows < found.back().second) found.emplace_back(threads, windows);
    if (windows == 1) break;
  }
  return found;
}

/// Nothing overlaps, so blocks are as full as they can be, with long rows.
Brickwork Bricklayer::plan_one_step(const Region& region) const {
  Brickwork work{.threads = {1, 1, 1}, .bricks = 1};
  for (const int axis : {X, Y, Z}) {
    const int room = axis == X ? schedule_.width / schedule_.cells : schedule_.block / work.block();
    const std::int64_t patches = ceil_div(region.output[axis].size(), schedule_.patch()[axis]);
    const std::int64_t windows = ceil_div(patches, std::min(room, longest_block));
    work.threads[axis] = static_cast<int>(ceil_div(patches, windows));
    work.bricks *= windows;
  }
  return work;
}

Brickwork Bricklayer::plan(const Region& region, int units) const {
  // A brick's start and end take about as long as the work of this many more threads.
  constexpr int start_threads = 128;
  if (schedule_.depth == 1) return plan_one_step(region);
  const auto along = [&](int axis) { return choices(region, axis, longest_block); };
  const std::array options{along(Z), along(Y), along(X)};
  Brickwork best;
  double least = std::numeric_limits<double>::infinity();
  for (const auto& [x, across] : options[X]) {
    for (const auto& [y, down] : options[Y]) {
      for (const auto& [z, deep] : options[Z]) {
        const Brickwork work{.threads = {z, y, x}, .bricks = across * down * deep};
        if (work.block() > schedule_.block) break;
        // Short rows waste parts of the memory's lines.
        const double cost =
            static_cast<double>(ceil_div(work.bricks, units)) * (work.block() * (1 + 0.5 / x) + start_threads);
        if (cost >= least) continue;
        least = cost;
        best = work;
      }
    }
  }
  return best;
}

Tiling Bricklayer::lay(const Region& region, std::span<const Site> sites, const Brickwork& work) const {
  const auto window = [&](int axis) { return work.threads[axis] * schedule_.patch()[axis]; };
  const std::vector<Span> down = spans(region, Y, window(Y));
  const std::vector<Span> across = spans(region, X, window(X));
  std::vector<Tile> tiles;
  for (const Span& z : spans(region, Z, window(Z))) {
    for (const Span& y : down) {
      for (const Span& x : across) {
        Tile& tile = tiles.emplace_back();
        for (const auto& [axis, span] : {std::pair(Z, z), std::pair(Y, y), std::pair(X, x)}) {
          tile.at[axis] = span.start;
          tile.size[axis] = window(axis);
          tile.stored[axis][0] = static_cast<int>(span.stored.lo - span.start);
          tile.stored[axis][1] = static_cast<int>(span.stored.hi - span.start);
        }
      }
    }
  }
  return mark_sites(pass_, std::move(tiles), region, sites);
}

}  // namespace inspan::lower
