#pragma once

#include <numbers>

#include "expect.hpp"
#include "inspan/heat.hpp"

namespace examples {

/// Heat in 1 to 3 axes with cold walls. A product of sines keeps its shape and decays at a known rate.
inline void heat(inspan::Team& team, int rank) {
  constexpr std::int64_t n = 33, steps = 100;
  constexpr double fourier = 0.125, angle = std::numbers::pi / (n - 1);
  inspan::Array<float> u(inspan::Shape(rank, n));
  std::int64_t flat = 0;
  for (float& cell : u.write()) {
    cell = 1;
    for (std::int64_t axis = 0, rest = flat++; axis < rank; ++axis, rest /= n) cell *= std::sin(angle * (rest % n));
  }

  team.iterate(inspan::heat_kernel(inspan::Type::float32, rank, inspan::HeatBoundary::fixed), steps, u, fourier);

  const double decay = 1 - 4 * rank * fourier * std::pow(std::sin(angle / 2), 2);
  expect("temperature at the centre", u.read()[u.size() / 2], std::pow(decay, steps), 1e-4);
}

}  // namespace examples
