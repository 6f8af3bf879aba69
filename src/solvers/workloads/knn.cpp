#include <cmath>

#include "solvers/workloads/point_tree.hpp"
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

/// Goes only into the boxes that could hold one of the nearest. A box's distance is rounded as its points' are.
template <class T>
Kernel record_nearest_in_tree(int count) {
  using Tree = PointTree<T>;
  return map([=](const Row<T>& query, const Field<T>& reach, const Whole<T>& points, const Whole<int>& indices,
                 const Whole<T>& leaves, const Whole<T>& groups, const Whole<T>& tops) {
    const std::array<AnyWhole, Tree::levels + 1> boxes{points, leaves, groups, tops};
    const auto visit = [&](this const auto& self, int level, const Expr& first, const Expr& end,
                           const Values& best) -> Values {
      return loop(first, min(end, boxes.at(level).extent(0)), best, [&](const Expr& j, const Values& so_far) {
        if (level == 0)
          return Pairs::Least::of(so_far).with(all_pairs(query, points, squared_difference).at(j), indices[j]).both();
        const AnyWhole& box = boxes.at(level);
        const Expr gap = loop(0, query.size(), 0, [&](const Expr& k, const Expr& squares) {
          return squares + square(max(max(box[j, k] - query[k], query[k] - box[j, query.size() + k]), 0));
        });
        const std::int64_t inside = level == 1 ? Tree::leaf : Tree::fan;
        return when(gap <= so_far[count - 1], so_far,
                    [&](const Values& old) { return self(level - 1, j * inside, (j + 1) * inside, old); });
      });
    };
    const auto [distances, found] = Pairs::Least::of(visit(
        Tree::levels, 0, tops.extent(0), Pairs::Least{Values(count, reach), Values(count, cast<int>(-1))}.both()));
    return std::tuple(SideBySide{distances}, SideBySide{found});
  });
}

/// All ways give the same neighbours, so the choice among them may depend on the team.
template <class T>
class Search {
 public:
  Search(Workload& run, const AnyArray& points, const AnyArray& queries, std::int64_t wanted, bool skips_self)
      : run_(run), points_(points), queries_(queries), wanted_(wanted), skips_self_(skips_self) {}

  Neighbours find() {
    // A tree's cost on the host, in pairs that the team would compare meanwhile.
    const double building = 4 * static_cast<double>(run_.team.width()) * static_cast<double>(m_ + 3 * n_);
    const bool prunes =
        static_cast<double>(m_) > std::ldexp(200.0, static_cast<int>(std::min<std::int64_t>(points_.shape()[1], 99)));
    prunes&& needed_ <= most_in_a_pass&& static_cast<double>(m_) * static_cast<double>(n_) > building ? through_tree()
                                                                                                      : through_all();
    return {distances_, indices_, run_.report()};
  }

 private:
  void through_tree() {
    const PointTree<T> tree(points_);
    const auto [queries, order, reach] = tree.arrange(queries_, count_);
    keep(run_(recorded_once<record_nearest_in_tree<T>>(count_),
              {queries, reach, tree.points, tree.indices, tree.boxes[0], tree.boxes[1], tree.boxes[2]})
             .arrays,
         order);
  }

  void through_all() {
    // Parts fill a GPU, and stay in a CPU's cache.
    const std::int64_t rows = std::max<std::int64_t>(n_, 1),
                       cached = std::min(points_.size() >> 19, (1 << 22) / (rows * count_));
    const std::int64_t parts = std::clamp<std::int64_t>(std::max(2 * run_.team.width() / rows, cached), 1,
                                                        m_ / (std::int64_t{32} * count_) + 1);
    for (std::int64_t done = 0; done < needed_; done += count_) {
      const std::vector<AnyArray> found =
          run_(recorded_once<record_nearest<T>>(count_, done > 0), {queries_, points_, last_, last_index_, parts})
              .arrays;
      keep(parts > 1 ? run_(recorded_once<record_merge<T>>(count_), {found[0], found[1]}).arrays : found, {});
    }
  }

  /// `order` has the query of each row, unless it is empty.
  void keep(const std::vector<AnyArray>& found, std::span<const int> order) {
    const std::span squares = Array<T>(found[0]).read();
    const std::span places = Array<int>(found[1]).read();
    const std::span distances = distances_.write(), last = last_.write();
    const std::span indices = indices_.write();
    const std::span last_index = last_index_.write();
    for (std::int64_t row = 0; row < n_; ++row) {
      const std::int64_t i = order.empty() ? row : order[row];
      for (std::int64_t at = row * count_; at < (row + 1) * count_ && filled_[i] < wanted_; ++at) {
        last[i] = squares[at], last_index[i] = places[at];
        if (skips_self_ && places[at] == i) continue;
        distances[i * wanted_ + filled_[i]] = std::sqrt(squares[at]);
        indices[i * wanted_ + filled_[i]++] = places[at];
      }
    }
  }

  Workload& run_;
  Array<T> points_, queries_;
  std::int64_t wanted_;
  bool skips_self_;
  std::int64_t m_ = points_.shape()[0], n_ = queries_.shape()[0], needed_ = wanted_ + (skips_self_ ? 1 : 0);
  int count_ = static_cast<int>((needed_ - 1) / ((needed_ - 1) / most_in_a_pass + 1) + 1);
  Array<T> distances_{n_, wanted_}, last_{n_};
  Array<std::int64_t> indices_{n_, wanted_};
  Array<int> last_index_{n_};
  std::vector<std::int64_t> filled_ = std::vector<std::int64_t>(n_);
};

}  // namespace

Neighbours knn(Team& team, const AnyArray& points, const std::optional<AnyArray>& queries, std::int64_t n_neighbors) {
  Workload run(team, "knn");
  const AnyArray x = run.points("X", points), asked = queries ? run.points("queries", *queries) : x;
  run.require_shape("queries", asked, x.type(), {asked.shape()[0], x.shape()[1]});
  run.require_range("n_neighbors", n_neighbors, 1, std::max<std::int64_t>(x.shape()[0] - (queries ? 0 : 1), 0));
  return in_type(x.type(), [&]<class T>(T) { return Search<T>(run, x, asked, n_neighbors, !queries).find(); });
}

}  // namespace inspan
