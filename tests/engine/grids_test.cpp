// Jobs that strain the executor: sequences of kernels on arrays of differing shapes, and very large grids.
#include <cmath>
#include <numbers>

#include "support.hpp"

namespace engine {
namespace {

// A two-level cycle for 4u - (the four neighbours) = f, with zeros outside the grid.
constexpr double damping = 0.2;
constexpr double coarse_weight = 0.75;
constexpr int smoothing_steps = 6;
constexpr int coarse_steps = 150;
constexpr int cycles = 5;

struct Levels {
  Shape fine;
  Shape coarse;
};

struct Solution {
  std::vector<double> u;
  std::vector<double> squared_residuals;  ///< After each cycle.
};

std::vector<double> load(const Shape& shape) {
  const auto arch = [](std::int64_t i, std::int64_t n) { return std::sin(std::numbers::pi * (i + 1.0) / (n + 1.0)); };
  std::vector<double> f;
  for (std::int64_t y = 0; y < shape[0]; ++y) {
    for (std::int64_t x = 0; x < shape[1]; ++x) f.push_back(arch(y, shape[0]) * arch(x, shape[1]) + (y == 3 && x == 5));
  }
  return f;
}

Expr residual(const Expr& u, const Expr& f) { return f + u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) - 4 * u; }

Solution solve(Team& team, const Levels& levels, const std::function<void()>& before_each_run) {
  using Real = Field<double>;
  const Rule zero = Boundary::constant(0);
  static const Kernel smooth = stencil(zero, [](Real u, Real f) { return u + damping * residual(u, f); });
  static const Kernel measure =
      stencil(zero, [](Real /*r*/, Real u, Real f) { return std::tuple(residual(u, f), sum(square(residual(u, f)))); });
  static const Kernel restrict = stencil(zero, [](Real /*e*/, Real /*g*/, Fine<double> r) {
    return std::tuple(0, coarse_weight * (r(0, 0) + r(0, 1) + r(1, 0) + r(1, 1)));
  });
  static const Kernel correct = stencil(zero, [](Real u, Coarse<double> e) { return u + e; });

  Array<double> u(levels.fine), f(levels.fine), r(levels.fine), e(levels.coarse), g(levels.coarse);
  std::ranges::copy(load(levels.fine), f.write().begin());
  const auto run = [&](const Kernel& kernel, int steps, const std::vector<Argument>& arguments) {
    before_each_run();
    return team.run(kernel, {.steps = steps}, arguments);
  };
  Solution solution;
  for (int cycle = 0; cycle < cycles; ++cycle) {
    run(smooth, smoothing_steps, {u, f});
    run(measure, 1, {r, u, f});
    run(restrict, 1, {e, g, r});
    run(smooth, coarse_steps, {e, g});
    run(correct, 1, {u, e});
    run(smooth, smoothing_steps, {u, f});
    solution.squared_residuals.push_back(run(measure, 1, {r, u, f}).reductions.at(0));
  }
  solution.u.assign(u.read().begin(), u.read().end());
  return solution;
}

struct PlainGrid {
  Shape shape;
  std::vector<double> cells;

