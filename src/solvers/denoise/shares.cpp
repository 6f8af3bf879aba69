#include "solvers/denoise/shares.hpp"

namespace inspan::solvers {

void tour_in_shares(Team& team, const Job& job, Denoiser& denoiser, const ImageStore& input, const Tiling& tiling,
                    SharedWriter& output) {
  const Ranks& ranks = team.options().ranks;
  const std::size_t down = job.info.axes.find_first_of("zyx");
  const std::int64_t rows = tiling.shape()[down];
  const auto [first, end] = ranks.equal_share(rows);
  Shape shape = tiling.shape();
  // With more ranks than rows, some read a row that they do not write.
  shape[down] = std::max<std::int64_t>(end - first, 1);
  ImageStore samples(Image({job.info.sample, shape, job.info.axes}));
  for (std::int64_t number = 0; number < tiling.count(); ++number) {
    const Tile tile = tiling.tile(number);
    Shape origin = tile.outer.first;
    origin[down] += first;
    input.read(origin, samples.load());
    denoiser.run(team, samples, tile, Share{ranks, first, rows});

    Region kept = tile.inner;
    kept.first[down] = std::max(tile.inner.first[down], origin[down]);
    kept.shape[down] =
        std::min(tile.inner.first[down] + tile.inner.shape[down], tile.outer.first[down] + end) - kept.first[down];
    Shape place = kept.first;
    for (std::size_t a = 0; a < place.size(); ++a) place[a] -= job.wanted.first[a], kept.first[a] -= origin[a];
    if (kept.shape[down] > 0) output.write(place, samples.load(), kept);
  }
}

}  // namespace inspan::solvers
