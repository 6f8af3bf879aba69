// Three panels side by side: before, after, and what was removed. A colour picture has one row of them, and any other
// image a row for each channel.
#include "solvers/denoise/comparison.hpp"

#include <algorithm>
#include <cmath>

namespace inspan::solvers {
namespace {

/// A cell is a pixel, since scaling down would hide the noise.
constexpr std::int64_t longest_side = 1024, most_rows = 6, gap = 8;

std::vector<double> cells_of(ImageStore store, std::int64_t channel) {
  std::vector<double> cells(cell_count(store.info().grid()));
  store.load().widen_part({0, channel}, 0, std::span(cells));
  return cells;
}

/// What is black and what is white: all but the darkest and brightest thousandth.
Extremes window_for(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return {0, 1};
  std::ranges::sort(values);
  const double low = values[values.size() / 1000], high = values[values.size() - 1 - values.size() / 1000];
  return {low, high > low ? high : low + 1};
}

}  // namespace

Comparison::Comparison(const Job& job) : job_(job), region_(job.wanted) {
  if (job.options.compare.empty()) return;
  int shown = 0;
  for (std::size_t a = region_.shape.size(); a-- > 0;) {
    const char axis = job.info.axes[a];
    const std::int64_t size = std::min(region_.shape[a], axis == 'c' ? std::min(job.info.colours(), most_rows)
                                                         : is_space(axis) && shown++ < 2 ? longest_side
                                                                                         : 1);
    if (axis != 'c') region_.first[a] += (region_.shape[a] - size) / 2;
    region_.shape[a] = size;
  }
  before_.emplace(Image(region_info(job.info, region_)));
  after_.emplace(Image(region_info(job.info, region_)));
}

void Comparison::take(std::optional<ImageStore>& into, const ImageStore& samples, const Tile& tile) const {
  if (!into) return;
  Region shared = region_;
  Shape place(region_.shape.size());
  for (std::size_t a = 0; a < place.size(); ++a) {
    const std::int64_t first = std::max(region_.first[a], tile.inner.first[a]);
    shared.shape[a] = std::min(region_.first[a] + region_.shape[a], tile.inner.first[a] + tile.inner.shape[a]) - first;
    if (shared.shape[a] <= 0) return;
    shared.first[a] = first - tile.outer.first[a];
    place[a] = first - region_.first[a];
  }
  into->write(place, samples.read(shared), Region::all_of(shared.shape));
}

void Comparison::write(const Denoiser& denoiser) const {
  if (!before_) return;
  const Shape grid = before_->info().grid();
  const std::int64_t channels = before_->info().channels(), height = grid[grid.size() - 2], width = grid.back();
  const bool colour = job_.info.colours() == 3 && job_.info.axes.ends_with('c');
  const std::int64_t depth = colour ? 3 : 1, across = 3 * (width + gap) - gap;
  Image picture({Sample::uint8, {channels / depth * (height + gap) - gap, across, depth}, "yxc"});
  std::ranges::fill(picture.bytes(), std::byte{255});
  for (std::int64_t c = 0; c < channels; ++c) {
    const std::vector<double> before = cells_of(*before_, c), after = cells_of(*after_, c);
    Extremes window = window_for(before);
    for (int other = 0; colour && other < 3; ++other) window.add(window_for(cells_of(*before_, other)));
    // Mid grey is no change, and black and white are three times the noise.
    const double limit = denoiser.sigma(c) > 0 ? 3 * denoiser.sigma(c) : (window.high - window.low) / 20;
    for (std::int64_t i = 0; i < height * width; ++i) {
      const std::array levels{(before[i] - window.low) / (window.high - window.low),
                              (after[i] - window.low) / (window.high - window.low),
                              0.5 + 0.5 * (before[i] - after[i]) / limit};
      for (std::int64_t panel = 0; panel < 3; ++panel) {
        const std::int64_t pixel =
            (c / depth * (height + gap) + i / width) * across + panel * (width + gap) + i % width;
        picture.bytes()[pixel * depth + c % depth] =
            static_cast<std::byte>(std::lround(255 * std::min(1.0, std::max(0.0, levels[panel]))));
      }
    }
  }
  write_image(job_.options.compare, picture);
}

}  // namespace inspan::solvers
