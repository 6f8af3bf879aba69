#include <numbers>

#include "solvers/plain.hpp"

namespace inspan::testing {
namespace {

using std::numbers::pi;

constexpr std::array boundaries{HeatBoundary::fixed, HeatBoundary::insulated, HeatBoundary::periodic};

template <class T>
Cells heated(const Shape& shape, const Cells& cells, const HeatOptions& options) {
  const Array<T> grid = array_of<T>(shape, cells);
  heat(interpreter(), grid, options);
  return cells_of(grid);
}

std::string underflow_for(const Shape& shape, const Cells& cells, std::int64_t steps) {
  const Report report = heat(interpreter(), array_of<float>(shape, cells), {.steps = steps});
  return std::get<std::string>(report.parameters.at("underflow"));
}

Cells sine_mode(const Shape& shape) {
  return tabulate(shape, [&](const Shape& at) {
    double product = 1;
    for (std::size_t a = 0; a < at.size(); ++a)
      product *= at[a] == shape[a] - 1 ? 0 : std::sin(pi * at[a] / (shape[a] - 1));
    return product;
  });
}

Cells hot_spot(const Shape& shape, double temperature) {
  return tabulate(shape, [&](const Shape& at) { return at == Shape{20, 20} ? temperature : 0; });
}

int count_subnormal(const Cells& cells) {
  return static_cast<int>(
      std::ranges::count_if(cells, [](float cell) { return std::fpclassify(cell) == FP_SUBNORMAL; }));
}

TEST(Heat, ASineModeDecaysByTheAnalyticFactor) {
  constexpr int cells = 21, steps = 50;
  for (int rank = 1; rank <= 3; ++rank) {
    const Shape shape(rank, cells);
    const HeatOptions options{.steps = steps, .fourier = 0.45 / rank};
    const double factor = 1 - 4 * rank * *options.fourier * std::pow(std::sin(pi / (cells - 1) / 2), 2);
    const Cells expected = rescaled(sine_mode(shape), std::pow(factor, steps));
    EXPECT_LT(largest_difference(heated<double>(shape, sine_mode(shape), options), expected), 1e-14) << rank;
    EXPECT_LT(largest_difference(heated<float>(shape, sine_mode(shape), options), expected), 1e-6) << rank;
  }
}

TEST(Heat, MatchesAPlainLoopWithEveryBoundary) {
  for (const Shape& shape : {Shape{37}, Shape{13, 19}, Shape{5, 7, 11}, Shape{1, 9}, Shape{2, 2}}) {
    for (const HeatBoundary boundary : boundaries) {
      const Cells start = with_noise(scene(shape), 20);
      Cells expected = start;
      for (int step = 0; step < 7; ++step) expected = plain::heat(expected, shape, 0.15, boundary);
      EXPECT_LT(largest_difference(heated<double>(shape, start, {7, 0.15, boundary}), expected), 1e-12)
          << to_string(shape) << ' ' << name_of(boundary);
    }
  }
}

TEST(Heat, LeavesAConstantFieldExactlyAsItIs) {
  for (int rank = 1; rank <= 3; ++rank) {
    for (const float value : with_noise(Cells(40), 300)) {
      const Shape shape(rank, 3);
      const Cells constant(cell_count(shape), value);
      ASSERT_EQ(heated<float>(shape, constant, {3, 0.5 / rank, HeatBoundary::periodic}), constant) << rank;
    }
  }
}

TEST(Heat, ReportsItsSettings) {
  const Report report = heat(interpreter(), Array<float>({4, 5}), {.steps = 3, .boundary = HeatBoundary::insulated});
  EXPECT_EQ(report.parameters.at("steps"), Parameter(std::int64_t{3}));
  EXPECT_EQ(report.parameters.at("fourier"), Parameter(0.2));
  EXPECT_EQ(report.parameters.at("boundary"), Parameter("insulated"));
  EXPECT_EQ(report.cell_updates, 60);
}

TEST(Heat, RefusesBadSettings) {
  const Array<float> grid({4, 4});
  for (const double fourier : {0.2501, -0.1, double{NAN}, double{INFINITY}}) {
    EXPECT_THAT([&] { heat(interpreter(), grid, {.fourier = fourier}); }, refuses("0.25"));
    EXPECT_THAT([&] { explain_heat(interpreter(), Type::float32, {4, 4}, {.fourier = fourier}); }, refuses("0.25"));
  }
  EXPECT_THAT([&] { heat(interpreter(), grid, {.steps = -1}); }, refuses("steps is -1"));
  EXPECT_THAT([&] { heat(interpreter(), Array<std::int32_t>({4})); }, refuses("int32"));
}

TEST(Heat, RefusesACellThatIsNotFiniteOrCouldOverflow) {
  for (const double bad : {double{NAN}, -double{INFINITY}, 3e38}) {
    for (const auto& [cell, position] : {std::pair{9, "(1, 2)"}, std::pair{34, "(4, 6)"}}) {
      Cells cells(35);
      cells[cell] = bad;
      EXPECT_THAT([&] { heated<float>({5, 7}, cells, {}); }, refuses(position));
    }
  }
}

TEST(Heat, TheLargestAcceptedValuesStayFinite) {
  const Shape shape{4, 4, 4};
  const double largest = std::numeric_limits<float>::max() / 16;
  const Cells board =
      tabulate(shape, [&](const Shape& at) { return (at[0] + at[1] + at[2]) % 2 ? largest : -largest; });
  const Cells result = heated<float>(shape, board, {10, 1.0 / 6, HeatBoundary::periodic});
  EXPECT_LT(largest_difference(result, board), 1e-5 * largest);
}

TEST(Heat, AHotOrColdSpotInZerosBreedsNoSubnormals) {
  const Shape shape{128, 128};
  for (const double temperature : {100, -100}) {
    const Cells kept = heated<float>(shape, hot_spot(shape, temperature), {.underflow = Underflow::keep});
    const Cells chosen = heated<float>(shape, hot_spot(shape, temperature), {});
    EXPECT_GT(count_subnormal(kept), 100);
    EXPECT_EQ(count_subnormal(chosen), 0);
    EXPECT_LT(largest_difference(chosen, kept), 1e-7);
    EXPECT_EQ(chosen.back(), 0);
  }
}

TEST(Heat, FlushesOnlyWhereSubnormalsCanArise) {
  const Shape shape{32, 32};
  EXPECT_EQ(underflow_for(shape, hot_spot(shape, 1), 100), "flush");
  EXPECT_EQ(underflow_for({8, 8}, sine_mode({8, 8}), 2000), "flush");
  EXPECT_EQ(underflow_for(shape, hot_spot(shape, 1), 5), "keep");
  EXPECT_EQ(underflow_for(shape, hot_spot(shape, 1e-30), 100), "keep");
  EXPECT_EQ(underflow_for(shape, sine_mode(shape), 100), "keep");
  EXPECT_EQ(underflow_for(shape, scene(shape), 100), "keep");
}

TEST(Heat, ExplainsAJobFromItsShape) {
  const Plan plan = explain_heat(interpreter(), Type::float32, {1000, 1000});
  EXPECT_GT(plan.seconds, 0);
  EXPECT_GE(plan.host_bytes, 4e6);
}

}  // namespace
}  // namespace inspan::testing
