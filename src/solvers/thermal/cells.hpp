#pragma once

#include <algorithm>
#include <array>

#include "inspan/array.hpp"
#include "inspan/parallel.hpp"

namespace inspan::thermal {

/// Along x, y and z.
using Cell = std::array<std::int64_t, 3>;

/// The order of a grid's cells in memory.
struct Layout {
  int rank = 1;
  Cell count{1, 1, 1};

  std::int64_t size() const { return count[0] * count[1] * count[2]; }
  std::int64_t stride(int axis) const { return axis == 0 ? 1 : axis == 1 ? count[0] : count[0] * count[1]; }
  std::int64_t index(const Cell& at) const { return (at[2] * count[1] + at[1]) * count[0] + at[0]; }
  Cell cell(std::int64_t index) const { return {index % count[0], index / count[0] % count[1], index / stride(2)}; }
  Shape shape() const { return {count.rend() - rank, count.rend()}; }

  /// Runs of rows that threads take. They depend on the shape alone, so sums over them have equal bits anywhere.
  std::int64_t bands() const {
    return std::clamp<std::int64_t>(size() >> 16, 1, std::min<std::int64_t>(size() / count[0], 64));
  }

  /// Calls `visit(cell, index)`.
  void in_band(std::int64_t band, const auto& visit) const {
    const std::int64_t rows = size() / count[0];
    for (std::int64_t row = band * rows / bands(); row < (band + 1) * rows / bands(); ++row) {
      for (Cell at{0, row % count[1], row / count[1]}; at[0] < count[0]; ++at[0]) visit(at, row * count[0] + at[0]);
    }
  }
  /// The same for all cells, on several threads.
  void each(const auto& visit) const {
    in_parallel(bands(), [&](std::int64_t band) { in_band(band, visit); });
  }
};

/// A floating array on the host, in either precision.
template <class Bytes>
class Cells {
 public:
  Cells() = default;
  explicit Cells(AnyArray array) : wide_(array.type() == Type::float64) {
    if constexpr (std::is_const_v<Bytes>) {
      cells_ = array.read_bytes();
    } else {
      cells_ = array.write_bytes();
    }
  }

  double operator[](std::int64_t i) const {
    return wide_ ? static_cast<const double*>(cells_)[i] : static_cast<const float*>(cells_)[i];
  }
  void set(std::int64_t i, double value) const {
    wide_ ? void(static_cast<double*>(cells_)[i] = value)
          : void(static_cast<float*>(cells_)[i] = static_cast<float>(value));
  }
  void add(std::int64_t i, double value) const { set(i, (*this)[i] + value); }

 private:
  Bytes* cells_ = nullptr;
  bool wide_ = true;
};
using Reading = Cells<const void>;
using Writing = Cells<void>;

/// Sets some of an array's cells. Of several ranks each keeps only an equal share of the planes, which start as zeros.
class Filling {
 public:
  Filling(const Ranks& ranks, const AnyArray& array) : ranks_(ranks), array_(array), part_(array), end_(array.size()) {
    if (ranks.are_several()) {
      Shape shape = array.shape();
      const std::int64_t plane_cells = array.size() / shape[0];
      const auto [first, end] = ranks.equal_share(shape[0]);
      first_plane_ = first, shape[0] = end - first;
      part_ = AnyArray(array.type(), shape);
      first_ = first_plane_ * plane_cells, end_ = first_ + part_.size();
    }
    cells_ = Writing(part_);
  }

  bool has(std::int64_t i) const { return i >= first_ && i < end_; }
  void set(std::int64_t i, double value) const { has(i) ? cells_.set(i - first_, value) : void(); }
  void add(std::int64_t i, double value) const { has(i) ? cells_.add(i - first_, value) : void(); }

  void finish() {
    if (!ranks_.are_several()) return;
    array_.fill_parts(ranks_, first_plane_, part_.shape()[0],
                      [&](std::int64_t /*first_row*/, std::span<std::byte> cells) { part_.rows()(0, cells); });
    part_ = array_;
  }

 private:
  Ranks ranks_;
  AnyArray array_, part_;
  Writing cells_;
  std::int64_t first_plane_ = 0, first_ = 0, end_;
};

}  // namespace inspan::thermal
