#include <cmath>

#include "solvers/workloads/workload.hpp"

namespace inspan {
namespace {

using namespace solvers;

/// More neighbours take further passes, each of which starts after the last one found.
constexpr int most_in_a_pass = 32;

/// Each column is a part of the points, with nearest ones of its own.
template <class T>
Kernel record_nearest(int count, bool resumes) {
  return map([=](const Row<T>& query, const Whole<T>& points, const Field<T>& last, const Field<int>& last_index,
                 const Param<std::int64_t>& parts) {
    const Expr length = (points.extent(0) + parts - 1) / parts, first = column(parts) * length;
    const auto [distances, indices] =
        all_pairs(query, points, squared_difference)
            .within(first, first + length)
            .then([&](const Expr& distance, const Expr& j) {
              if (!resumes) return distance;
              return select(distance > last || (distance == last && cast<int>(j) > last_index), distance,
                            std::numeric_limits<T>::infinity());
            })
            .least(count);
    return std::tuple(SideBySide{distances}, SideBySide{indices});
  });
}

template <class T>
Kernel record_merge(int count) {
  return map([=](const Row<T>& distances, const Row<int>& indices) {
    auto [least, places] = Pairs{0, distances.size(), [&](const Expr& j) { return distances[j]; }}.least(count);
    for (Expr& place : places) place = indices[max(place, 0)];
    return std::tuple(SideBySide{least}, SideBySide{places});
  });
}

template <class T>
Neighbours search(Workload& run, const AnyArray& points, const AnyArray& queries, std::int64_t wanted,
                  bool skips_self) {
  const std::int64_t n = queries.shape()[0], needed = wanted + (skips_self ? 1 : 0);
  const auto count = static_cast<int>((needed - 1) / ((needed - 1) / most_in_a_pass + 1) + 1);
  // The parts change the speed alone.
  const std::int64_t parts = std::clamp<std::int64_t>(2 * run.team.width() / std::max<std::int64_t>(n, 1), 1,
                                                      points.shape()[0] / (std::int64_t{128} * count) + 1);
  Array<T> distances({n, wanted}), last({n});
  Array<std::int64_t> indices({n, wanted});
  Array<int> last_index({n});
  std::vector<std::int64_t> filled(n);
  for (std::int64_t done = 0; done < needed; done += count) {
    std::vector<AnyArray> found =
        run(recorded_once<record_nearest<T>>(count, done > 0), {queries, points, last, last_index, parts}).arrays;
    if (parts > 1) found = run(recorded_once<record_merge<T>>(count), {found[0], found[1]}).arrays;
    const std::span squares = Array<T>(found[0]).read();
    const std::span places = Array<int>(found[1]).read();
    const std::tuple to(distances.write(), indices.write(), last.write(), last_index.write());
    for (std::int64_t i = 0; i < n; ++i) {
      for (std::int64_t at = i * count; at < (i + 1) * count && filled[i] < wanted; ++at) {
        get<2>(to)[i] = squares[at], get<3>(to)[i] = places[at];
        if (skips_self && places[at] == i) continue;
        get<0>(to)[i * wanted + filled[i]] = std::sqrt(squares[at]);
        get<1>(to)[i * wanted + filled[i]++] = places[at];
      }
    }
  }
  return {distances, indices, run.report()};
}

}  // namespace

Neighbours knn(Team& team, const AnyArray& points, const std::optional<AnyArray>& queries, std::int64_t n_neighbors) {
  Workload run(team, "knn");
  const AnyArray x = run.points("X", points), asked = queries ? run.points("queries", *queries) : x;
  run.require_shape("queries", asked, x.type(), {asked.shape()[0], x.shape()[1]});
  run.require_range("n_neighbors", n_neighbors, 1, std::max<std::int64_t>(x.shape()[0] - (queries ? 0 : 1), 0));
  return in_type(x.type(), [&]<class T>(T) { return search<T>(run, x, asked, n_neighbors, !queries); });
}

}  // namespace inspan
