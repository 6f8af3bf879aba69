#pragma once

#include <array>
#include <limits>
#include <optional>
#include <span>

#include "inspan/image_store.hpp"

namespace inspan::solvers {

/// What the learned model needs to know of a channel's noise, in the units of the samples.
struct Noise {
  double sigma = 0;  ///< Where the signal is typical.
  /// If the gain is not 0, a sample s has the variance gain * (s - dark).
  double gain = 0;
  double dark = 0;
  double correlation = 0;  ///< Between neighbours in a slice.
  double slice_correlation = 0;
  /// Of some fast waves, or 0 where the picture is not flat. Their places are the same in each channel.
  std::vector<std::int8_t> signs{};
};

/// What the default settings follow from, in the units of the samples.
struct Survey {
  double low = 0;
  double high = 0;
  double sigma = 0;  ///< Of the noise; 0 if none was found.
  /// The picture's own power at a scale of four cells, over the noise's: 0 if it is smooth, up to 8 if it is busy.
  double detail = 1;
  /// The mean square of the central difference along each axis, in units of the range.
  std::array<double, max_rank> energy{};
  bool hidden = false;  ///< A mask leaves no window in which to look for noise.
  Noise noise{};

  double range() const { return high - low; }
  double largest() const { return std::max(std::abs(low), std::abs(high)); }
  /// A narrower range than this could not be scaled up.
  bool constant() const { return range() < 1e-300; }
};

/// The least and the greatest of some values, leaving out NaN.
struct Extremes {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  template <class T>
  static Extremes of(std::span<const T> cells);
  void add(const Extremes& other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
};

/// One place from each of `count` equal stretches, scattered so that no period of the picture lines up with them.
std::int64_t scattered_place(std::int64_t number, std::int64_t count, std::int64_t places);

/// Estimates one grid's noise from windows whose places depend on its shape alone. It may see the grid in parts.
class NoiseSample {
 public:
  /// The cells that it needs around a part.
  static constexpr std::int64_t margin = 8;

  explicit NoiseSample(Shape shape);

  /// Examines the windows that start in `inner`. The cells are those of `outer`, with NaN outside a mask.
  template <class T>
  void add(std::span<const T> cells, const Region& outer, const Region& inner);
  /// A given `sigma` replaces the estimate.
  Survey result(const Extremes& extremes, std::optional<double> sigma) const;

  /// What is kept of a window until the grid's range is known.
  struct Window {
    enum class Kind : std::uint8_t { masked, flat, near_flat, varied } kind = Kind::masked;
    std::uint8_t at_low = 0, at_high = 0;
    Extremes extremes{};
    double coefficient = 0;
    std::array<double, max_rank> slope{};  ///< The next coarser coefficients.
    std::array<double, max_rank> across{};
  };

 private:
  Shape shape_;
  std::vector<Window> windows_;
};

}  // namespace inspan::solvers
