// What a user can rely on with every model.
#include "solvers/support.hpp"

namespace inspan::testing {
namespace {

const Shape picture{64, 80};

/// Whole numbers from 0 to 255.
Cells noisy_scene(unsigned seed = 1, double sigma = 15) {
  return cells_of(image_of(Sample::uint8, picture, {with_noise(scene(picture), sigma, seed)}));
}

class Denoise : public ::testing::TestWithParam<Model> {
 protected:
  static Image by_default(const Image& image) { return denoised(image, {.model = GetParam()}); }
  static auto attempt(DenoiseOptions options) {
    options.model = GetParam();
    return [options] { denoised(image_of(Sample::uint8, picture, {noisy_scene()}), options); };
  }
};

TEST_P(Denoise, AboutHalvesTheErrorWithNoSettings) {
  for (const int channels : {1, 3}) {
    std::vector<Cells> noisy;
    for (int c = 0; c < channels; ++c) noisy.push_back(noisy_scene(c + 1));
    const Image result = by_default(image_of(Sample::uint8, picture, noisy));
    for (int c = 0; c < channels; ++c)
      EXPECT_LT(rms_difference(cells_of(result, c), scene(picture)), GetParam() == Model::curvature ? 8 : 7.5) << c;
  }
}

TEST_P(Denoise, GivesTheSamePictureInAnyUnits) {
  struct Units {
    Sample sample;
    double factor, offset;
  };
  for (const int channels : {1, 3}) {
    const auto in_units = [&](const Units& units) {
      std::vector<Cells> noisy;
      for (int c = 0; c < channels; ++c) noisy.push_back(rescaled(noisy_scene(c + 1), units.factor, units.offset));
      const Image result = by_default(image_of(units.sample, picture, noisy));
      EXPECT_EQ(result.info().sample, units.sample);
      return rescaled(cells_of(result), 1 / units.factor, -units.offset / units.factor);
    };
    const Cells expected = in_units({Sample::float32, 1, 0});
    // Where a gradient is nearly zero, its direction amplifies the input's rounding.
    const double amplified = GetParam() == Model::brightness || GetParam() == Model::curvature ? 0.5 : 0.001;
    for (const Units& units :
         {Units{Sample::uint8, 1, 0}, Units{Sample::uint16, 257, 0}, Units{Sample::int16, 1, -1000},
          Units{Sample::float32, 1.0 / 255, 0}, Units{Sample::float32, 1, 1000}, Units{Sample::float32, 1e-20, 0},
          Units{Sample::float32, 1e20, 0}, Units{Sample::float64, 1e-200, 0}, Units{Sample::int64, 1, 1e12}}) {
      const double rounding = is_float(units.sample) ? 0 : 0.5 / units.factor;
      EXPECT_LE(largest_difference(in_units(units), expected), rounding + amplified)
          << name_of(units.sample) << " times " << units.factor << " plus " << units.offset;
    }
  }
}

TEST_P(Denoise, LeavesAConstantADrawingAndASingleRowAlone) {
  const Cells drawing =
      tabulate(picture, [](const Shape& at) { return std::hypot(at[0] - 30, at[1] - 40) < 20 ? 200 : 30; });
  const Cells row = with_noise(scene({1, 200}), 10);
  for (const auto& [shape, cells] : {std::pair{picture, Cells(drawing.size(), 7)}, std::pair{picture, drawing},
                                     std::pair{Shape{1, 200}, row}, std::pair{Shape{1, 1}, Cells{3}}}) {
    for (const int channels : {1, 3}) {
      const Image image = image_of(Sample::float32, shape, std::vector(channels, cells));
      EXPECT_EQ(cells_of(by_default(image)), cells_of(image)) << to_string(shape);
    }
  }
}

TEST_P(Denoise, ZeroStepsChangeNothing) {
  const Image image = image_of(Sample::float32, picture, {noisy_scene(1), noisy_scene(2), noisy_scene(3)});
  EXPECT_TRUE(std::ranges::equal(denoised(image, {.model = GetParam(), .steps = 0}).bytes(), image.bytes()));
}

TEST_P(Denoise, KeepsChannelsApartAndCopiesAlpha) {
  const std::vector channels{noisy_scene(1), rescaled(noisy_scene(2, 5), 100), noisy_scene(3)};
  const Image result = by_default(image_of(Sample::uint16, picture, channels, /*alpha=*/true));
  for (int c = 0; c < 2; ++c) {
    EXPECT_EQ(cells_of(result, c), cells_of(by_default(image_of(Sample::uint16, picture, {channels[c]})))) << c;
  }
  EXPECT_EQ(cells_of(result, 2), channels[2]);
}

TEST_P(Denoise, KeepsFramesApart) {
  const Cells first = noisy_scene();
  const Cells blank(first.size(), first.front());
  Image film({Sample::uint8, {2, picture[0], picture[1]}, "tyx"});
  film.narrow({0, 0}, std::span(blank));
  film.narrow({1, 0}, std::span(first));
  const Image result = by_default(film);
  EXPECT_EQ(cells_of(result, 0, 0), blank);
  EXPECT_EQ(cells_of(result, 0, 1), cells_of(by_default(image_of(Sample::uint8, picture, {first}))));
}

TEST_P(Denoise, RefusesABadSampleBeforeChangingAnyChannel) {
  Cells bad = noisy_scene();
  bad[3 * picture[1] + 17] = NAN;
  Image image = image_of(Sample::float32, picture, {noisy_scene(), bad});
  EXPECT_THAT([&] { denoise(interpreter(), image, {.model = GetParam()}); }, refuses("3, 17"));
  EXPECT_EQ(cells_of(image, 0), noisy_scene());
}

TEST_P(Denoise, ItsReportedSettingsReproduceTheResult) {
  const Image image = image_of(Sample::float32, picture, {noisy_scene()});
  Image result = image;
  const auto chosen = denoise(interpreter(), result, {.model = GetParam()}).parameters;
  EXPECT_NEAR(std::get<double>(chosen.at("sigma")), 15, 2);
  const auto value = [&]<class T>(const char* name, T) {
    return chosen.contains(name) ? std::optional(std::get<T>(chosen.at(name))) : std::nullopt;
  };
  const DenoiseOptions again{.model = GetParam(),
                             .sigma = GetParam() == Model::learned ? value("sigma", 0.0) : 1,
                             .steps = value("steps", 0L),
                             .dt = value("dt", 0.0),
                             .kappa = value("kappa", 0.0),
                             .conductance = value("conductance", 0.0),
                             .weight = value("weight", 0.0),
                             .iterations = value("iterations", 0L)};
  EXPECT_EQ(cells_of(denoised(image, again)), cells_of(result));
}

TEST_P(Denoise, AGivenSigmaReplacesTheEstimate) {
  const Image image = image_of(Sample::float32, picture, {noisy_scene()});
  const auto change = [&](double sigma) {
    return rms_difference(cells_of(denoised(image, {.model = GetParam(), .sigma = sigma})), noisy_scene());
  };
  EXPECT_EQ(change(0), 0);
  EXPECT_LT(change(2), change(15) / 2);
}

TEST_P(Denoise, RefusesBadSettings) {
  const bool brightness = GetParam() == Model::brightness, tv = GetParam() == Model::tv;
  const bool untimed = tv || GetParam() == Model::learned;
  for (const double dt : {0.51, 0.0, double{NAN}}) {
    EXPECT_THAT(attempt({.dt = dt}), refuses(untimed ? "no use for dt" : brightness ? "limit 0.5" : "limit 0.25"));
  }
  EXPECT_THAT(attempt({.dt = 1e-300}), refuses(untimed ? "no use for dt" : "give a larger one"));
  EXPECT_THAT(attempt({.weight = -1}), refuses(tv ? "weight is -1" : "no use for a weight"));
  EXPECT_THAT(attempt({.sigma = std::vector{1.0, 2.0}}), refuses("sigma has 2 values"));
  EXPECT_THAT(attempt({.sigma = -1}), refuses("sigma is -1"));
  EXPECT_THAT(attempt({.steps = -1}), refuses("steps is -1"));
  EXPECT_THAT(attempt({.kappa = 0}), refuses(GetParam() == Model::perona_malik ? "kappa is 0" : "no use for kappa"));
  EXPECT_THAT(attempt({.chroma_steps = 1}), refuses("no use for chroma steps"));
  EXPECT_THAT(attempt({.precision = Type::int32}), refuses("int32"));
}

TEST_P(Denoise, ExplainsAJobFromItsHeader) {
  const auto plan = [](std::int64_t frames) {
    return explain_denoise(interpreter(), {Sample::uint8, {frames, 500, 500, 3}, "tyxc"}, {.model = GetParam()});
  };
  EXPECT_GT(plan(1).seconds, 0);
  EXPECT_DOUBLE_EQ(plan(4).seconds, 4 * plan(1).seconds);
  EXPECT_GE(plan(1).host_bytes, 500 * 500 * (3 + 4));
}

INSTANTIATE_TEST_SUITE_P(, Denoise, ::testing::ValuesIn(models), [](const auto& test) {
  return std::string(name_of(test.param).substr(0, name_of(test.param).find('-')));
});

TEST(PeronaMalik, TheStableLimitIsLowerInAVolume) {
  const Image volume = image_of(Sample::uint8, {4, 4, 4}, {Cells(64)});
  EXPECT_THAT([&] { denoised(volume, {.dt = 0.2}); }, refuses("limit 0.166667"));
}

TEST(Brightness, RefusesAnEdgeStopAndASingleAxis) {
  const Image line = image_of(Sample::uint8, {9}, {Cells(9)});
  EXPECT_THAT([&] { denoised(line, {.model = Model::brightness}); }, refuses("1 axis"));
  EXPECT_THAT([&] { denoised(line, {.model = Model::brightness, .edge_stop = EdgeStop::tukey}); }, refuses("no use"));
}

}  // namespace
}  // namespace inspan::testing
