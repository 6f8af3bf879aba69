#include "hot_block.hpp"

namespace inspan::cli {
namespace {

bool in_middle(std::int64_t index, std::int64_t extent) { return index >= extent / 4 && index < extent - extent / 4; }

/// Adds to `level` the fractional part of each index times the golden ratio, cut to 16 bits so that sums are exact.
template <class Real>
void fill(Real* cells, std::int64_t first, std::int64_t last, Real level) {
  constexpr std::uint32_t golden_ratio = 0x9e3779b9;
  std::uint32_t phase = static_cast<std::uint32_t>(first) * golden_ratio;
  for (std::int64_t index = first; index < last; ++index, phase += golden_ratio) {
    cells[index] = level + static_cast<Real>(static_cast<std::int32_t>(phase >> 16)) / 65536;
  }
}

template <class Real>
AnyArray hot_block_of(const Shape& shape) {
  Shape extents = shape;
  extents.insert(extents.begin(), max_rank - shape.size(), 1);
  const std::int64_t width = extents[2];
  const std::int64_t margin = width / 4;

  Array<Real> array(shape);
  Real* cells = array.write().data();
  for (std::int64_t row = 0; row < extents[0] * extents[1]; ++row) {
    const bool hot = in_middle(row / extents[1], extents[0]) && in_middle(row % extents[1], extents[1]);
    const std::int64_t first = row * width;
    const std::int64_t last = first + width;
    fill<Real>(cells, first, first + margin, 1);
    fill<Real>(cells, first + margin, last - margin, hot ? 5 : 1);
    fill<Real>(cells, last - margin, last, 1);
  }
  return array;
}

}  // namespace

AnyArray hot_block(Type type, const Shape& shape) {
  return type == Type::float64 ? hot_block_of<double>(shape) : hot_block_of<float>(shape);
}

}  // namespace inspan::cli
