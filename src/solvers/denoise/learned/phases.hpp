#pragma once

#include "solvers/denoise/learned/weights.hpp"
#include "solvers/denoise/survey.hpp"

namespace inspan::solvers::learned {

/// Between samples and values whose noise has a variance of 1 everywhere.
class Stabiliser {
 public:
  Stabiliser(const Noise& noise, double strength, const Survey& survey);

  double forward(double sample) const;
  /// Of a value that is the mean of many, whose root would otherwise come back too low.
  double back(double value) const;

 private:
  double zero_;
  double unit_;  ///< Sigma, or the gain.
  double strength_;
  bool counts_;
};

/// Where a patch's pixels lie among the cells. Those start at even places of the whole image, wherever the patch does.
class Lattice {
 public:
  Lattice(const Shape& pixels, const Shape& origin);

  const Shape& cells() const { return cells_; }
  /// Fills one colour's phases, which replicate the border where they pass it.
  void split(const void* pixels, const Stabiliser& stabiliser, std::span<AnyArray> phases) const;
  void join(std::span<const AnyArray> phases, const Stabiliser& stabiliser, void* pixels) const;

 private:
  /// For each line of cells and pair of phases: `visit(the even phase, first cell, first pixel, whether the pixels are
  /// the cells' own)`.
  template <class Visit>
  void for_each_line(Visit visit) const;

  Shape cells_;
  std::array<std::int64_t, 3> pixels_{1, 1, 1}, skipped_{};
};

}  // namespace inspan::solvers::learned