  template <class Value>
  PlainGrid(const Shape& shape, Value value) : shape(shape) {
    for (std::int64_t i = 0; i < shape[0] * shape[1]; ++i) cells.push_back(value(i / shape[1], i % shape[1]));
  }
  double operator()(std::int64_t y, std::int64_t x) const {
    return y < 0 || x < 0 || y >= shape[0] || x >= shape[1] ? 0 : cells[y * shape[1] + x];
  }
};

PlainGrid plain_residual(const PlainGrid& u, const PlainGrid& f) {
  return {u.shape, [&](auto y, auto x) {
            return f(y, x) + u(y - 1, x) + u(y + 1, x) + u(y, x - 1) + u(y, x + 1) - 4 * u(y, x);
          }};
}

PlainGrid plain_smooth(PlainGrid u, const PlainGrid& f, int steps) {
  for (int i = 0; i < steps; ++i) {
    const PlainGrid r = plain_residual(u, f);
    u = {u.shape, [&](auto y, auto x) { return u(y, x) + damping * r(y, x); }};
  }
  return u;
}

Solution plain_solve(const Levels& levels) {
  const auto zeros = [](auto, auto) { return 0.0; };
  PlainGrid u(levels.fine, zeros), f = u;
  f.cells = load(levels.fine);
  std::vector<double> norms(cycles);
  for (double& norm : norms) {
    u = plain_smooth(u, f, smoothing_steps);
    const PlainGrid r = plain_residual(u, f);
    const PlainGrid g(levels.coarse, [&](auto y, auto x) {
      return coarse_weight * (r(2 * y, 2 * x) + r(2 * y, 2 * x + 1) + r(2 * y + 1, 2 * x) + r(2 * y + 1, 2 * x + 1));
    });
    const PlainGrid e = plain_smooth({levels.coarse, zeros}, g, coarse_steps);
    u = plain_smooth({u.shape, [&](auto y, auto x) { return u(y, x) + e(y / 2, x / 2); }}, f, smoothing_steps);
    for (const double cell : plain_residual(u, f).cells) norm += cell * cell;
  }
  return {u.cells, norms};
}

const std::vector<Levels> all_levels{{{32, 24}, {16, 12}}, {{33, 21}, {17, 11}}, {{27, 23}, {13, 11}}};

TEST(VCycle, MatchesAPlainLoopAndReducesTheResidual) {
  Team team("interpreter");
  for (const Levels& levels : all_levels) {
    SCOPED_TRACE(to_string(levels.fine));
    const Solution got = solve(team, levels, [] {});
    const Solution wanted = plain_solve(levels);
    for (std::size_t i = 0; i < got.u.size(); ++i) ASSERT_NEAR(got.u[i], wanted.u[i], 1e-10) << i;
    for (int i = 0; i < cycles; ++i) EXPECT_NEAR(got.squared_residuals[i] / wanted.squared_residuals[i], 1, 1e-8);
    // Smoothing alone leaves over 0.85 of it after a cycle's steps.
    for (int i = 1; i < cycles; ++i) EXPECT_LT(std::sqrt(got.squared_residuals[i] / got.squared_residuals[i - 1]), 0.5);
  }
}

class VCycleOn : public OnDevices {};

TEST_P(VCycleOn, GivesOneDevicesBitsUnderUnevenShares) {
  Team alone("interpreter"), team(options());
  std::minstd_rand random(7);
  const auto shuffle = [&] {
    std::vector<double> shares(members());
    for (double& share : shares) share = std::array{0.0, 0.04, 0.3, 0.7}.at(random() % 4);
    shares[random() % shares.size()] += 0.2;
    team.set_shares(shares);
  };
  for (const Levels& levels : all_levels) {
    const Solution wanted = solve(alone, levels, [] {});
    for (const bool moving : {false, true}) {
      SCOPED_TRACE(to_string(levels.fine) + (moving ? ", with new shares for each run" : ""));
      std::vector<double> uneven{0.5, 0.17, 0.03, 0.3};
      uneven.resize(members());
      team.set_shares(uneven);
      const Solution got = solve(team, levels, [&] { moving ? shuffle() : void(); });
      EXPECT_TRUE(same_bits(got.u, wanted.u));
      EXPECT_TRUE(same_bits(got.squared_residuals, wanted.squared_residuals));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Team, VCycleOn,
                         testing::Values("cpu", "cpu,cpu", "cpu,interpreter,cpu", "interpreter,cpu,cpu,interpreter",
                                         "cuda:0", "cpu,cuda:0", "cuda:0,cpu,cuda:0"),
                         list_name);

TEST(Residency, SurvivesRandomRunsOnRandomTeamsAmongHostReadsAndWrites) {
  using F = Field<float>;
  const std::vector<Kernel> kernels{
      stencil(Boundary::periodic, [](F u, F v) { return 0.5 * (u(-2, 0) + v(1, 0)); }),
      stencil(Boundary::mirror, [](F u, F v) { return std::tuple(0.5 * (u(1, 0) + v(-3, 1)), u); }),
      stencil(Boundary::clamp, [](F u, F v) { return 0.5 * (u + v); }),
      stencil(Boundary::clamp, [](F /*u*/, F v) { return v(1, 0) + 0.01 * index(0); }),
      stencil(Boundary::fixed, [](F u, F v) { return sum(u(1, 0) * v); })};
  Team alone("interpreter");
  std::vector<Team> teams;
  const std::string last = has_gpu() ? "cuda:0" : "interpreter";
  for (const std::string others : {"", "interpreter,", "interpreter,interpreter,"}) teams.emplace_back(others + last);
  std::mt19937 random(1);
  for (int turn = 0; turn < 40; ++turn) {
    const Shape shape{static_cast<std::int64_t>(1 + random() % 70), 5};
    std::vector<float> memory(cell_count(shape));
    std::array got{Array<float>(shape), Array<float>(shape), Array<float>::borrow(memory.data(), shape)};
    std::array wanted{Array<float>(shape), Array<float>(shape), Array<float>(shape)};
    for (int left = 40; left > 0; --left) {
      std::vector<double> shares(1 + random() % teams.size());
      for (double& share : shares) share = static_cast<double>(random() % 3);
      shares[random() % shares.size()] += 1;
      Team& team = teams[shares.size() - 1];
      team.set_shares(shares);
      const Kernel& kernel = kernels[random() % kernels.size()];
      const int steps = 1 + left % 4;
      const std::size_t u = random() % 3, v = (u + 1 + random() % 2) % 3, cell = random() % memory.size();
      ASSERT_EQ(team.iterate(kernel, steps, got[u], got[v]).reductions,
                alone.iterate(kernel, steps, wanted[u], wanted[v]).reductions);
      if (random() % 6 == 0) got[v].write()[cell] = wanted[v].write()[cell] = static_cast<float>(left);
      if (random() % 6 != 0 && left > 1) continue;
      ASSERT_TRUE(same_bits(got[u].read(), wanted[u].read())) << "turn " << turn;
    }
  }
}

/// Labels each cell, rolls the grid along its first axis, and checks all cells. The host never holds the array.
void check_every_cell(Team& team, const Shape& shape) {
  constexpr int steps = 3;
  const auto number = [&](const Expr& row) { return shape.size() == 1 ? row : row * extent(1) + index(1); };
  const auto label = [](const Expr& cell) { return cast<std::int32_t>(cell + 7 * (cell >> 32)); };
  using Labels = Field<std::int32_t>;
  const Kernel fill = stencil(Boundary::clamp, [&](Labels /*u*/) { return label(number(index(0))); });
  const Kernel roll = stencil(Boundary::periodic, [](Labels u) { return u.shift(0, -1); });
  const Kernel check = stencil(Boundary::clamp, [&](Labels u, Param<std::int64_t> last) {
    const Expr from = index(0) - steps + select(index(0) < steps, extent(0), 0);
    return std::tuple(sum(u == label(number(from))), max(number(index(0))),
                      sum(select(number(index(0)) == last, u, 0)));
  });

  Array<std::int32_t> u(shape);
  team.iterate(fill, 1, u);
  team.iterate(roll, steps, u);
  const std::int64_t last = u.size() - 1;
  const std::int64_t origin = last - steps * (u.size() / shape[0]);
  const std::vector<double> wanted{static_cast<double>(u.size()), static_cast<double>(last),
                                   static_cast<double>(static_cast<std::int32_t>(origin + 7 * (origin >> 32)))};
  EXPECT_EQ(team.iterate(check, 1, u, last).reductions, wanted) << to_string(shape);
}

double sum_of_ones(Team& team, const Shape& shape) {
  const Array<float> u(shape);
  team.iterate(stencil(Boundary::clamp, [](Field<float> /*u*/) { return 1; }), 1, u);
  return team.reduce(stencil(Boundary::clamp, [](Field<float> u) { return sum(u); }), u);
}

/// Past the last cache a CPU stores whole cache lines, on which neither these rows nor their start fall.
TEST(LargeGrid, OddRowsInMisalignedMemoryAreRightAndTheirNeighboursUntouched) {
  const Shape shape{3001, 4099};
  const Array<float> start = noise(shape);
  const Array<float> wanted = heated(shape, 14);
  for (const int offset : {1, 7}) {
    std::vector<float> memory(start.size() + offset + 16, -1);
    std::ranges::copy(start.read(), memory.begin() + offset);
    const auto u = Array<float>::borrow(memory.data() + offset, shape);
    Team({.devices = "cpu", .wait_for_compiler = true}).iterate(heat(), 14, u, 0.2f);
    EXPECT_TRUE(same_bits(u.read(), wanted.read()));
    EXPECT_EQ(std::ranges::count(memory, -1.0f), offset + 16);
  }
}

TEST(LargeGrid, ChecksHoldAtASmallerSize) {
  Team team({.devices = "interpreter,interpreter", .balance = Balance::equal});
  check_every_cell(team, {100'003});
  check_every_cell(team, {301, 257});
  EXPECT_EQ(sum_of_ones(team, {(1 << 24) + 3}), (1 << 24) + 3);
}

/// These need up to 36 GB, on the host and on a GPU.
class LargeGridOn : public OnDevices {
 protected:
  void SetUp() override {
    if (std::getenv("INSPAN_TEST_LARGE") == nullptr) GTEST_SKIP() << "INSPAN_TEST_LARGE is not set";
    OnDevices::SetUp();
  }
};

TEST_P(LargeGridOn, SumsABillionOnesExactly) {
  Team team(options());
  EXPECT_EQ(sum_of_ones(team, {1'000'000'000}), 1e9);
  EXPECT_EQ(sum_of_ones(team, {40'000, 25'000}), 1e9);
}

TEST_P(LargeGridOn, IsRightPastTwoToThe31Cells) {
  Team team(options());
  check_every_cell(team, {(std::int64_t{1} << 31) + 1001});
  check_every_cell(team, {46'349, 46'351});
}

TEST_P(LargeGridOn, IsRightPastTwoToThe32Cells) {
  Team team(options());
  check_every_cell(team, {(std::int64_t{1} << 32) + 1001});
  check_every_cell(team, {65'539, 65'543});
}

INSTANTIATE_TEST_SUITE_P(Team, LargeGridOn, testing::Values("cpu", "cuda:0", "cpu,cuda:0"), list_name);

}  // namespace
}  // namespace engine
