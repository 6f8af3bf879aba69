#pragma once

#include <algorithm>

#include "expect.hpp"

namespace examples {

/// Two chemicals that diffuse and react: u + 2v -> 3v, with u fed in and v drained.
template <class T>
inspan::Kernel gray_scott_kernel(const inspan::Boundary& boundary) {
  using Field = inspan::Field<T>;
  return inspan::stencil(boundary, [](Field u, Field v, inspan::Param<T> feed, inspan::Param<T> kill) {
    auto laplacian = [](Field f) { return f(-1, 0) + f(1, 0) + f(0, -1) + f(0, 1) - 4 * f; };
    auto reaction = u * v * v;
    return std::tuple{u + 0.16 * laplacian(u) - reaction + feed * (1 - u),
                      v + 0.08 * laplacian(v) + reaction - (feed + kill) * v};
  });
}

/// With a low kill rate, a seed of v takes over the dish, which settles where reaction and feed balance.
inline void gray_scott(inspan::Team& team) {
  constexpr double feed = 0.04, kill = 0.05;
  inspan::Array<float> u({32, 32}), v({32, 32});
  fill(u, [](auto y, auto x) { return y < 12 && x < 12 ? 0.5 : 1.0; });
  fill(v, [](auto y, auto x) { return y < 12 && x < 12 ? 0.25 : 0.0; });

  team.iterate(gray_scott_kernel<float>(inspan::Boundary::periodic), 2000, u, v, feed, kill);

  const double balance = (1 - std::sqrt(1 - 4 * (feed + kill) * (feed + kill) / feed)) / 2;
  expect("least u", std::ranges::min(u.read()), balance, 1e-3);
  expect("greatest u", std::ranges::max(u.read()), balance, 1e-3);
}

}  // namespace examples
