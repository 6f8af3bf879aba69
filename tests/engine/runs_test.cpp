// What goes on during a run, and where its arrays live.
#include <cfenv>
#include <cmath>
#include <future>

#include "runtime/crew.hpp"
#include "support.hpp"

namespace engine {
namespace {

struct Stop {};

/// Whole numbers stay whole, so a plain loop gives the same bits.
const Kernel& drift() {
  static const Kernel kernel = stencil(
      Boundary::periodic, [](Field<double> u, Param<double> gain) { return u(-1) + gain * (step() + index(0)); });
  return kernel;
}

class RunsOn : public OnDevices {};

TEST_P(RunsOn, TablesSourcesProbesAndSnapshotsFollowTheStepNumber) {
  constexpr int cells = 200, first = 3, end = 40;
  std::vector<double> gains, pulse;
  for (int t = 0; t < end; ++t) {
    gains.push_back(t % 5 - 2);
    pulse.push_back(1000 * t);
  }
  std::vector<std::vector<double>> states(end + 1, std::vector<double>(cells)), traces(2);
  for (int t = first; t < end; ++t) {
    std::vector<double>& next = states[t + 1];
    for (int i = 0; i < cells; ++i) next[i] = states[t][(i + cells - 1) % cells] + gains[t] * (t + i);
    next[99] += 2 * pulse[t];
    next[cells - 1] += pulse[t];
    traces[0].push_back(next[99]);
    traces[1].push_back(next[0]);
  }

  Team team(options());
  for (const std::vector<int>& stops : {std::vector{end}, {14, 15, 15, end}}) {
    Array<double> u({cells});
    std::vector<std::int64_t> seen;
    std::vector<std::vector<double>> probes(2);
    Steps run{.first_step = first,
              .sources = {{{0, {99}}, pulse}, {{0, {cells - 1}}, pulse}, {{0, {99}}, pulse}},
              .probes = {{0, {99}}, {0, {0}}},
              .snapshot_every = 7,
              .snapshot = [&](std::int64_t t) { EXPECT_TRUE(same_bits(u.read(), states[seen.emplace_back(t)])) << t; }};
    for (const int stop : stops) {
      run.steps = stop - run.first_step;
      const Report report = team.iterate(drift(), run, u, gains);
      for (int i = 0; i < 2; ++i)
        probes[i].insert(probes[i].end(), report.probes.at(i).begin(), report.probes.at(i).end());
      run.first_step = stop;
    }
    EXPECT_TRUE(same_bits(u.read(), states[end]));
    EXPECT_EQ(probes, traces);
    EXPECT_EQ(seen, (std::vector<std::int64_t>{7, 14, 21, 28, 35}));
  }
}

TEST_P(RunsOn, BorrowedMemoryIsReadAndWrittenByEachRun) {
  Team team(options());
  std::vector<float> memory(cell_count(grid) + 2, -1);
  const std::span<float> cells(memory.data() + 1, memory.size() - 2);
  const auto u = Array<float>::borrow(cells.data(), grid);
  for (const int steps : {1, 2, 7}) {
    std::ranges::copy(heated(grid, 0).read(), cells.begin());
    team.iterate(heat(), steps, u, 0.2f);
    EXPECT_TRUE(same_bits(cells, heated(grid, steps).read())) << steps;
  }
  EXPECT_EQ(u.read().data(), cells.data());
  EXPECT_EQ(memory.front(), -1);
  EXPECT_EQ(memory.back(), -1);
}

TEST_P(RunsOn, ArraysMoveBetweenTeamsAndOutliveThem) {
  Array<float> u = noise(grid);
  Team pair({.devices = "interpreter,interpreter", .shares = {1, 3}});
  for (int turn = 0; turn < 3; ++turn) {
    Team(options()).iterate(heat(), 3, u, 0.2f);
    if (turn == 1) u.read();
    pair.iterate(heat(), 1, u, 0.2f);
    Team("interpreter").iterate(heat(), 1, u, 0.2f);
  }
  Team team(options());
  team.iterate(heat(), 4, u, 0.2f);
  EXPECT_TRUE(same_bits(u.read(), heated(grid, 19).read()));

  std::ranges::copy(heated(grid, 0).read(), u.write().begin());
  team.iterate(heat(), 2, u, 0.2f);
  EXPECT_TRUE(same_bits(u.read(), heated(grid, 2).read()));
}

TEST(Arrays, KeepToTwoBuffersOnANewTeamOfOneCpu) {
  const Array<float> u = noise(grid);
  for (int turn = 0; turn < 3; ++turn) {
    runtime::Crew crew({.devices = "interpreter"});
    runtime::execute(crew, {heat(), {.steps = 3}, {u, 0.2f}});
    EXPECT_EQ(u.storage()->bytes_on(*crew.members[0].device), 2 * 4 * u.size()) << turn;
  }
}

TEST_P(RunsOn, AnExceptionFromProgressEndsTheRunAtAWholeStep) {
  bool stop = true;
  TeamOptions stopping = options();
  stopping.progress = [&](const Progress&) {
    if (stop) throw Stop{};
  };
  Team team(stopping);
  const Kernel count = stencil(Boundary::clamp, [](Field<float> u) { return u(1, 0) + 1; });
  std::vector<float> cells(cell_count(grid));
  const auto u = Array<float>::borrow(cells.data(), grid);
  EXPECT_THROW(team.iterate(count, 1'000'000'000, u), Stop);
  const float taken = cells[0];
  EXPECT_GE(taken, 1);
  EXPECT_TRUE(same_bits(cells, std::vector(cells.size(), taken)));
  stop = false;
  team.iterate(count, 5, u);
  EXPECT_TRUE(same_bits(cells, std::vector(cells.size(), taken + 5)));
}

TEST(Progress, CoversTheAnnouncedJobOrElseTheRun) {
  double fraction = 0;
  Team team({.devices = "interpreter", .progress = [&](const Progress& now) { fraction = now.fraction; }});
  const Array<float> u = noise(grid);
  team.expect(8.0 * static_cast<double>(u.size()));
  team.iterate(heat(), 2, u, 0.2f);
  EXPECT_EQ(fraction, 0.25);
  team.iterate(heat(), 6, u, 0.2f);
  EXPECT_EQ(fraction, 1);
  team.iterate(stencil(Boundary::clamp, [](Field<float> u) { return u; }), 100, u);
  team.iterate(heat(), 3, u, 0.2f);
  EXPECT_EQ(fraction, 1);
}

TEST_P(RunsOn, TheCallersFloatingPointModeChangesNothing) {
  const Array<float> input = noise(grid);
  const auto compute = [&](Team& team, const Array<float>& v, const Array<float>& small) {
    const Kernel kernel =
        stencil(Boundary::constant(0.1), [](Field<float>, Field<float>, Field<float> u, Param<float> a) {
          return std::tuple(exp(u(0, 1) / 3) * (a / 7) + 0.1, u * 1e-40f, sum(cast<double>(u) / 3));
        });
    return team.iterate(kernel, 1, v, small, input, 0.3).reductions;
  };
  Team plain("interpreter");
  const Array<float> wanted(grid), wanted_small(grid);
  const std::vector<double> wanted_sum = compute(plain, wanted, wanted_small);
  EXPECT_EQ(std::fpclassify(wanted_small.read()[100]), FP_SUBNORMAL);

  for (const int rounding : {FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO}) {
    const Array<float> v(grid), small(grid);
    std::vector<double> total;
    {
      const FloatMode flushing(true);
      std::fesetround(rounding);
      Team team(options());
      total = compute(team, v, small);
      const volatile float subnormal = 1e-40f, one = 1, little = 1e-20f;
      EXPECT_EQ(std::bit_cast<std::uint32_t>(subnormal * one), 0U);
      EXPECT_EQ(one + little > 1, rounding == FE_UPWARD);
      std::fesetround(FE_TONEAREST);
    }
    EXPECT_TRUE(same_bits(v.read(), wanted.read())) << rounding;
    EXPECT_TRUE(same_bits(small.read(), wanted_small.read())) << rounding;
    EXPECT_TRUE(same_bits(total, wanted_sum)) << rounding;
  }
}

TEST_P(RunsOn, ThreadsUseTheirOwnTeamsOrTakeTurnsOnOne) {
  Team shared(options());
  const auto work = [&](float rate) {
    Team own(options());
    const Array<float> u = noise(grid);
    for (int turn = 0; turn < 20; ++turn) (turn % 4 == 0 ? shared : own).iterate(heat(), 3, u, rate);
    return u;
  };
  auto other = std::async(std::launch::async, work, 0.1f);
  EXPECT_TRUE(same_bits(work(0.2f).read(), heated(grid, 60, 0.2f).read()));
  EXPECT_TRUE(same_bits(other.get().read(), heated(grid, 60, 0.1f).read()));
}

TEST_P(RunsOn, EmptyGridsAndZeroStepsDoNothing) {
  Team team(options());
  for (const Shape& shape : {Shape{0, 5}, {5, 0}, {0, 0}}) {
    const Array<float> u(shape);
    EXPECT_EQ(team.iterate(heat(), 9, u, 0.2f).cell_updates, 0);
    EXPECT_TRUE(u.read().empty());
    EXPECT_EQ(team.explain(heat(), 9, shape).seconds, 0);
  }
  const Array<float> u = noise(grid);
  EXPECT_EQ(team.iterate(heat(), 0, u, 0.2f).cell_updates, 0);
  EXPECT_TRUE(same_bits(u.read(), noise(grid).read()));
}

INSTANTIATE_TEST_SUITE_P(Team, RunsOn, usual_lists(), list_name);

TEST(Phases, LaterOnesReadUpdatedFieldsAndReductionsAreOfTheLastStep) {
  using F = Field<std::int32_t>;
  const Kernel kernel = stencil(
      {Boundary::clamp, Boundary::constant(10)}, [](F a, F b) { return std::tuple(a + b(1), sum(a)); },
      [](F a, F /*b*/) { return std::tuple(a, a(-1), max(a)); });
  const auto a = array_of<std::int32_t>({1, 2, 3}), b = array_of<std::int32_t>({4, 5, 6});
  // The first step gives a = 6 8 13 and b = 6 6 8.
  EXPECT_EQ(Team("interpreter").iterate(kernel, 2, a, b).reductions, (std::vector<double>{27, 23}));
  EXPECT_TRUE(same_bits(a.read(), std::vector{12, 16, 23}));
  EXPECT_TRUE(same_bits(b.read(), std::vector{12, 12, 16}));
}

TEST(Shares, AreReportedAsGiven) {
  Team team({.devices = "interpreter,interpreter,interpreter", .shares = {1, 0, 3}});
  const Report report = team.iterate(heat(), 5, noise({40, 10}), 0.2f);
  EXPECT_EQ(report.cell_updates, 2000);
  EXPECT_EQ(report.devices.at(0).share, 0.25);
  EXPECT_EQ(report.devices.at(1).share, 0);
  EXPECT_EQ(report.devices.at(2).share, 0.75);
}

TEST(Shares, OnceMeasuredSurviveAGridTooSmallToSplit) {
  runtime::Crew crew({.devices = "interpreter,interpreter", .balance = Balance::measured});
  crew.weights = {3, 1};
  crew.measured = 1;
  const auto second_share = [&](const Shape& shape) {
    return runtime::execute(crew, {heat(), {}, {noise(shape), 0.2f}}).devices.at(1).share;
  };
  EXPECT_EQ(second_share({1, 8}), 0);
  EXPECT_EQ(second_share({40, 8}), 0.25);
}

TEST(Shares, AreMeasuredInCompiledCode) {
  Team team({.devices = "cpu,cpu", .balance = Balance::measured, .fused_steps = 2});
  const Report report = team.iterate(heat(), 2, noise(grid), 0.2f);
  EXPECT_EQ(std::max(report.devices.at(0).fused_steps, report.devices.at(1).fused_steps), 2);
}

}  // namespace
}  // namespace engine
