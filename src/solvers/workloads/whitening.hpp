#pragma once

#include "solvers/workloads/workload.hpp"

namespace inspan::solvers {

/// Solves (covariance + ridge) u = g for a linear model's weights and intercept, so that the features' scales, means
/// and correlations do not slow its fit. Many features, or sparse ones, count as uncorrelated.
class Whitening {
 public:
  Whitening(Workload& run, const Matrix& points, bool has_intercept, double ridge);

  /// For each class, the weights and then the intercept.
  void operator()(std::span<double> gradient) const;

 private:
  void measure(const SparseMatrix& points);
  void measure(Workload& run, const AnyArray& points);
  void factor();

  bool has_intercept_;
  std::size_t features_;
  std::vector<double> mean_, variance_;
  std::vector<double> root_;  ///< The covariance, and then its lower Cholesky factor. It may be empty.
};

}  // namespace inspan::solvers
