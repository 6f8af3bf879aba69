#pragma once

#include "expect.hpp"
#include "inspan/denoise.hpp"

namespace examples {

/// The flow moves level lines by their curvature: a small spot shrinks away, and a straight edge stays.
inline void brightness(inspan::Team& team) {
  inspan::Array<float> image({32, 64});
  fill(image, [](auto y, auto x) { return x >= 48 || std::hypot(y - 16, x - 16) < 3 ? 200 : 50; });

  team.iterate(inspan::brightness_kernel(inspan::Type::float32), 400, image, /*dt=*/0.25);

  const auto row = image.read().subspan(16 * 64, 64);
  expect("height of the spot's rim", row[18] - row[19], 0, 15);
  expect("height of the edge", row[48] - row[47], 150, 1);
}

}  // namespace examples
