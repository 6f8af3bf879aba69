#pragma once

#include <array>

#include "inspan/array.hpp"

namespace inspan::solvers {

/// Points in the order of a k-d tree, in leaves of equal size, with a box around each leaf and each group of them.
template <class T>
class PointTree {
 public:
  static constexpr std::int64_t leaf = 48, fan = 16;
  static constexpr int levels = 3;

  explicit PointTree(const Array<T>& given);

  Array<T> points;
  Array<int> indices;  ///< Of each among those given.
  /// From the leaves up. A row has the least of each feature, and then the greatest.
  std::vector<Array<T>> boxes;

  struct Queries {
    Array<T> points;  ///< Near ones are together.
    std::vector<int> indices;
    Array<T> reach;  ///< A squared distance within which lie at least `count` points, at most a leaf's worth.
  };
  Queries arrange(const Array<T>& queries, int count) const;

 private:
  struct Cut {
    std::int64_t feature = 0;
    T value = 0;
  };
  /// Of some leaves, with a power of two in the lower part.
  static std::int64_t middle(std::int64_t first, std::int64_t end);
  void cut(std::span<const T> given, std::span<std::pair<T, int>> order, std::int64_t first, std::int64_t end,
           int threads);

  std::int64_t n_, d_, leaves_;
  std::vector<Cut> cuts_;  ///< By the first leaf above them.
};

}  // namespace inspan::solvers
