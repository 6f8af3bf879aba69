#pragma once

#include "solvers/thermal/network.hpp"

namespace inspan::thermal {

/// Solves a small network exactly, on the host, by banded elimination. Each pivot is a sum of conductances, with
/// nothing subtracted, so that a network which hardly leaks keeps its digits.
class Elimination {
 public:
  /// Whether that takes no longer than some more levels of multigrid would.
  static bool suits(const Layout& grid);

  Elimination(const Network& network, double shift);

  /// Returns the sum of r z, and the largest |z|.
  std::vector<double> solve(const Array<float>& r, Array<float> z) const;

 private:
  std::int64_t band_;
  std::vector<double> links_;  ///< From each cell to the next `band_`.
  std::vector<double> inverse_pivots_;
};

}  // namespace inspan::thermal
