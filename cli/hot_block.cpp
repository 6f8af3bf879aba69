#include "hot_block.hpp"

namespace inspan::cli {
namespace {

bool in_middle(std::int64_t index, std::int64_t extent) { return index >= extent / 4 && index < extent - extent / 4; }

/// Adds to `level` the fractional part of each index times the golden ratio, cut to 16 bits so that sums are exact.
template <class Real>
void fill(std::span<Real> cells, std::int64_t first, Real level) {
  constexpr std::uint32_t golden_ratio = 0x9e3779b9;
  std::uint32_t phase = static_cast<std::uint32_t>(first) * golden_ratio;
  for (Real& cell : cells) {
    cell = level + static_cast<Real>(static_cast<std::int32_t>(phase >> 16)) / 65536;
    phase += golden_ratio;
  }
}

template <class Real>
AnyArray hot_block_of(const Shape& shape) {
  Shape extents = shape;
  extents.insert(extents.begin(), max_rank - shape.size(), 1);
  const std::int64_t row_cells = cell_count(shape) / shape[0];
  return Array<Real>::from_rows(shape, [=](std::int64_t first_row, std::span<Real> cells) {
    const std::int64_t width = extents[2];
    const std::int64_t margin = width / 4;
    for (std::int64_t index = first_row * row_cells; !cells.empty();) {
      const std::int64_t line = index / width;
      const std::int64_t x = index % width;
      const bool hot =
          in_middle(line / extents[1], extents[0]) && in_middle(line % extents[1], extents[1]) && in_middle(x, width);
      const std::int64_t end = x < margin ? margin : x < width - margin ? width - margin : width;
      const std::int64_t alike = std::min(end - x, std::ssize(cells));
      fill<Real>(cells.first(alike), index, hot ? 5 : 1);
      cells = cells.subspan(alike);
      index += alike;
    }
  });
}

}  // namespace

AnyArray hot_block(Type type, const Shape& shape, Home home) {
  AnyArray array = type == Type::float64 ? hot_block_of<double>(shape) : hot_block_of<float>(shape);
  if (home == Home::memory) array.read_bytes();
  return array;
}

}  // namespace inspan::cli
