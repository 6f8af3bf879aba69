#pragma once

#include <span>

#include "inspan/types.hpp"

namespace inspan::solvers {

/// What the default settings follow from, in the image's units.
struct Survey {
  double low = 0;
  double high = 0;
  double sigma = 0;   ///< Of the noise; 0 if none was found.
  double spread = 0;  ///< The standard deviation of the regions that have noise, noise included.

  double range() const { return high - low; }
  /// A narrower range than this could not be scaled up.
  bool constant() const { return range() < 1e-300; }
};

/// The cells are finite. The range is exact, and the rest comes from a sample.
template <class T>
Survey survey(std::span<const T> cells, const Shape& shape);

}  // namespace inspan::solvers
