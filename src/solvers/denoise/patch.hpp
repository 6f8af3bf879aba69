#pragma once

#include "solvers/denoise/job.hpp"
#include "solvers/denoise/survey.hpp"

namespace inspan::solvers {

/// Between samples and what a kernel works on: cell = bias + (sample - zero) * scale.
struct Units {
  double scale = 1;
  double inverse = 1;
  double zero = 0;
  double bias = 0;
  Extremes limits{-std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};  ///< Of results.

  /// A power of two near the unit, which changes no digit.
  static Units near(double unit);
  /// The largest sample becomes about 2^20. Then cubes of differences neither overflow nor underflow.
  static Units of(const Survey& survey);

  double cell(double sample) const { return bias + (sample - zero) * scale; }
  double sample(double cell) const {
    return std::min(std::max(zero + (cell - bias) * inverse, limits.low), limits.high);
  }
};

/// The rows of a patch whose samples one of several ranks has.
struct Share {
  Ranks ranks;
  std::int64_t first_row;
  std::int64_t all_rows;
};

/// The grids that a model works on at one time: some channels of one frame of a tile.
/// They are in memory, or else stream through the team from a store that can be written.
class Patch {
 public:
  /// The samples are those of the job's image from `origin` on, or a share of those.
  Patch(const Job& job, ImageStore samples, Shape origin, std::optional<Share> share, std::vector<AnyArray> spares);
  /// Goes on to other samples of the same shape, and keeps its arrays for them.
  void move_to(ImageStore samples, Shape origin);
  /// A frame and the first channel, counted within the samples.
  void select(Layer layer);

  const Shape& shape() const { return shape_; }
  /// Its first cell, on the whole grid.
  Shape origin() const { return in_space(job_.info, origin_); }
  bool is_whole() const { return shape_ == job_.info.grid(); }
  std::int64_t cells_inside() const;

  /// Each call since select() gives another array. Cells outside the mask are those of a sample `outside`.
  AnyArray load(const Units& units, int colour = 0, double outside = 0);
  AnyArray zeros() const;
  /// 1 or 0 for each cell.
  AnyArray copy_of_mask();
  /// Leaves the samples outside the mask as they are.
  void store(const AnyArray& array, const Units& units, int colour = 0);

  /// Adds those that Space declares.
  std::vector<Argument> arguments(std::vector<Argument> own) const;

 private:
  /// Some rows of the grid, with the channels and frames that lie among them.
  struct Rows;
  template <class T, class Action>
  void for_rows(std::int64_t first_row, std::span<T> cells, int colour, Action action) const;
  template <class T>
  void load_rows(std::int64_t first_row, std::span<T> cells, const Units& units, int colour, double outside) const;
  template <class T>
  void store_rows(std::int64_t first_row, std::span<const T> cells, const Units& units, int colour);
  std::vector<std::uint8_t> inside(std::int64_t first_row, std::int64_t rows) const;
  /// `fill(first_row, cells)` is called now, or whenever rows are needed.
  template <class Fill>
  AnyArray make(Fill fill);

  const Job& job_;
  ImageStore samples_;
  Shape origin_;
  std::optional<Share> share_;
  std::int64_t held_rows_;
  Shape shape_;
  Layer layer_;
  std::vector<AnyArray> arrays_;
  std::size_t arrays_in_use_ = 0;
  std::vector<std::uint8_t> inside_;  ///< If it is in memory.
  std::optional<AnyArray> mask_;
};

}  // namespace inspan::solvers
