// The workloads give equal bits on any team. tests/python holds them against scikit-learn and SciPy.
#include "inspan/workloads.hpp"

#include <ranges>

#include "engine/support.hpp"

namespace engine {
namespace {

/// A graph in which one node touches all others, or the positive definite matrix of its Laplacian plus 1.
SparseMatrix hub_graph(int n, bool laplacian) {
  std::vector<std::int64_t> offsets{0};
  std::vector<int> columns;
  std::vector<double> values;
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; j += i == 0 || j + 1 >= i - 1 ? 1 : i - 1) {
      if (i > 0 && j > i + 1) break;
      if (j != i || laplacian)
        columns.push_back(j), values.push_back(j == i ? (i == 0 ? n : 4) : laplacian ? -1 : 1 + (i + j) % 3);
    }
    offsets.push_back(std::ssize(columns));
  }
  return {array_of(offsets), array_of(columns), array_of(values), n};
}

/// The bytes of all their results for this many points.
std::vector<std::byte> all_results(Team& team, int n) {
  std::vector<std::byte> bytes;
  const auto keep = [&](const AnyArray& array) {
    array.visit([&](std::int64_t, std::span<const std::byte> cells) { bytes.append_range(cells); });
  };
  const Array<float> x = noise({n, 5});
  keep(matmul(team, x, noise({5, 70})).arrays[0]);
  keep(matmul(team, noise({3, 5}), noise({5, 70})).arrays[0]);
  keep(knn(team, noise({400, 5}), x, 2).indices);
  if (n > 1) keep(knn(team, noise({300, 35}), noise({n, 35}), 1).distances);
  if (n > 1) keep(knn(team, noise({2600, 2}), {}, 1).indices);
  const int nodes = n > 1 ? 2100 : n;
  keep(pagerank(team, hub_graph(nodes, false), {.max_iter = 3, .tol = 0}).x);
  keep(solve(team, hub_graph(nodes, true), array_of(std::vector<double>(std::from_range, noise({nodes}).read())),
             {.rtol = 1e-3})
           .x);
  if (n == 0) return bytes;
  const Clustering clusters = kmeans(team, x, {.n_clusters = std::min(n, 3), .max_iter = 3, .tol = 0});
  keep(clusters.cluster_centers), keep(clusters.labels);
  keep(mds(team, x, {.max_iter = 2, .eps = 0}).embedding);
  if (n == 1) return bytes;
  Array<int> labels(clusters.labels);
  keep(logistic_regression(team, x, labels, {.max_iter = 2, .tol = 0}).coef);
  for (int& label : labels.write()) label %= 2;
  keep(logistic_regression(team, x, labels, {.max_iter = 2, .tol = 0}).coef);
  return bytes;
}

class Workloads : public OnDevices {};

TEST_P(Workloads, GiveTheInterpretersBitsOnAnySplit) {
  Team plain("interpreter"), team(options());
  std::minstd_rand random(2);
  for (const int n : {0, 1, 150}) {
    std::vector<double> shares(members());
    for (double& share : shares) share = static_cast<double>(1 + random() % 5);
    team.set_shares(shares);
    EXPECT_TRUE(all_results(team, n) == all_results(plain, n)) << n << " points";
  }
}

INSTANTIATE_TEST_SUITE_P(On, Workloads, testing::Values("cpu,interpreter,cpu", "interpreter,cuda:0", "opencl:0"),
                         list_name);

}  // namespace
}  // namespace engine
