// The balancer on invented devices: its parts one by one, and then the whole in the simulator.
#include <cmath>

#include "simulator/scenarios.hpp"
#include "support.hpp"

namespace engine {
namespace {

using plan::Pace;
using plan::Runner;
using plan::Split;
using Sizes = std::vector<std::int64_t>;

plan::Terms terms(double horizon = 1000, double meeting_seconds = 0) {
  return {.rows = 1000, .horizon = horizon, .meeting_seconds = meeting_seconds, .move_seconds = [](const Split&) {
            return 0.0;
          }};
}

Sizes shared(const std::vector<Runner>& runners, const plan::Terms& given = terms(), const Split& current = {}) {
  Sizes sizes;
  for (const Range rows : plan::Sharing(runners, given).best(current).value_or(Split{})) sizes.push_back(rows.size());
  return sizes;
}

TEST(Sharing, FollowsTheRatesAndLeavesOutWhatDoesNotPay) {
  EXPECT_EQ(shared({{1e6}, {3e6}}), (Sizes{250, 750}));
  EXPECT_EQ(shared({{1e6}, {0}, {1e6}}), (Sizes{500, 0, 500}));
  EXPECT_EQ(shared({{2e3}, {1e6}}), (Sizes{0, 1000}));
  EXPECT_EQ(shared({{1e6}, {2e6}}, terms(1000, 0.1)), (Sizes{0, 1000}));
  EXPECT_EQ(shared({{.rate = 1e6, .drag = 0.2}, {9e6}}), (Sizes{0, 1000}));
  EXPECT_EQ(shared({{.rate = 1e6, .idle_rows = 5000}, {.rate = 2e6, .idle_rows = 5000}}), (Sizes{0, 1000}));
}

TEST(Sharing, GivesADoubtfulSlowMemberLessThanItsPart) {
  EXPECT_EQ(shared({{4e4}, {96e4}}).at(0), 40);
  const std::int64_t doubted = shared({{.rate = 4e4, .doubt = 0.08}, {96e4}}).at(0);
  EXPECT_TRUE(doubted > 30 && doubted < 38) << doubted;
  EXPECT_EQ(shared({{.rate = 1e6, .doubt = 0.08}, {1e6}}), (Sizes{500, 500}));
}

TEST(Sharing, MovesABorderOnlyBeyondDoubtAndIfTheStepsLeftRepayIt) {
  const Split current{{0, 500}, {500, 1000}};
  for (const auto& [steps, wanted] : {std::pair{10, Sizes{500, 500}}, {100'000, {250, 750}}}) {
    plan::Terms given = terms(steps);
    given.move_seconds = [](const Split& split) { return 1e-3 * static_cast<double>(std::abs(split[0].hi - 500)); };
    EXPECT_EQ(shared({{1e6}, {3e6}}, given, current), wanted);
  }
  for (const auto& [doubt, wanted] : {std::pair{0.1, Sizes{500, 500}}, {0.0, {480, 520}}})
    EXPECT_EQ(shared({{.rate = 48e4, .doubt = doubt}, {.rate = 52e4, .doubt = doubt}}, terms(), current), wanted);
}

TEST(Sharing, SpreadsWhatAFullDeviceCannotHold) {
  const Sizes capped = shared({{1e6}, {9e6, 400}});
  EXPECT_TRUE(capped.at(1) <= 400 && capped.at(1) > 390) << capped[1];
  EXPECT_EQ(shared({{1e6, 300}, {9e6, 400}}), Sizes{});
  for (const std::int64_t room : {0, 3}) {
    EXPECT_EQ(shared({{1e6}, {9e6, room}, {1e6}}), (Sizes{500, 0, 500})) << room;
    EXPECT_EQ(shared({{1e6, 600}, {9e6, room}, {1e6, 600}}), (Sizes{500, 0, 500})) << room;
  }
}

TEST(Sharing, ExchangesAfterWholePassesOfTheDeviceThatNeedsThem) {
  const std::vector<Runner> runners{{.rate = 5e7, .depth = 10}, {.rate = 1e7, .depth = 6, .fixed_depth = true}};
  const auto round = [&](double meeting_seconds, std::int64_t border) {
    return plan::Sharing(runners, terms(1e6, meeting_seconds)).round_steps(Split{{0, border}, {border, 1000}});
  };
  EXPECT_EQ(round(0, 500), 6);
  EXPECT_EQ(round(60e-6, 500), 60);
  EXPECT_EQ(round(60e-6, 900), 24);
}

TEST(Sharing, WeighsFewSplitsHoweverManyTheMembers) {
  const std::vector<Runner> runners(1024, {1e6});
  int weighed = 0;
  plan::Terms given = terms(1e4);
  given.rows = 1 << 20;
  given.move_seconds = [&](const Split&) { return ++weighed, 0.0; };
  EXPECT_EQ(shared(runners, given), Sizes(1024, 1024));
  EXPECT_LT(weighed, 50);
}

TEST(Pace, IgnoresAStallAndFollowsAChange) {
  Pace pace;
  const auto run_at = [&](double speed) { return pace.observe(0.1 / pace.factor(), 0.1 / speed); };
  for (int i = 0; i < 10; ++i) run_at(2);
  EXPECT_EQ(run_at(0.1), Pace::News::doubt);
  EXPECT_EQ(run_at(2), Pace::News::none);
  EXPECT_NEAR(pace.factor(), 2, 1e-9);
  EXPECT_EQ(run_at(1), Pace::News::doubt);
  EXPECT_EQ(run_at(1), Pace::News::change);
  EXPECT_NEAR(pace.factor(), 1, 1e-9);
  EXPECT_NEAR(pace.hope(), 2, 1e-9);
}

TEST(Balancer, KeepsAMemberThatAGivenSplitHeldBack) {
  plan::Balancer balancer;
  plan::Outlook outlook{.rows = 1000, .steps = 1000, .horizon = 1e5, .current = {{0, 500}, {500, 1000}}, .fixed = true};
  const auto next_orders = [&] {
    std::vector<Runner> runners{{1e4}, {1e4}};
    balancer.calibrate(runners);
    return balancer.plan(runners, outlook).value();
  };
  // The first runs at a third of its rate, so equal shares are slower than the second alone.
  for (int epoch = 0; epoch < 3; ++epoch) {
    const plan::Orders orders = next_orders();
    const auto rounds = static_cast<std::size_t>(ceil_div(orders.steps, orders.round_steps));
    const double seconds = 0.05 * static_cast<double>(orders.round_steps);
    balancer.observe(orders, {3 * seconds * static_cast<double>(rounds),
                              0,
                              {{std::vector(rounds, 3 * seconds)}, {std::vector(rounds, seconds)}}});
  }
  outlook.fixed = false;
  EXPECT_NEAR(next_orders().split[0].size(), 250, 30);
}

/// Trying a member that does not pay takes a little time.
constexpr double cost_of_trials = 0.01;

TEST(Simulated, TeamsBeatTheirBestMemberNearTheIdealWithFewMoves) {
  for (const auto& [scenario, least_of_ideal, most_moves] : simulator::examples()) {
    for (unsigned seed = 1; seed <= 3; ++seed) {
      SCOPED_TRACE(scenario.name + ", seed " + std::to_string(seed));
      const simulator::Result team = simulate(scenario, Balance::dynamic, seed);
      EXPECT_LE(team.seconds, (1 + cost_of_trials) * best_member_seconds(scenario, seed));
      EXPECT_GE(ideal_seconds(scenario) / team.seconds, least_of_ideal);
      EXPECT_LE(team.moves, most_moves);
    }
  }
}

TEST(Simulated, RandomTeamsLoseLittleAtWorst) {
  constexpr int teams = 40;
  double speedup = 1;
  for (unsigned seed = 0; seed < teams; ++seed) {
    const simulator::Scenario scenario = simulator::random_scenario(seed);
    const double ratio = best_member_seconds(scenario, seed) / simulate(scenario, Balance::dynamic, seed).seconds;
    EXPECT_GT(ratio, 1 - cost_of_trials) << scenario.name;
    speedup *= std::pow(ratio, 1.0 / teams);
  }
  EXPECT_GT(speedup, 1.4);
}

TEST(Simulated, AMemberIsDroppedWhileItDoesNotPayAndThenTakenBack) {
  const auto throttled = [](double time, const Split&) { return time > 2 && time < 6 ? 1e-3 : 1; };
  simulator::Scenario scenario{"", {{.rate = 50e6}, {.rate = 50e6, .speed = throttled}}, 0, 2048, 8192};
  const auto last_rows = [&](double seconds) {
    scenario.steps = std::llround(seconds * 50e6 / 2048);
    return simulate(scenario, Balance::dynamic, 1).last_split.at(1).size();
  };
  EXPECT_NEAR(last_rows(3), 1024, 30);
  EXPECT_EQ(last_rows(4.5), 0);
  EXPECT_NEAR(last_rows(40), 1024, 30);
}

}  // namespace
}  // namespace engine
