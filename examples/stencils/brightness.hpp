#pragma once

#include "expect.hpp"
#include "inspan/denoise.hpp"

namespace examples {

/// The flow moves level lines by their curvature. A cone of slope g sinks at g / (1 + g) / cbrt(radius).
inline void brightness(inspan::Team& team) {
  constexpr double slope = 4, dt = 0.25;
  constexpr int steps = 40, centre = 24, radius = 12;
  inspan::Array<float> image({49, 49});
  fill(image, [](auto y, auto x) { return 200 - slope * std::hypot(y - centre, x - centre); });

  team.iterate(inspan::brightness_kernel(inspan::Type::float32), steps, image, dt);

  const double sunk = 200 - slope * radius - image.read()[centre * 49 + centre + radius];
  expect("fall of the cone's side", sunk, steps * dt * slope / (1 + slope) / std::cbrt(radius), 0.05);
}

}  // namespace examples
