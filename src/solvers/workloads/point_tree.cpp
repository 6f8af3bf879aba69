#include "solvers/workloads/point_tree.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "inspan/parallel.hpp"

namespace inspan::solvers {

template <class T>
std::int64_t PointTree<T>::middle(std::int64_t first, std::int64_t end) {
  return first + static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(end - first - 1)));
}

/// Across the feature in which a few of the points differ most.
template <class T>
void PointTree<T>::cut(std::span<const T> given, std::span<std::pair<T, int>> order, std::int64_t first,
                       std::int64_t end, int threads) {
  if (end - first < 2) return;
  const std::span own = order.first(std::min(end * leaf, n_)).subspan(first * leaf);
  const std::int64_t half = middle(first, end);
  Cut& chosen = cuts_[half];
  T widest = -1;
  for (std::int64_t k = 0; k < d_; ++k) {
    const auto [least, most] =
        std::ranges::minmax(own | std::views::stride(own.size() / 24) |
                            std::views::transform([&](const auto& one) { return given[one.second * d_ + k]; }));
    if (most - least > widest) widest = most - least, chosen.feature = k;
  }
  for (auto& [key, index] : own) key = given[index * d_ + chosen.feature];
  // Hoare's selection would mispredict every other branch.
  for (std::span rest = own; rest.size() > 1;) {
    std::array sample{rest.front().first, rest[rest.size() / 2].first, rest.back().first};
    std::ranges::sort(sample);
    std::size_t below = 0;
    for (auto& one : rest) {
      const bool lower = one.first < sample[1];
      std::swap(one, rest[below]), below += lower ? 1 : 0;
    }
    const std::size_t wanted = &order[half * leaf] - rest.data();
    if (std::min(below, rest.size() - below) <= rest.size() / 64)
      std::ranges::nth_element(rest, rest.begin() + wanted), rest = {};
    if (!rest.empty()) rest = wanted < below ? rest.first(below) : rest.subspan(below);
  }
  chosen.value = order[half * leaf].first;
  const auto side = [&](std::int64_t upper) {
    cut(given, order, upper == 1 ? half : first, upper == 1 ? end : half, threads / 2);
  };
  threads > 1 && own.size() > 10'000 ? in_parallel(2, side) : (side(0), side(1));
}

template <class T>
PointTree<T>::PointTree(const Array<T>& given)
    : points(given.shape()),
      indices({given.shape()[0]}),
      n_(given.shape()[0]),
      d_(given.shape()[1]),
      leaves_((n_ + leaf - 1) / leaf),
      cuts_(leaves_) {
  std::vector<std::pair<T, int>> order(n_);
  for (int i = 0; i < n_; ++i) order[i].second = i;
  const std::span from = given.read();
  cut(from, order, 0, leaves_, 4 * host_cores());
  std::ranges::copy(order | std::views::values, indices.write().begin());
  for (T* to = points.write().data(); const int index : order | std::views::values)
    to = std::copy_n(&from[index * d_], d_, to);
  for (int level = 0; level < levels; ++level) {
    const Array<T> below = level == 0 ? points : boxes.back();
    const std::int64_t group = level == 0 ? leaf : fan, rows = below.shape()[0], width = below.shape()[1];
    const std::span cells = below.read();
    const std::span box = boxes.emplace_back(Shape{(rows + group - 1) / group, 2 * d_}).write();
    for (std::int64_t row = 0; row < rows; ++row) {
      T* const own = &box[row / group * 2 * d_];
      for (std::int64_t k = 0; k < d_; ++k) {
        const T low = cells[row * width + k], high = cells[(row + 1) * width - d_ + k];
        own[k] = row % group == 0 ? low : std::min(own[k], low),
        own[d_ + k] = row % group == 0 ? high : std::max(own[d_ + k], high);
      }
    }
  }
}

template <class T>
PointTree<T>::Queries PointTree<T>::arrange(const Array<T>& queries, int count) const {
  const std::int64_t n = queries.shape()[0], parts = n / 2048 + 1;
  const std::span asked = queries.read(), cells = points.read();
  std::vector<std::pair<int, int>> order(n);
  const auto each = [&](const auto& visit) {
    in_parallel(parts, [&](std::int64_t part) {
      for (std::int64_t i = n * part / parts; i < n * (part + 1) / parts; ++i) visit(i);
    });
  };
  each([&](std::int64_t i) {
    std::int64_t first = 0;
    for (std::int64_t end = leaves_; end - first > 1;) {
      const std::int64_t half = middle(first, end);
      (asked[i * d_ + cuts_[half].feature] < cuts_[half].value ? end : first) = half;
    }
    order[i] = {first, i};
  });
  std::ranges::sort(order);
  Queries arranged{Array<T>(queries.shape()), {std::from_range, order | std::views::values}, Array<T>({n})};
  each([&, to = arranged.points.write(), reach = arranged.reach.write()](std::int64_t i) {
    const T* query = &asked[order[i].second * d_];
    std::copy_n(query, d_, &to[i * d_]);
    std::array<T, leaf> distances{};
    for (const T* point = &cells[std::min(order[i].first * leaf, n_ - leaf) * d_]; T& distance : distances) {
      for (std::int64_t k = 0; k < d_; ++k, ++point) distance += (query[k] - *point) * (query[k] - *point);
    }
    std::ranges::nth_element(distances, distances.begin() + count - 1);
    // A device rounds otherwise.
    reach[i] = distances[count - 1] * T(1.001) + std::numeric_limits<T>::min();
  });
  return arranged;
}

template class PointTree<float>;
template class PointTree<double>;

}  // namespace inspan::solvers
