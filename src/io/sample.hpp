#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <span>

#include "inspan/image.hpp"

namespace inspan::io {

/// NumPy's bool, in which any byte but zero is true.
struct Flag {
  std::uint8_t byte;
  explicit operator double() const { return byte != 0 ? 1 : 0; }
};

/// IEEE binary16.
struct Half {
  std::uint16_t bits;
  explicit operator double() const;
  /// The nearest finite value, ties to even.
  static Half nearest(double value);
};

/// Calls `action` with a value of the C++ type that holds the sample.
template <class Action>
void visit(Sample sample, Action action) {
  switch (sample) {
    case Sample::boolean: return action(Flag{});
    case Sample::uint8: return action(std::uint8_t{});
    case Sample::int8: return action(std::int8_t{});
    case Sample::uint16: return action(std::uint16_t{});
    case Sample::int16: return action(std::int16_t{});
    case Sample::uint32: return action(std::uint32_t{});
    case Sample::int32: return action(std::int32_t{});
    case Sample::uint64: return action(std::uint64_t{});
    case Sample::int64: return action(std::int64_t{});
    case Sample::float16: return action(Half{});
    case Sample::float32: return action(float{});
    case Sample::float64: return action(double{});
  }
}

/// The nearest value of a sample's type, ties to even. NaN gives an integer's lowest value.
template <class Stored>
Stored saturate(double value) {
  using Limits = std::numeric_limits<Stored>;
  if constexpr (std::same_as<Stored, Flag>) {
    return {static_cast<std::uint8_t>(value > 0.5)};
  } else if constexpr (std::same_as<Stored, Half>) {
    return Half::nearest(value);
  } else if constexpr (std::floating_point<Stored>) {
    return static_cast<Stored>(std::clamp<double>(value, Limits::lowest(), Limits::max()));
  } else {
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return value > static_cast<double>(Limits::min()) ? static_cast<Stored>(std::rint(value)) : Limits::min();
  }
}

/// Throws InputError for the value at this C-order index, which is not finite or not finite as a float32.
[[noreturn]] void refuse_value(double value, std::int64_t index, const Shape& shape);

/// The sample at this C-order index, which is refused unless it is finite as a Real.
template <class Real, class Stored>
Real widen(Stored sample, std::int64_t index, const Shape& shape) {
  const auto value = static_cast<double>(sample);
  if constexpr (!std::integral<Stored>) {
    if (!(std::abs(value) <= std::numeric_limits<Real>::max())) refuse_value(value, index, shape);
  }
  return static_cast<Real>(value);
}

}  // namespace inspan::io
