#pragma once

#include <optional>
#include <span>

#include "inspan/types.hpp"

namespace inspan::solvers {

/// What the default settings follow from, in the image's units.
struct Survey {
  double low = 0;
  double high = 0;
  double sigma = 0;  ///< Of the noise; 0 if none was found.
  /// The picture's own power at a scale of four cells, over the noise's: 0 if it is smooth, up to 8 if it is busy.
  double detail = 1;

  double range() const { return high - low; }
  /// A narrower range than this could not be scaled up.
  bool constant() const { return range() < 1e-300; }
};

/// The cells are finite. The range is exact, and the rest comes from a sample. A given `sigma` replaces the estimate.
template <class T>
Survey survey(std::span<const T> cells, const Shape& shape, std::optional<double> sigma = {});

}  // namespace inspan::solvers
