#pragma once

#include "expect.hpp"

namespace examples {

/// A weighted sum of the 9 cells around and at each cell.
template <class T>
inspan::Kernel box9_kernel(const inspan::Boundary& boundary) {
  return inspan::stencil(boundary, [](inspan::Field<T> u) {
    auto sides = u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1);
    auto corners = u(-1, -1) + u(-1, 1) + u(1, -1) + u(1, 1);
    return 0.4 * u + 0.1 * sides + 0.05 * corners;
  });
}

/// The same over 27 cells. Host loops unroll as the kernel is recorded.
template <class T>
inspan::Kernel box27_kernel(const inspan::Boundary& boundary) {
  return inspan::stencil(boundary, [](inspan::Field<T> u) {
    constexpr double weights[] = {0.26, 0.07, 0.02, 0.01};  // the centre, faces, edges and corners
    auto sum = weights[0] * u;
    for (int z = -1; z <= 1; ++z) {
      for (int y = -1; y <= 1; ++y) {
        for (int x = -1; x <= 1; ++x) {
          if (z || y || x) sum += weights[z * z + y * y + x * x] * u(z, y, x);
        }
      }
    }
    return sum;
  });
}

/// Blurring a point keeps its total, and each step adds to its variance the weights' own.
inline void box(inspan::Team& team, int rank) {
  constexpr int n = 41, steps = 16;
  inspan::Array<float> u(inspan::Shape(rank, n));
  u.write()[u.size() / 2] = 1;

  const auto boundary = inspan::Boundary::mirror;
  team.iterate(rank == 2 ? box9_kernel<float>(boundary) : box27_kernel<float>(boundary), steps, u);

  double variance = 0;
  int flat = 0;
  for (const float cell : u.read()) variance += cell * std::pow(flat++ % n - n / 2, 2);
  expect("total", total(u), 1, 1e-4);
  expect("variance along a row", variance, steps * (rank == 2 ? 0.4 : 0.38), 1e-3);
}

}  // namespace examples
