// Each denoising model against its plain loop.
#include "solvers/plain.hpp"

namespace inspan::testing {
namespace {

/// From 0 to 255, which is the brightness flow's own scale.
Cells full_range_picture(const Shape& shape, unsigned seed = 1) {
  Cells cells = with_noise(scene(shape), 15, seed);
  for (double& cell : cells) cell = std::clamp(cell, 1.0, 254.0);
  cells[seed] = 0;
  cells[seed + 5] = 255;
  return cells;
}

Cells within_full_range(Cells cells) {
  for (double& cell : cells) cell = std::clamp(cell, 0.0, 255.0);
  return cells;
}

TEST(PeronaMalik, MatchesAPlainLoop) {
  for (const Shape& shape : {Shape{53}, Shape{17, 23}, Shape{5, 9, 7}, Shape{1, 11}}) {
    for (const EdgeStop edge_stop : {EdgeStop::exponential, EdgeStop::rational, EdgeStop::tukey}) {
      const Cells start = with_noise(scene(shape), 15);
      Cells expected = start;
      for (int step = 0; step < 6; ++step) expected = plain::perona_malik(expected, shape, 30, 0.15, edge_stop);
      for (const auto& [sample, tolerance] : {std::pair{Sample::float32, 2e-4}, std::pair{Sample::float64, 1e-12}}) {
        const Image result =
            denoised(image_of(sample, shape, {start}), {.steps = 6, .dt = 0.15, .kappa = 30, .edge_stop = edge_stop});
        EXPECT_LT(largest_difference(cells_of(result), expected), tolerance) << to_string(shape) << name_of(edge_stop);
      }
    }
  }
}

TEST(PeronaMalik, AnExtremeKappaMeansNoDiffusionOrPlainDiffusion) {
  const Shape shape{12, 12};
  const Image image = image_of(Sample::float32, shape, {with_noise(scene(shape), 15)});
  for (const EdgeStop edge_stop : {EdgeStop::exponential, EdgeStop::rational, EdgeStop::tukey}) {
    for (const double kappa : {1e-60, 1e60}) {
      const Image result = denoised(image, {.steps = 1, .dt = 0.2, .kappa = kappa, .edge_stop = edge_stop});
      EXPECT_LT(
          largest_difference(cells_of(result), plain::perona_malik(cells_of(image), shape, kappa, 0.2, edge_stop)),
          1e-4);
    }
  }
}

// One step, because the cube root amplifies rounding differences.
TEST(Brightness, MatchesAPlainLoopOnPicturesAndOnEachSliceOfAVolume) {
  for (const Shape& shape : {Shape{19, 27}, Shape{3, 11, 13}}) {
    const Cells start = full_range_picture(shape);
    const Cells expected = within_full_range(plain::brightness(start, shape, 0.25));
    for (const auto& [sample, tolerance] : {std::pair{Sample::float32, 1e-3}, std::pair{Sample::float64, 1e-10}}) {
      const Image result = denoised(image_of(sample, shape, {start}), {.model = Model::brightness, .steps = 1});
      EXPECT_LT(largest_difference(cells_of(result), expected), tolerance) << to_string(shape);
    }
  }
}

TEST(Brightness, MatchesAPlainLoopInColour) {
  const Shape shape{19, 27};
  const plain::Colours start{full_range_picture(shape, 1), full_range_picture(shape, 2), full_range_picture(shape, 3)};
  const Cells brightness = plain::brightness(rescaled(plain::lengths(start), 1 / std::sqrt(3)), shape, 0.25);
  plain::Colours chromaticity = plain::normalised(start);
  for (int step = 0; step < 4; ++step) chromaticity = plain::chromaticity(chromaticity, shape, 0.2);

  for (const auto& [sample, tolerance] : {std::pair{Sample::float32, 2e-3}, std::pair{Sample::float64, 1e-9}}) {
    const Image result = denoised(image_of(sample, shape, {start.begin(), start.end()}),
                                  {.model = Model::brightness, .steps = 1, .chroma_steps = 4});
    for (int c = 0; c < 3; ++c) {
      Cells expected = rescaled(brightness, std::sqrt(3));
      std::ranges::transform(expected, chromaticity[c], expected.begin(), std::multiplies{});
      EXPECT_LT(largest_difference(cells_of(result, c), within_full_range(expected)), tolerance) << c;
    }
  }
}

TEST(Brightness, BlackLendsNoColourToItsNeighbours) {
  const Shape shape{16, 16};
  const Cells grey = tabulate(shape, [](const Shape& at) { return at[0] + at[1] < 16 ? 0 : 200; });
  const Image result =
      denoised(image_of(Sample::float32, shape, {grey, grey, grey}), {.model = Model::brightness, .sigma = 10});
  EXPECT_EQ(cells_of(result, 0), cells_of(result, 2));
  EXPECT_LT(largest_difference(cells_of(result), grey), 20);
}

}  // namespace
}  // namespace inspan::testing
