#pragma once

#include <span>

#include "lower/products.hpp"

namespace inspan::device {

/// It works on whole blocks of this many cells.
inline constexpr int multiply_block = 32;

/// Computes a product for some cells that follow one another. The pointers are to the first of them.
void multiply(const lower::Product& product, Type type, ir::Bits start, std::span<const ir::Bits> uniforms,
              std::span<std::byte* const> inputs, std::span<std::byte* const> results, std::int64_t cells);

}  // namespace inspan::device
