#include "solvers/workloads/lbfgs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <numeric>
#include <ranges>

namespace inspan::solvers {
namespace {

using Doubles = std::vector<double>;

void add_scaled(Doubles& to, double scale, const Doubles& from) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += scale * from[i];
}

/// A step, and what it did to the gradient.
struct Secant {
  Doubles step, change;
  double curvature, weight = 0;
};

}  // namespace

double dot(std::span<const double> a, std::span<const double> b) {
  std::array<double, 8> sums{};
  const std::size_t whole = a.size() / 8 * 8;
  for (std::size_t i = 0; i < whole; i += 8) {
    for (std::size_t chain = 0; chain < 8; ++chain) sums[chain] += a[i + chain] * b[i + chain];
  }
  for (std::size_t i = whole; i < a.size(); ++i) sums[i - whole] += a[i] * b[i];
  return std::ranges::fold_left(sums, 0.0, std::plus());
}

Minimum lbfgs(std::size_t size, const std::function<double(std::span<const double>, std::span<double>)>& evaluate,
              const std::function<void(std::span<double>)>& precondition, double tolerance,
              std::int64_t most_iterations) {
  constexpr std::size_t remembered = 16;
  constexpr int most_tries = 30;
  Minimum found{Doubles(size)};
  Doubles gradient(size), next_gradient(size);
  std::deque<Secant> secants;
  double scale = 1;
  for (double value = evaluate(found.x, gradient);; ++found.iterations) {
    found.gradient =
        std::ranges::fold_left(gradient, 0.0, [](double most, double part) { return std::max(most, std::abs(part)); });
    found.exhausted = found.gradient > tolerance && found.iterations == most_iterations;
    if (found.gradient <= tolerance || found.exhausted) return found;
    Doubles uphill = gradient;
    for (Secant& secant : secants)
      add_scaled(uphill, -(secant.weight = dot(secant.step, uphill) / secant.curvature), secant.change);
    precondition(uphill);
    for (double& part : uphill) part *= scale;
    for (const Secant& secant : secants | std::views::reverse)
      add_scaled(uphill, secant.weight - dot(secant.change, uphill) / secant.curvature, secant.step);

    // As the function is convex, a step at whose end it still falls is good even where rounding hides the gain.
    const double slope = dot(gradient, uphill), before = value;
    Doubles next;
    int tries = 0;
    for (double length = 1;; ++tries) {
      add_scaled(next = found.x, -length, uphill);
      value = evaluate(next, next_gradient);
      if (value <= before - 1e-4 * length * slope || (std::isfinite(value) && dot(next_gradient, uphill) >= 0)) break;
      if (tries == most_tries) return found;
      const double least = length * slope / (2 * (value - before + length * slope));
      length *= least > 0.1 ? std::min(least, 0.5) : 0.1;
    }
    Secant secant{next, next_gradient};
    add_scaled(secant.step, -1, std::exchange(found.x, next));
    add_scaled(secant.change, -1, std::exchange(gradient, next_gradient));
    secant.curvature = dot(secant.step, secant.change);
    if (!(secant.curvature > 0)) return found;
    precondition(uphill = secant.change);
    scale = secant.curvature / dot(secant.change, uphill);
    secants.push_front(std::move(secant));
    if (secants.size() > remembered) secants.pop_back();
  }
}

}  // namespace inspan::solvers
