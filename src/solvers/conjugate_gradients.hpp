#pragma once

#include <cstdint>
#include <limits>
#include <utility>

namespace inspan::solvers {

enum class Ending : std::uint8_t { converged, broke_down, exhausted };

/// Preconditioned conjugate gradients, from a start whose residual r is too large. The caller keeps the vectors.
///   precondition()  finds z from r, and returns r . z
///   direct(beta)    sets p to z + beta p and q to A p, and returns p . q; beta is 0 at first
///   advance(alpha)  adds alpha p to x and takes alpha q from r, and returns whether that is near enough
Ending conjugate_gradients(std::int64_t most_iterations, const auto& precondition, const auto& direct,
                           const auto& advance) {
  double last_product = std::numeric_limits<double>::infinity();
  for (std::int64_t turn = 0; turn < most_iterations; ++turn) {
    const double product = precondition();
    const double curvature = product > 0 ? direct(product / std::exchange(last_product, product)) : 0;
    if (!(curvature > 0)) return Ending::broke_down;
    if (advance(product / curvature)) return Ending::converged;
  }
  return Ending::exhausted;
}

}  // namespace inspan::solvers
