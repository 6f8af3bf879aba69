#pragma once

#include <functional>
#include <span>
#include <vector>

namespace inspan::solvers {

struct Minimum {
  std::vector<double> x;
  std::int64_t iterations = 0;
  double gradient = 0;     ///< Its largest part.
  bool exhausted = false;  ///< Otherwise it is within the tolerance, or as near as rounding lets it come.
};

/// Limited-memory BFGS on the host, from zero, for a convex function. `evaluate(x, gradient)` returns its value, and
/// `precondition` multiplies a vector by about the inverse of its Hessian.
Minimum lbfgs(std::size_t size, const std::function<double(std::span<const double>, std::span<double>)>& evaluate,
              const std::function<void(std::span<double>)>& precondition, double tolerance,
              std::int64_t most_iterations);

/// The sum of products in eight chains, which does not depend on the processor.
double dot(std::span<const double> a, std::span<const double> b);

}  // namespace inspan::solvers
