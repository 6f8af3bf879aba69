// Planning, which runs nothing: the partition, and Team::explain.
#include "plan/partition.hpp"
#include "support.hpp"

namespace engine {
namespace {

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
