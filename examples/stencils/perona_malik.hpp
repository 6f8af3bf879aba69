#pragma once

#include "expect.hpp"
#include "inspan/denoise.hpp"

namespace examples {

/// Differences well under kappa diffuse away, and those well over it stay.
inline void perona_malik(inspan::Team& team) {
  inspan::Array<float> image({32, 64});
  fill(image, [](auto y, auto x) { return (x < 32 ? 50 : 200) + ((x + y) % 2 ? 5 : -5); });

  team.iterate(inspan::perona_malik_kernel(inspan::Type::float32, 2), 50, image, /*kappa=*/20, /*dt=*/0.2);

  const auto row = image.read().subspan(16 * 64, 64);
  expect("noise left", row[16] - row[15], 0, 0.01);
  expect("height of the edge", row[32] - row[31], 150, 0.1);
}

}  // namespace examples
