#pragma once

#include <array>
#include <span>
#include <vector>

#include "solvers/denoise/survey.hpp"

namespace inspan::solvers {

/// Finds how one grid's noise grows with the signal, and how it is correlated between neighbours, from the cosine
/// transforms of windows of 8x8 cells. Their places depend on the shape alone. It may see the grid in parts.
class SpectrumSample {
 public:
  explicit SpectrumSample(Shape shape);

  /// As NoiseSample::add, with the same margin.
  template <class T>
  void add(std::span<const T> cells, const Region& outer, const Region& inner);
  /// Nothing if too few windows show noise.
  std::optional<Noise> result(const Extremes& extremes) const;

  /// From the slowest waves, which tell whether a window is flat, to the fastest.
  static constexpr int bands = 5;

  struct Window {
    Extremes extremes{};  ///< Empty if it is not used.
    int at_low = 0, at_high = 0;
    double mean = 0;
    /// The rest is in units of its own range. These are mean squares.
    std::array<float, bands> energy{};
    /// Of the middle bands: the mean square in the next slice, and the mean product with that.
    float next = 0, shared = 0;
    std::array<float, 4> fastest{};
  };

 private:
  Shape shape_;
  std::vector<Window> windows_;
};

}  // namespace inspan::solvers
