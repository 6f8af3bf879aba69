#include "solvers/support.hpp"

namespace inspan::testing {
namespace {

double noise_of(const Cells& cells, const Shape& shape) { return estimate_noise(std::span(cells), shape); }

TEST(Noise, FindsWhiteNoiseWithAnyNumberOfAxes) {
  for (const Shape& shape : {Shape{9000}, Shape{300, 200}, Shape{40, 40, 40}, Shape{2, 100, 100}}) {
    EXPECT_NEAR(noise_of(with_noise(scene(shape), 10), shape), 10, 0.7) << to_string(shape);
  }
}

TEST(Noise, IgnoresAWideZeroBackground) {
  const Shape shape{64, 64, 64};
  Cells cells = with_noise(scene(shape), 10);
  for (double& cell : cells) cell = cell > 150 ? cell : 0;
  EXPECT_NEAR(noise_of(cells, shape), 10, 1.5);
}

TEST(Noise, IgnoresClippedHighlights) {
  const Shape shape{200, 200};
  Cells cells = with_noise(tabulate(shape, [](const Shape& at) { return at[1] < 50 ? 100 : 262; }), 10);
  for (double& cell : cells) cell = std::min(cell, 255.0);
  EXPECT_NEAR(noise_of(cells, shape), 10, 1.2);
}

TEST(Noise, FindsNoneInADrawing) {
  const Shape shape{128, 128};
  const Cells smooth_edged_rings = tabulate(shape, [](const Shape& at) {
    const double radius = std::hypot(at[0] - 60, at[1] - 70) / 12;
    return 20 * std::floor(radius) + 20 * std::min(1.0, 8 * (radius - std::floor(radius)));
  });
  const Cells board = tabulate(shape, [](const Shape& at) { return (at[0] + at[1]) % 2; });
  EXPECT_EQ(noise_of(smooth_edged_rings, shape), 0);
  EXPECT_EQ(noise_of(board, shape), 0);
}

TEST(Noise, RefusesCellsThatDoNotFitTheShapeOrAreNotFinite) {
  EXPECT_THAT([] { noise_of(Cells(5), {2, 3}); }, refuses("5 cells"));
  EXPECT_THAT([] { noise_of({1, 2, NAN, 4}, {4}); }, refuses("cell 2"));
}

}  // namespace
}  // namespace inspan::testing
