// Planning, which runs nothing: the partition and the balancer on invented devices, and Team::explain.
#include "plan/balancer.hpp"
#include "support.hpp"

namespace engine {
namespace {

using plan::Runner;
using plan::Split;
using Sizes = std::vector<std::int64_t>;

/// Also checks that the slabs follow one another and cover the rows.
Sizes sizes(const Split& split, std::int64_t rows) {
  Sizes result;
  std::int64_t border = 0;
  for (const Range slab : split) {
    EXPECT_EQ(slab.lo, border);
    result.push_back(slab.size());
    border += slab.size();
  }
  EXPECT_EQ(border, rows);
  return result;
}

TEST(Partition, CoversTheRowsInProportion) {
  std::mt19937 random(1);
  for (int turn = 0; turn < 500; ++turn) {
    const std::int64_t rows = std::int64_t{1} << random() % 40 | random() % 100, granule = 1 << random() % 4;
    std::vector<double> weights(1 + random() % 5);
    weights[random() % weights.size()] = 0.1;
    double total = 0;
    for (double& weight : weights) total += weight += static_cast<double>(random() % 3) / 7;
    const Split split = plan::split_by(weights, rows, granule);
    const Sizes got = sizes(split, rows);
    for (std::size_t i = 0; i < got.size(); ++i) {
      ASSERT_NEAR(got[i], weights[i] / total * rows, weights[i] == 0 ? 0 : granule + 0.01);
      ASSERT_TRUE(split[i].hi % granule == 0 || split[i].hi == rows);
    }
  }
}

TEST(Partition, FetchesRowsFromTheirHoldersAcrossPeriodicEnds) {
  std::vector<Sizes> got;
  for (const auto& [from, rows, held_at] : plan::transfers({{0, 4}, {4, 4}, {4, 5}, {5, 10}}, {-2, 12}, 10))
    got.push_back({from, rows.lo, rows.hi, held_at});
  EXPECT_EQ(got, (std::vector<Sizes>{{3, 8, 10, -2}, {0, 0, 4, 0}, {2, 4, 5, 4}, {3, 5, 10, 5}, {0, 0, 2, 10}}));
  EXPECT_THROW(plan::transfers({{0, 4}}, {3, 6}, 10), std::logic_error);
  EXPECT_TRUE(plan::missing({0, 10}, {3, 7}) == (std::array<Range, 2>{{{0, 3}, {7, 10}}}));
  EXPECT_TRUE(plan::missing({0, 10}, {20, 30}) == (std::array<Range, 2>{{{0, 10}, {}}}));
}

plan::Outlook outlook(double steps = 1000, double exchange_seconds = 0) {
  return {1000, steps, 8, exchange_seconds, [](const Split&) { return 0.0; }};
}

Sizes balanced(const std::vector<Runner>& runners, const plan::Outlook& ahead = outlook(), const Split& current = {}) {
  const auto split = plan::balance(runners, current, ahead);
  return split ? sizes(*split, ahead.rows) : Sizes{};
}

TEST(Balancer, FollowsTheRatesAndLeavesOutWhatDoesNotPay) {
  EXPECT_EQ(balanced({{1e6}, {3e6}}), (Sizes{250, 750}));
  EXPECT_EQ(balanced({{1e6}, {0}, {1e6}}), (Sizes{500, 0, 500}));
  EXPECT_EQ(balanced({{2e3}, {1e6}}), (Sizes{0, 1000}));
  EXPECT_EQ(balanced({{1e6}, {2e6}}, outlook(1000, 1e-3)), (Sizes{0, 1000}));
  // A much slower device gets less than its part, so that the fast one never waits for it.
  const std::int64_t slow = balanced({{4e4}, {96e4}}).at(0);
  EXPECT_TRUE(slow > 30 && slow < 40) << slow;
}

TEST(Balancer, MovesABorderOnlyIfTheStepsLeftRepayIt) {
  const Split current{{0, 500}, {500, 1000}};
  for (const auto& [steps, wanted] : {std::pair{10, Sizes{500, 500}}, {100'000, {250, 750}}}) {
    plan::Outlook ahead = outlook(steps);
    ahead.move_seconds = [](const Split& split) { return 1e-3 * static_cast<double>(std::abs(split[0].hi - 500)); };
    EXPECT_EQ(balanced({{1e6}, {3e6}}, ahead, current), wanted);
  }
}

TEST(Balancer, SpreadsWhatAFullDeviceCannotHold) {
  const Sizes capped = balanced({{1e6}, {9e6, 400}});
  EXPECT_TRUE(capped.at(1) <= 400 && capped.at(1) > 390) << capped[1];
  EXPECT_EQ(balanced({{1e6, 300}, {9e6, 400}}), Sizes{});
  for (const std::int64_t room : {0, 3}) {
    EXPECT_EQ(balanced({{1e6}, {9e6, room}, {1e6}}), (Sizes{500, 0, 500})) << room;
    EXPECT_EQ(balanced({{1e6, 600}, {9e6, room}, {1e6, 600}}), (Sizes{500, 0, 500})) << room;
  }
}

TEST(Balancer, NeverLosesToTheBestMember) {
  std::mt19937 random(2);
  for (int turn = 0; turn < 500; ++turn) {
    std::vector<Runner> runners(1 + random() % 4);
    for (Runner& runner : runners) runner.rate = static_cast<double>((1000 + random() % 1000) << random() % 12);
    const plan::Outlook ahead = outlook(1000, 1e-4 * static_cast<double>(random() % 20));
    const Sizes got = balanced(runners, ahead);
    double seconds = 0, best_rate = 0;
    for (std::size_t i = 0; i < runners.size(); ++i) {
      seconds = std::max(seconds, static_cast<double>(got.at(i)) / runners[i].rate);
      best_rate = std::max(best_rate, runners[i].rate);
    }
    ASSERT_LE(seconds + (std::ranges::max(got) < 1000 ? ahead.exchange_seconds : 0), 1000 / best_rate);
  }
}

/// Two devices that the cost model believes equal, and whose measured times are up to 3% off.
struct NoisyPair {
  static constexpr double nominal_rate = 1e6;
  static constexpr double epoch_steps = 100;

  /// Returns how often the border moved.
  int run(std::array<double, 2> speeds, int epochs) {
    int moves = 0;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      const Split next =
          plan::balance({{nominal_rate * paces[0].factor()}, {nominal_rate * paces[1].factor()}}, split, outlook())
              .value();
      moves += std::exchange(split, next) != next ? 1 : 0;
      for (int i = 0; i < 2; ++i) {
        const double predicted = static_cast<double>(split[i].size()) * epoch_steps / nominal_rate;
        const double error = 0.97 + 0.06e-3 * static_cast<double>(random() % 1001);
        split[i].empty() ? paces[i].rest(0.1) : paces[i].observe(predicted, predicted / speeds[i] * error);
      }
    }
    return moves;
  }

  std::array<plan::Pace, 2> paces;
  Split split;
  std::mt19937 random{3};
};

TEST(Balancer, SettlesUnderNoiseAndFollowsADeviceThatSlowsAndRecovers) {
  NoisyPair pair;
  pair.run({1, 3}, 30);
  EXPECT_NEAR(pair.split[0].size(), 250, 10);
  EXPECT_LT(pair.run({1, 3}, 200), 50);
  pair.run({1, 0.001}, 30);
  EXPECT_LT(pair.split[1].size(), 10);
  pair.run({1, 1}, 300);
  EXPECT_NEAR(pair.split[0].size(), 500, 15);
}

TEST(Balancer, ExchangesAfterWholePassesAndRepeatsLittle) {
  EXPECT_EQ(plan::steps_between_exchanges(6, 1.0, 1, 100'000), 6);
  EXPECT_EQ(plan::steps_between_exchanges(6, 1e-6, 1, 10), 6);
  const int steps = plan::steps_between_exchanges(6, 1e-6, 2, 1600);
  EXPECT_TRUE(steps % 6 == 0 && steps > 6 && 2 * steps <= 1600 / 16) << steps;
}

class ExplainOn : public OnDevices {};

TEST_P(ExplainOn, GivesEachMembersPlanAndGrowsWithTheJob) {
  Team team(options());
  const Shape shape{3000, 2048};
  const Plan plan = team.explain(heat(), 100, shape);
  ASSERT_EQ(std::ssize(plan.devices), members());
  for (const DevicePlan& device : plan.devices) {
    EXPECT_NEAR(device.share, 1.0 / members(), 1e-3);
    EXPECT_EQ(device.fused_steps > 1, device.name != "interpreter");
    EXPECT_GT(device.gcells_per_s, 0);
    EXPECT_FALSE(device.strip.empty() || device.limit.empty());
    EXPECT_NEAR(device.bytes, device.share * 2 * 4 * cell_count(shape), 1);
  }
  EXPECT_GE(plan.host_bytes, 4 * cell_count(shape));
  EXPECT_EQ(plan.transfer_seconds > 0, members() > 1 || uses_gpu());
  EXPECT_NEAR(team.explain(heat(), 1000, shape).seconds / plan.seconds, 10, 2);
}

TEST_P(ExplainOn, CountsAFineArrayAtItsOwnSize) {
  const Kernel coarsen = stencil(Boundary::clamp, [](Field<float> /*u*/, Fine<float> fine) { return fine(0, 0); });
  const double arrays = 5 * 4 * 300 * 100;
  const double predicted = Team(options()).explain(coarsen, 1, {300, 100}).host_bytes;
  EXPECT_TRUE(predicted >= arrays && predicted < 2 * arrays) << predicted;
}

INSTANTIATE_TEST_SUITE_P(Team, ExplainOn, usual_lists(), list_name);

}  // namespace
}  // namespace engine
