#pragma once

#include <array>
#include <span>
#include <vector>

#include "inspan/denoise.hpp"

namespace inspan::solvers::learned {

/// The grid is cut into cells of two pixels a side, and each pixel of a cell, in each colour, is a field: a phase.
/// A filter covers `side` cells on each axis. training/network.py has the same form.
struct Design {
  int rank, colours, side, filters, steps;
  int hidden;  ///< Further colours, which start at zero and pass things on from step to step.

  int corners() const { return 1 << rank; }
  int phases() const { return (colours + hidden) * corners(); }
  int offsets() const { return rank == 2 ? side * side : side * side * side; }
  int taps() const { return offsets() * phases(); }
  /// Of a filter's cell, or of a cell's pixel, on one axis.
  int cell_of(int offset, int axis) const {
    return (rank - axis == 3 ? offset / side / side : rank - axis == 2 ? offset / side : offset) % side;
  }
  int pixel_of(int phase, int axis) const { return phase >> (rank - 1 - axis) & 1; }
  auto operator<=>(const Design&) const = default;
};

/// One of the sets that are built into the library.
class Weights {
 public:
  Weights(int rank, int colours, Quality quality);

  const Design& design() const { return design_; }
  /// The kernel's params, as tables, for noise with this correlation between neighbours on each axis.
  std::vector<Argument> tables(std::span<const double> correlation) const;

 private:
  /// Each filter's variance under such noise, over that under white noise.
  std::vector<double> noise_gains(int step, std::span<const double> correlation) const;

  Design design_{};
  std::vector<float> analysis_, synthesis_, mix_, gains_, pull_;
};

}  // namespace inspan::solvers::learned
