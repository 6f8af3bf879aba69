#include "device/interpreter/multiply.hpp"

#include <array>
#include <cmath>
#include <cstring>

#include "base/processor.hpp"

namespace inspan::device {
namespace {

struct Operands {
  const lower::Product& product;
  ir::Bits start;
  const ir::Bits* weights;
  std::span<std::byte* const> inputs, results;
  std::int64_t cells;
};

template <class T>
T value_of(const ir::Bits& bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

/// The sums stay in registers.
template <class T, int rows, int width>
void multiply_rows(const Operands& o, const T* inputs, int first_row, std::int64_t first_cell) {
  std::array<std::array<T, width>, rows> sums;
  for (auto& row : sums) row.fill(value_of<T>(o.start));
  const ir::Bits* weights = o.weights + std::ptrdiff_t{first_row} * o.product.per_result;
  for (std::size_t j = 0; j < o.inputs.size(); ++j, weights += o.product.per_input, inputs += width) {
#pragma GCC unroll 4
    for (int k = 0; k < rows; ++k) {
      const T weight = value_of<T>(weights[std::ptrdiff_t{k} * o.product.per_result]);
#pragma omp simd
      for (int i = 0; i < width; ++i) sums[k][i] = std::fma(weight, inputs[i], sums[k][i]);
    }
  }
  for (int k = 0; k < rows; ++k)
    std::memcpy(o.results[first_row + k] + first_cell * sizeof(T), &sums[k], sizeof sums[k]);
}

template <class T>
void multiply_all(const Operands* operands) {
  constexpr int width = multiply_block * 4 / sizeof(T), rows = 3;
  const Operands& o = *operands;
  std::vector<T> block(o.inputs.size() * width);
  for (std::int64_t first = 0; first < o.cells; first += width) {
    for (std::size_t j = 0; j < o.inputs.size(); ++j)
      std::memcpy(&block[j * width], o.inputs[j] + first * sizeof(T), width * sizeof(T));
    // The last rows overlap those before them.
    const auto count = static_cast<int>(o.results.size());
    for (int k = 0; k < count; k += rows)
      multiply_rows<T, rows, width>(o, block.data(), std::min(k, count - rows), first);
  }
}

}  // namespace

void multiply(const lower::Product& product, Type type, ir::Bits start, std::span<const ir::Bits> uniforms,
              std::span<std::byte* const> inputs, std::span<std::byte* const> results, std::int64_t cells) {
  const Operands operands{product, start, &uniforms[product.first], inputs, results, cells};
  (type == Type::float32 ? Vectorised<multiply_all<float>>::best()
                         : Vectorised<multiply_all<double>>::best())(&operands);
}

}  // namespace inspan::device
