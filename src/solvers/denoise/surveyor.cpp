#include "solvers/denoise/surveyor.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/common.hpp"
#include "solvers/denoise/pieces.hpp"

namespace inspan::solvers {

/// At most so many frames, evenly spread.
bool Surveyor::is_sampled(std::int64_t frame) const {
  constexpr std::int64_t most = 64;
  const std::int64_t frames = job_.info.frames();
  return frames <= most || (frame * most + frames / 2) / frames != ((frame + 1) * most + frames / 2) / frames;
}

template <class T>
void Surveyor::add_layer(const Image& samples, const Tile& tile, Layer local, Layer layer,
                         std::span<const std::uint8_t> inside) {
  const std::span<T> cells = Array<T>(*cells_).write();
  Extremes extremes;
  std::mutex mutex;
  in_pieces(cells, [&](std::int64_t first, std::span<T> piece) {
    samples.widen_part(local, first, piece);
    const auto is_bad = [](T value) { return !(std::abs(value) <= std::numeric_limits<T>::max()); };
    // Unlike a search, a count is vectorised.
    const bool any_bad = is_float(job_.info.sample) && std::ranges::count_if(piece, is_bad) > 0;
    for (std::int64_t i = 0; any_bad && i < std::ssize(piece); ++i) {
      if (is_bad(piece[i]) && (inside.empty() || inside[first + i] != 0))
        samples.refuse_cell(local, first + i, tile.outer.first);
    }
    for (std::size_t i = 0; !inside.empty() && i < piece.size(); ++i)
      piece[i] = inside[first + i] != 0 ? piece[i] : NAN;
    const Extremes found = Extremes::of<T>(piece);
    const std::scoped_lock lock(mutex);
    extremes.add(found);
  });
  Extremes& channel = extremes_[layer.channel];
  channel.add(extremes);
  if (channel.high - channel.low > 1e300) {
    throw InputError(fmt::format("denoise: values from {} to {} could overflow; rescale them to span under 1e300",
                                 channel.low, channel.high));
  }
  if (!is_sampled(layer.frame)) return;

  const std::pair key{layer.frame, layer.channel};
  if (!begun_.contains(key)) begun_.emplace(key, Progress{NoiseSample(job_.info.grid())});
  Progress& progress = begun_.at(key);
  const Region inner = in_space(job_.info, tile.inner);
  progress.sample.add<T>(cells, in_space(job_.info, tile.outer), inner);
  if (job_.model == Model::learned && !progress.spectrum) progress.spectrum.emplace(job_.info.grid());
  if (progress.spectrum) progress.spectrum->add<T>(cells, in_space(job_.info, tile.outer), inner);
  progress.extremes.add(extremes);
  progress.cells += cell_count(inner.shape);
  if (progress.cells < cell_count(job_.info.grid())) return;
  std::optional<double> sigma = job_.options.sigma.of(layer.channel);
  if (sigma) *sigma /= job_.slope();
  Survey& found = frames_[layer.channel][layer.frame] = progress.sample.result(progress.extremes, sigma);
  if (progress.spectrum && found.sigma > 0 && !found.constant())
    found.noise = progress.spectrum->result(progress.extremes).value_or(Noise{found.sigma});
  begun_.erase(key);
}

void Surveyor::add(const Image& samples, const Tile& tile) {
  const Shape grid = samples.info().grid();
  if (!cells_ || cells_->shape() != grid) cells_.emplace(job_.form.type, grid);
  const Layer first = layer_at(job_.info, tile.outer.first);
  const auto add_one = job_.form.type == Type::float32 ? &Surveyor::add_layer<float> : &Surveyor::add_layer<double>;
  for (std::int64_t t = 0; t < samples.info().frames(); ++t) {
    const auto inside =
        job_.mask ? job_.mask->inside(first.frame + t, in_space(job_.info, tile.outer)) : std::vector<std::uint8_t>();
    for (std::int64_t c = 0; c < samples.info().channels() && first.channel + c < job_.info.colours(); ++c)
      (this->*add_one)(samples, tile, {t, c}, {first.frame + t, first.channel + c}, inside);
  }
}

std::vector<Survey> Surveyor::channels() const {
  std::vector<Survey> channels;
  for (std::int64_t c = 0; c < job_.info.colours(); ++c) {
    if (extremes_[c].low > extremes_[c].high)
      throw InputError("denoise: the mask is zero everywhere; it marks the cells to denoise");
    std::vector<Survey> noisy;
    for (const auto& [frame, survey] : frames_[c]) {
      if (survey.sigma != 0 && !survey.constant()) noisy.push_back(survey);
    }
    std::ranges::stable_sort(noisy, {}, &Survey::sigma);
    Survey median =
        noisy.empty() ? Survey{.sigma = job_.options.sigma.of(c).value_or(0) / job_.slope()} : noisy[noisy.size() / 2];
    const double range = extremes_[c].high - extremes_[c].low;
    for (double& energy : median.energy) energy *= noisy.empty() ? 0 : std::pow(median.range() / range, 2);
    median.hidden =
        noisy.empty() && std::ranges::any_of(frames_[c], [](const auto& frame) { return frame.second.hidden; });
    // The channels' signs are compared, so all come from one frame.
    if (!frames_[c].empty()) median.noise.signs = frames_[c].begin()->second.noise.signs;
    median.low = extremes_[c].low;
    median.high = extremes_[c].high;
    channels.push_back(median);
  }
  return channels;
}

}  // namespace inspan::solvers
