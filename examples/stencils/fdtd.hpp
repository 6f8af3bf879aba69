#pragma once

#include <algorithm>

#include "expect.hpp"

namespace examples {

/// Maxwell's equations in 2D on Yee's staggered grid: the magnetic field moves, then the electric field follows.
/// `courant` is the speed of light in cells a step, and at most 0.7.
template <class T>
inspan::Kernel fdtd_kernel(const inspan::Boundary& boundary) {
  using Field = inspan::Field<T>;
  return inspan::stencil(
      boundary,
      [](Field hx, Field hy, Field ez, inspan::Param<T> courant) {
        return std::tuple{hx - courant * (ez(1, 0) - ez), hy + courant * (ez(0, 1) - ez)};
      },
      [](Field hx, Field hy, Field ez, inspan::Param<T> courant) {
        return std::tuple{hx, hy, ez + courant * ((hy - hy(0, -1)) - (hx - hx(-1, 0)))};
      });
}

/// A flat pulse splits into two of half the height, which travel apart at the speed of light.
inline void fdtd(inspan::Team& team) {
  inspan::Array<float> hx({16, 200}), hy({16, 200}), ez({16, 200});
  fill(ez, [](auto, auto x) { return std::exp(-std::pow((x - 100) / 8.0, 2)); });

  team.iterate(fdtd_kernel<float>(inspan::Boundary::periodic), 120, hx, hy, ez, 0.5);

  const auto right = ez.read().subspan(100, 100);
  const auto peak = std::ranges::max_element(right);
  expect("cells travelled", peak - right.begin(), 120 * 0.5, 1);
  expect("height of the pulse", *peak, 0.5, 0.01);
}

}  // namespace examples
