// Arrays that are read through lists of indices.
#include "engine/support.hpp"

namespace engine {
namespace {

class Indexing : public OnDevices {};

TEST_P(Indexing, ReadsWhatAPlainLoopDoesUnderAnyShares) {
  const Kernel kernel =
      stencil(Boundary::clamp, [](Field<double> u, Indexed<float> a) { return u + a + 2 * a.shift(0, 1); });
  std::minstd_rand random(3);
  Team team(options());
  for (const auto& [grid, shape] :
       {std::pair<Shape, Shape>{{301}, {57}}, {{13, 70}, {40, 9}}, {{9, 5, 37}, {4, 11, 50}}}) {
    Indices::Axes indices;
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
      for (auto& index : indices.emplace_back(grid[axis])) index = static_cast<int>(random() % (shape[axis] + 1)) - 1;
    }
    Array<float> a = noise(shape);
    const auto read = [&](std::int64_t cell) -> double {
      std::int64_t at = 0;
      for (std::int64_t axis = std::ssize(grid), stride = 1; axis-- > 0; stride *= shape[axis], cell /= grid[axis]) {
        const int index = indices[axis][cell % grid[axis]];
        if (index < 0) return 0;
        at += index * stride;
      }
      return cell > 0 ? 0 : a.read()[at];
    };
    std::vector<double> wanted;
    for (std::int64_t i = 0; i < cell_count(grid); ++i)
      wanted.push_back(2 * (read(i) + 2 * read(i + cell_count(grid) / grid[0])));
    const Array<double> u(grid);
    for (int turn = 0; turn < 2; ++turn) {
      std::vector<double> shares(members());
      for (double& share : shares) share = static_cast<double>(1 + random() % 5);
      team.set_shares(shares);
      team.run(kernel, {}, {u, {a, Indices(indices)}});
    }
    EXPECT_TRUE(same_bits(u.read(), wanted)) << to_string(grid);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Indexing,
                         testing::Values("interpreter", "cpu,interpreter,cpu", "cuda:0:strips", "cpu,cuda:0",
                                         "opencl:0", "opencl:0:strips"),
                         list_name);

TEST(Indices, MustFitTheGridAndTheArray) {
  const Kernel kernel = stencil(Boundary::clamp, [](Field<float>, Indexed<float> a) { return a; });
  const Array<float> u({2}), a({3});
  Team team("interpreter"), streaming(TeamOptions{.devices = "interpreter", .way = Way::streamed});
  const auto with = [](const std::vector<std::int32_t>& list) { return Indices(Indices::Axes(1, list)); };
  EXPECT_REFUSED(team.run(kernel, {}, {u, a}), "and indices");
  EXPECT_REFUSED(team.run(kernel, {}, {u, {a, with({0})}}), "has 1 indices on axis 0");
  EXPECT_REFUSED(team.run(kernel, {}, {u, {a, with({0, 3})}}), "the index 3");
  EXPECT_REFUSED(team.run(kernel, {}, {{u, with({0, 1})}, {a, with({0, 1})}}), "is not Indexed");
  EXPECT_REFUSED(streaming.run(kernel, {}, {u, {a, with({0, 1})}}), "cannot be streamed");
}

}  // namespace
}  // namespace engine
