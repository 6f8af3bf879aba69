#include "solvers/denoise/mask.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/common.hpp"

namespace inspan::solvers {
namespace {

/// Matches the last axes of both, and passes over those of one cell. Nothing if they differ.
std::optional<std::vector<int>> match(const Shape& mask, const Shape& image, std::int64_t least_cells) {
  std::vector<int> places(mask.size(), -1);
  auto place = static_cast<int>(image.size());
  for (std::size_t a = mask.size(); a-- > 0;) {
    if (mask[a] == 1) continue;
    while (--place >= 0 && image[place] == 1) continue;
    if (place < 0 || image[place] != mask[a]) return {};
    places[a] = place;
  }
  return cell_count(mask) >= least_cells ? std::optional(places) : std::nullopt;
}

}  // namespace

Mask::Mask(ImageStore given, const ImageInfo& image) : store(std::move(given)) {
  const ImageInfo& info = store.info();
  Shape layers = image.grid();
  const std::int64_t slice = layers.back() * (layers.size() > 1 ? layers[layers.size() - 2] : 1);
  layers.insert(layers.begin(), image.frames());
  auto places = match(info.shape, layers, slice);
  if (!places && info.axes.ends_with('c') &&
      (places = match({info.shape.begin(), info.shape.end() - 1}, layers, slice))) {
    places->push_back(-1);
    channels_ = info.channels();
    colours_ = info.colours();
  }
  if (!places) {
    throw InputError(
        fmt::format("denoise: the mask is {}, and the image {}; give a mask of its grid's shape, or of one slice",
                    to_string(info.shape), to_string(image)));
  }
  places_ = *places;
}

std::vector<std::uint8_t> Mask::inside(std::int64_t frame, const Region& cells) const {
  Region region = Region::all_of(store.info().shape);
  for (std::size_t a = 0; a < places_.size(); ++a) {
    if (places_[a] < 0) continue;
    region.first[a] = places_[a] == 0 ? frame : cells.first[places_[a] - 1];
    region.shape[a] = places_[a] == 0 ? 1 : cells.shape[places_[a] - 1];
  }
  Image part = store.read(region);
  const std::int64_t count = cell_count(region.shape) / channels_;
  part.set_info({part.info().sample, {count, channels_}, "xc"});
  std::vector<std::uint8_t> inside(cell_count(cells.shape));
  std::vector<double> values;
  for (std::int64_t first = 0; first < count; first += std::ssize(values)) {
    values.resize(std::min<std::int64_t>(count - first, 4096));
    for (std::int64_t colour = 0; colour < colours_; ++colour) {
      part.widen_part({0, colour}, first, std::span(values));
      for (std::size_t i = 0; i < values.size(); ++i) inside[first + i] |= std::abs(values[i]) > 0;
    }
  }
  for (std::int64_t first = count; first < std::ssize(inside); first += count)
    std::copy_n(inside.begin(), count, &inside[first]);
  return inside;
}

}  // namespace inspan::solvers
