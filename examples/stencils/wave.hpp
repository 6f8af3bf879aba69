#pragma once

#include <algorithm>

#include "expect.hpp"

namespace examples {

/// The acoustic wave equation in 3D, of eighth order in space. `velocity` is in cells a step, and at most 0.45.
template <class T>
inspan::Kernel wave_kernel(const inspan::Boundary& boundary) {
  return inspan::stencil(boundary, [](inspan::Field<T> u, inspan::Field<T> previous, inspan::Field<T> velocity) {
    constexpr double weights[] = {-205.0 / 72, 8.0 / 5, -1.0 / 5, 8.0 / 315, -1.0 / 560};
    auto laplacian = 3 * weights[0] * u;
    for (int d = 1; d <= 4; ++d) {
      laplacian += weights[d] * (u(-d, 0, 0) + u(d, 0, 0) + u(0, -d, 0) + u(0, d, 0) + u(0, 0, -d) + u(0, 0, d));
    }
    return std::tuple{2 * u - previous + square(velocity) * laplacian, u};
  });
}

/// A Ricker wavelet with a period of 24 steps.
inline std::vector<double> ricker(std::int64_t steps) {
  std::vector<double> values(steps);
  for (std::int64_t step = 0; step < std::min<std::int64_t>(steps, 60); ++step) {
    const double phase = std::pow(0.1309 * (step - 30), 2);
    values[step] = (1 - 2 * phase) * std::exp(-phase);
  }
  return values;
}

/// A shot and two receivers. The pulse travels at the medium's velocity and weakens as 1 / distance.
inline void wave(inspan::Team& team) {
  const inspan::Shape shape{40, 40, 48};
  inspan::Array<float> u(shape), previous(shape), velocity(shape);
  std::ranges::fill(velocity.write(), 0.4f);
  const inspan::Run shot{.steps = 90,
                         .sources = {{.point = {.cell = {20, 20, 16}}, .values = ricker(90)}},
                         .probes = {{.cell = {20, 20, 24}}, {.cell = {20, 20, 32}}}};

  const auto traces =
      team.iterate(wave_kernel<float>(inspan::Boundary::constant(0)), shot, u, previous, velocity).probes;

  const auto near = std::ranges::max_element(traces[0]), far = std::ranges::max_element(traces[1]);
  expect("steps between the receivers", (far - traces[1].begin()) - (near - traces[0].begin()), 8 / 0.4, 1);
  expect("ratio of the amplitudes", *near / *far, 2, 0.1);
}

}  // namespace examples
