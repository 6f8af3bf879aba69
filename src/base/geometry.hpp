#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <utility>

#include "inspan/types.hpp"

namespace inspan {

// Below the tracer every grid has three axes. Kernels stream along Z and are vectorised along X, so a
// 2D grid is (Z, X) with one cell on Y, and a 1D grid is X alone.
inline constexpr int Z = 0;
inline constexpr int Y = 1;
inline constexpr int X = 2;

using Index3 = std::array<std::int64_t, 3>;

constexpr int internal_axis(int rank, int axis) { return axis == rank - 1 ? X : axis; }

/// The user's first axis, along which a team splits a grid. A position on it is called a row.
constexpr int split_axis(int rank) { return internal_axis(rank, 0); }

inline Index3 internal_position(const Shape& position, std::int64_t otherwise) {
  Index3 result{otherwise, otherwise, otherwise};
  const int rank = static_cast<int>(position.size());
  for (int axis = 0; axis < rank; ++axis) result[internal_axis(rank, axis)] = position[axis];
  return result;
}
inline Index3 internal_extent(const Shape& shape) { return internal_position(shape, 1); }

/// [lo, hi)
struct Range {
  std::int64_t lo = 0;
  std::int64_t hi = 0;

  bool empty() const { return hi <= lo; }
  std::int64_t size() const { return std::max<std::int64_t>(hi - lo, 0); }
  bool contains(std::int64_t i) const { return lo <= i && i < hi; }
  bool contains(Range other) const { return other.empty() || (lo <= other.lo && other.hi <= hi); }
  Range grown(std::int64_t below, std::int64_t above) const { return {lo - below, hi + above}; }
  Range moved(std::int64_t by) const { return {lo + by, hi + by}; }
  Range operator&(Range other) const { return {std::max(lo, other.lo), std::min(hi, other.hi)}; }
  /// The smallest range that holds both.
  Range operator|(Range other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(lo, other.lo), std::max(hi, other.hi)};
  }
  auto operator<=>(const Range&) const = default;
};

/// The cells that some rows of a grid have on each axis.
inline Index3 slab_size(const Shape& shape, Range rows) {
  Index3 size = internal_extent(shape);
  size[split_axis(static_cast<int>(shape.size()))] = rows.size();
  return size;
}

using Box = std::array<Range, 3>;

inline Box whole(const Index3& extent) { return {{{0, extent[Z]}, {0, extent[Y]}, {0, extent[X]}}}; }
inline std::int64_t volume(const Box& box) { return box[Z].size() * box[Y].size() * box[X].size(); }

constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return -floor_div(-a, b); }
constexpr std::int64_t floor_mod(std::int64_t a, std::int64_t b) { return a - floor_div(a, b) * b; }
constexpr std::int64_t round_down(std::int64_t a, std::int64_t b) { return floor_div(a, b) * b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

/// Part `i` of `count` nearly equal parts.
inline Range part(Range range, std::int64_t i, std::int64_t count) {
  const auto at = [&](std::int64_t k) {
    return range.lo + range.size() / count * k + std::min(k, range.size() % count);
  };
  return {at(i), at(i + 1)};
}

/// The size of a container, as the int that graphs and tables are indexed with.
template <class Container>
int count(const Container& container) {
  return static_cast<int>(container.size());
}

}  // namespace inspan
