#pragma once

#include "expect.hpp"

namespace examples {

/// du/dt = div(k grad u), where a face conducts as the mean of its two cells.
template <class T>
inspan::Kernel conductivity_kernel(const inspan::Boundary& boundary) {
  return inspan::stencil(boundary, [](inspan::Field<T> u, inspan::Field<T> k, inspan::Param<T> dt) {
    auto east = (k + k(0, 1)) * (u(0, 1) - u), south = (k + k(1, 0)) * (u(1, 0) - u);
    return u + dt / 2 * ((east - east(0, -1)) + (south - south(-1, 0)));
  });
}

/// An insulated plate of two materials, hot along one side, evens out and loses no heat.
inline void conductivity(inspan::Team& team) {
  inspan::Array<float> u({24, 32}), k({24, 32});
  fill(u, [](auto, auto x) { return x < 8 ? 100 : 20; });
  fill(k, [](auto y, auto) { return y < 12 ? 1.0 : 0.4; });

  team.iterate(conductivity_kernel<float>(inspan::Boundary::clamp), 8000, u, k, 0.2);

  expect("mean temperature", total(u) / u.size(), 40, 0.01);
  expect("temperature in the far corner", u.read().back(), 40, 0.1);
}

}  // namespace examples
