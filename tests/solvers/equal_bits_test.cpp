// Generated code and teams against the interpreter.
#include "solvers/support.hpp"

namespace inspan::testing {
namespace {

struct Members {
  std::string name;
  std::string devices;
  std::vector<double> shares{};
};

void PrintTo(const Members& members, std::ostream* out) { *out << members.devices; }

class SolversOnTeam : public ::testing::TestWithParam<Members> {
 protected:
  void SetUp() override {
    const auto is_gpu = [](const DeviceStatus& device) { return device.usable && device.name == "cuda:0"; };
    if (GetParam().devices.ends_with("cuda:0") && std::ranges::none_of(devices(), is_gpu)) {
      GTEST_SKIP() << "cuda:0 is not usable on this machine";
    }
  }

  static Team team() {
    return Team(TeamOptions{.devices = GetParam().devices, .shares = GetParam().shares, .wait_for_compiler = true});
  }

  static void expect_the_interpreters_bits(const Shape& shape, int channels, const DenoiseOptions& options) {
    std::vector<Cells> noisy;
    for (int c = 0; c < channels; ++c) noisy.push_back(with_noise(scene(shape), 25, c + 1));
    Image image = image_of(Sample::float32, shape, noisy);
    const Image expected = denoised(image, options);
    Team members = team();
    const Report report = denoise(members, image, options);
    EXPECT_TRUE(std::ranges::equal(image.bytes(), expected.bytes()))
        << "the first channel differs by " << largest_difference(cells_of(image), cells_of(expected));
    ASSERT_EQ(report.devices.size(), std::max<std::size_t>(1, GetParam().shares.size()));
    for (const DeviceReport& device : report.devices) EXPECT_GT(device.share, 0.1) << device.name;
  }
};

// The cube root would amplify a single rounding difference to a visible one.
TEST_P(SolversOnTeam, TwoHundredBrightnessStepsHaveTheInterpretersBits) {
  expect_the_interpreters_bits({151, 203}, 3, {.model = Model::brightness, .steps = 200});
}

TEST_P(SolversOnTeam, PeronaMalikOnAVolumeHasTheInterpretersBits) {
  expect_the_interpreters_bits({61, 23, 37}, 1, {.steps = 13});
}

TEST_P(SolversOnTeam, CurvatureGradientAndTvHaveTheInterpretersBits) {
  for (const Model model : {Model::curvature, Model::gradient, Model::tv})
    expect_the_interpreters_bits({61, 83}, 1, {.model = model, .steps = 7});
}

TEST_P(SolversOnTeam, AMaskedVolumeWithASpacingHasTheInterpretersBits) {
  const Shape shape{41, 13, 21};
  const ImageStore mask(image_of(Sample::boolean, shape, {with_noise(Cells(cell_count(shape), 1), 0.5)}));
  expect_the_interpreters_bits(
      shape, 1, {.model = Model::tv, .sigma = 25, .spacing = {2, 1, 1.5}, .iterations = 5, .mask = mask});
}

TEST_P(SolversOnTeam, TheLearnedModelHasTheInterpretersBits) {
  expect_the_interpreters_bits({61, 37}, 1, {.model = Model::learned});
}

TEST_P(SolversOnTeam, AHotSpotHasTheInterpretersBitsWithAndWithoutSubnormals) {
  const Shape shape{151, 203};
  const Cells spot = tabulate(shape, [](const Shape& at) { return at == Shape{70, 9} ? 100 : 0; });
  for (const Underflow underflow : {Underflow::keep, Underflow::flush}) {
    const HeatOptions options{.steps = 101, .boundary = HeatBoundary::periodic, .underflow = underflow};
    const Array<float> expected = array_of<float>(shape, spot), got = array_of<float>(shape, spot);
    Team members = team();
    heat(interpreter(), expected, options);
    heat(members, got, options);
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(got.read()), std::as_bytes(expected.read())));
  }
}

INSTANTIATE_TEST_SUITE_P(, SolversOnTeam,
                         ::testing::Values(Members{"Cpu", "cpu"},
                                           Members{"Three", "cpu,cpu,interpreter", {0.5, 0.3, 0.2}},
                                           Members{"Cuda", "cuda:0"}, Members{"CpuAndCuda", "cpu,cuda:0", {0.3, 0.7}}),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace inspan::testing
