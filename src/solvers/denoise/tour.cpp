#include "solvers/denoise/tour.hpp"

#include <future>

namespace inspan::solvers {
namespace {

Shape minus(Shape position, const Shape& origin) {
  for (std::size_t a = 0; a < position.size(); ++a) position[a] -= origin[a];
  return position;
}

/// Nothing unless the region is one stretch of the image's samples.
std::span<const std::byte> stretch_of(const Image& image, const Region& region) {
  std::int64_t stride = size_of(image.info().sample), size = stride, first = 0;
  for (std::size_t a = region.shape.size(); a-- > 0; stride *= image.info().shape[a]) {
    if (region.shape[a] > 1 && size != stride) return {};
    first += region.first[a] * stride;
    size *= region.shape[a];
  }
  return image.bytes().subspan(first, size);
}

}  // namespace

void tour(const ImageStore& input, const Tiling& tiling, int threads, const TileWork& work, const TileWork& finish) {
  const std::int64_t count = tiling.count();
  const auto policy = count > 1 ? std::launch::async : std::launch::deferred;
  std::vector<ImageStore> buffers;
  while (std::ssize(buffers) < std::min<std::int64_t>(count, finish ? 3 : 2))
    buffers.emplace_back(Image({input.info().sample, tiling.shape(), input.info().axes}));
  const auto buffer = [&](std::int64_t number) -> ImageStore& { return buffers[number % buffers.size()]; };
  const auto read = [&](std::int64_t number) {
    input.read(tiling.tile(number).outer.first, buffer(number).load(), threads);
  };
  std::future<void> reading = std::async(std::launch::deferred, read, 0), finishing;
  for (std::int64_t number = 0; number < count; ++number) {
    reading.get();
    if (number + 1 < count) reading = std::async(policy, read, number + 1);
    work(buffer(number), tiling.tile(number));
    if (finishing.valid()) finishing.get();
    if (finish) finishing = std::async(policy, finish, buffer(number), tiling.tile(number));
  }
  if (finishing.valid()) finishing.get();
}

TileWork joining(const Tiling& tiling, Append append, const std::filesystem::path& scratch_folder) {
  struct State {
    std::int64_t next = 0;
    std::optional<ImageStore> band;
  };
  return [=, append = std::move(append), state = std::make_shared<State>()](ImageStore samples, const Tile& tile) {
    const Image& image = samples.load();
    const Region band = tiling.band(state->next++), kept{minus(tile.inner.first, tile.outer.first), tile.inner.shape};
    if (const auto stretch = stretch_of(image, kept); band == tile.inner && !stretch.empty()) return append(stretch);
    if (!state->band || state->band->info().shape != band.shape) {
      state->band.reset();
      const ImageInfo info{image.info().sample, band.shape, image.info().axes};
      state->band = scratch_folder.empty() ? ImageStore(Image(info)) : ImageStore::scratch(info, scratch_folder);
    }
    state->band->write(minus(tile.inner.first, band.first), image, kept);
    if (state->next % tiling.tiles_in_a_band() == 0) state->band->visit(append);
  };
}

}  // namespace inspan::solvers
