#include "solvers/denoise/tiling.hpp"

#include <algorithm>

#include "solvers/denoise/job.hpp"

namespace inspan::solvers {
namespace {

/// Tiles of this many cells keep a GPU busy, and leave enough of them to read and write during the computing.
constexpr double comfortable_cells = 1 << 25;
/// Small grids are taken several at a time, up to this many cells, so that all cores can decode.
constexpr double batch_cells = 1 << 22;
constexpr double good_efficiency = 0.85, least_efficiency = 0.1;

/// One axis of the wanted region, with the margins that lie within the image.
struct Span {
  std::int64_t first, size, reach;

  /// The least length of tile with which that many cover it.
  std::int64_t length_for(std::int64_t tiles) const { return (size + 2 * reach * (tiles - 1) + tiles - 1) / tiles; }
  /// 0 if none is left between the margins.
  std::int64_t tiles_of(std::int64_t length) const {
    if (length >= size || length <= 2 * reach) return length >= size ? 1 : 0;
    return (size - 2 * reach + length - 2 * reach - 1) / (length - 2 * reach);
  }
  double efficiency(std::int64_t tiles) const {
    return static_cast<double>(size) / static_cast<double>(tiles * length_for(tiles));
  }
};

std::vector<Span> spans_of(const ImageInfo& info, const TileNeeds& needs) {
  std::vector<Span> spans;
  auto next = needs.reach.begin();
  for (std::size_t a = 0; a < info.shape.size(); ++a) {
    const std::int64_t reach = is_space(info.axes[a]) ? std::min(*next++, info.shape[a]) : 0;
    const std::int64_t first = std::max<std::int64_t>(needs.wanted.first[a] - reach, 0);
    spans.push_back(
        {first, std::min(needs.wanted.first[a] + needs.wanted.shape[a] + reach, info.shape[a]) - first, reach});
  }
  return spans;
}

double bytes_of(const ImageInfo& info, const TileNeeds& needs, const Shape& shape) {
  return static_cast<double>(cell_count(in_space(info, shape))) * needs.bytes_per_cell +
         static_cast<double>(cell_count(shape)) * size_of(info.sample) * needs.copies;
}

struct Choice {
  Shape shape;
  double efficiency = 0;
};

/// Cuts the first axis of space, and in a volume the second too if that wastes much less.
Choice cut_space(const ImageInfo& info, const std::vector<Span>& spans, const Shape& uncut, double most_cells) {
  constexpr std::int64_t most_across = 1024;
  const std::size_t down = info.axes.find_first_of("zyx");
  const std::size_t across = info.grid().size() == 3 ? info.axes.find_first_of("zyx", down + 1) : down;
  Choice best;
  for (std::int64_t columns = 1; columns <= (across == down ? 1 : std::min(most_across, spans[across].size));
       ++columns) {
    Shape shape = uncut;
    shape[across] = spans[across].length_for(columns);
    if (spans[across].tiles_of(shape[across]) != columns) continue;
    shape[down] = 1;
    const std::int64_t rows =
        spans[down].tiles_of(static_cast<std::int64_t>(most_cells) / cell_count(in_space(info, shape)));
    if (rows == 0) continue;
    shape[down] = spans[down].length_for(rows);
    const double efficiency =
        spans[down].efficiency(rows) * spans[across].efficiency(columns) * (columns > 1 ? 0.9 : 1);
    if (efficiency > best.efficiency) best = {shape, efficiency};
  }
  return best;
}

}  // namespace

std::optional<Tiling> Tiling::choose(const ImageInfo& info, const TileNeeds& needs) {
  const std::vector<Span> spans = spans_of(info, needs);
  const std::size_t leading = info.axes.find_first_of("zyx");
  Shape uncut;
  for (std::size_t a = 0; a < spans.size(); ++a)
    uncut.push_back(a >= leading || (info.axes[a] == 'c' && needs.colours_together) ? spans[a].size : 1);
  const auto cells = static_cast<double>(cell_count(in_space(info, uncut)));
  const double most_cells = cells * needs.memory_bytes / bytes_of(info, needs, uncut);
  Choice best;
  for (double limit = comfortable_cells; best.efficiency < good_efficiency; limit *= 2) {
    best = cut_space(info, spans, uncut, std::min(limit, most_cells));
    if (limit >= most_cells) break;
  }
  if (best.efficiency < least_efficiency) return {};
  for (std::size_t a = leading; a-- > 0 && best.shape == uncut;) {
    const double room = std::min(batch_cells / static_cast<double>(cell_count(uncut)),
                                 needs.memory_bytes / bytes_of(info, needs, uncut));
    if (uncut[a] == 1)
      best.shape[a] =
          spans[a].length_for(spans[a].tiles_of(std::max<std::int64_t>(static_cast<std::int64_t>(room), 1)));
    uncut[a] = spans[a].size;
  }
  return Tiling(info, needs, best.shape);
}

Tiling::Tiling(const ImageInfo& info, const TileNeeds& needs, Shape shape)
    : wanted_(needs.wanted), shape_(std::move(shape)), bytes_(bytes_of(info, needs, shape_)) {
  for (const Span& span : spans_of(info, needs)) {
    const std::size_t a = cuts_.size();
    const std::int64_t last_outer = span.first + span.size - shape_[a], end = wanted_.first[a] + wanted_.shape[a];
    std::vector<Cut>& cuts = cuts_.emplace_back();
    for (std::int64_t first = wanted_.first[a]; first < end; first += cuts.back().size) {
      const std::int64_t outer = std::clamp(first - span.reach, span.first, last_outer);
      cuts.push_back(
          {outer, first, (outer == last_outer ? end : std::min(end, outer + shape_[a] - span.reach)) - first});
    }
  }
}

std::int64_t Tiling::count() const {
  std::int64_t count = 1;
  for (const std::vector<Cut>& cuts : cuts_) count *= std::ssize(cuts);
  return count;
}

Tile Tiling::tile(std::int64_t number) const {
  Tile tile{Region::all_of(shape_), wanted_};
  for (std::size_t a = cuts_.size(); a-- > 0; number /= std::ssize(cuts_[a])) {
    const Cut& cut = cuts_[a][number % std::ssize(cuts_[a])];
    tile.outer.first[a] = cut.outer_first;
    tile.inner.first[a] = cut.first;
    tile.inner.shape[a] = cut.size;
  }
  return tile;
}

/// The first on which a tile keeps more than one cell.
std::size_t Tiling::band_axis() const {
  std::size_t a = 0;
  while (a + 1 < cuts_.size() && std::ssize(cuts_[a]) == wanted_.shape[a]) ++a;
  return a;
}

std::int64_t Tiling::tiles_in_a_band() const {
  std::int64_t count = 1;
  for (std::size_t a = band_axis() + 1; a < cuts_.size(); ++a) count *= std::ssize(cuts_[a]);
  return count;
}

Region Tiling::band(std::int64_t tile_number) const {
  Region band = tile(tile_number).inner;
  for (std::size_t a = band_axis() + 1; a < cuts_.size(); ++a)
    band.first[a] = wanted_.first[a], band.shape[a] = wanted_.shape[a];
  return band;
}

}  // namespace inspan::solvers
