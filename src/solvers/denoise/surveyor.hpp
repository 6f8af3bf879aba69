#pragma once

#include <map>
#include <utility>

#include "solvers/denoise/job.hpp"
#include "solvers/denoise/spectrum.hpp"
#include "solvers/denoise/tiling.hpp"

namespace inspan::solvers {

/// Looks at every sample before any is changed, and finds the range and the noise of each channel.
class Surveyor {
 public:
  explicit Surveyor(const Job& job) : job_(job), extremes_(job.info.colours()), frames_(job.info.colours()) {}

  /// The tiles' inner regions cover the image once, with NoiseSample::margin around them.
  /// Throws InputError at a sample inside the mask that is not finite.
  void add(const Image& samples, const Tile& tile);
  /// For each channel but alpha: the range of all frames, and the noise of the median frame among those that have any.
  std::vector<Survey> channels() const;
  /// The array that it worked in, which takes less time to fill than a new one.
  AnyArray take_scratch() { return *std::exchange(cells_, {}); }

 private:
  struct Progress {
    NoiseSample sample;
    std::optional<SpectrumSample> spectrum{};
    Extremes extremes{};
    std::int64_t cells = 0;
  };

  template <class T>
  void add_layer(const Image& samples, const Tile& tile, Layer local, Layer layer,
                 std::span<const std::uint8_t> inside);
  bool is_sampled(std::int64_t frame) const;

  const Job& job_;
  std::optional<AnyArray> cells_;
  std::map<std::pair<std::int64_t, std::int64_t>, Progress> begun_;
  std::vector<Extremes> extremes_;
  std::vector<std::map<std::int64_t, Survey>> frames_;
};

}  // namespace inspan::solvers
