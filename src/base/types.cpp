#include "inspan/types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "inspan/error.hpp"

namespace inspan {

std::string_view name_of(Type type) {
  static constexpr std::array<std::string_view, 5> names{"bool", "int32", "int64", "float32", "float64"};
  return names.at(static_cast<std::size_t>(type));
}

std::int64_t cell_count(const Shape& shape) {
  if (std::any_of(shape.begin(), shape.end(), [](std::int64_t n) { return n < 0; })) {
    throw InputError(fmt::format("the shape {} has a negative extent", to_string(shape)));
  }
  std::int64_t cells = 1;
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(cells, extent, &cells) || cells > std::int64_t{1} << 56) {
      throw InputError(fmt::format("a grid of {} cannot fit in memory", to_string(shape)));
    }
  }
  return cells;
}

std::string to_string(const Shape& shape) { return fmt::format("{}", fmt::join(shape, "x")); }

}  // namespace inspan
