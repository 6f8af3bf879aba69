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
template <class Stored, class Real>
Stored saturate(Real value) {
  using Limits = std::numeric_limits<Stored>;
  if constexpr (std::same_as<Stored, Flag>) {
    return {static_cast<std::uint8_t>(value > 0.5)};
  } else if constexpr (std::same_as<Stored, Half>) {
    return Half::nearest(value);
  } else if constexpr (std::floating_point<Stored>) {
    return static_cast<Stored>(std::clamp<std::common_type_t<Stored, Real>>(value, Limits::lowest(), Limits::max()));
  } else if constexpr (sizeof(Stored) < 4) {
    // At this size the last digit is a unit, so adding it rounds. Unlike rint, that vectorises on every processor.
    constexpr Real rounder = 1.5 / std::numeric_limits<Real>::epsilon();
    const Real within = std::min<Real>(std::max<Real>(Limits::min(), value), Limits::max());
    return static_cast<Stored>(static_cast<int>((within + rounder) - rounder));
  } else {
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return value > static_cast<double>(Limits::min()) ? static_cast<Stored>(std::rint(value)) : Limits::min();
  }
}

/// Throws InputError for the value at this C-order index, which is not finite or not finite as a float32.
/// `origin` is added to its position.
[[noreturn]] void refuse_value(double value, std::int64_t index, const Shape& shape, const Shape& origin = {});

/// The index of the first value that is not finite, or -1.
template <class Real>
std::int64_t first_not_finite(std::span<const Real> cells) {
  const auto is_bad = [](Real value) { return !(std::abs(value) <= std::numeric_limits<Real>::max()); };
  // Unlike a search, a count is vectorised.
  if (std::ranges::count_if(cells, is_bad) == 0) return -1;
  return std::ranges::find_if(cells, is_bad) - cells.begin();
}

/// Reverses the bytes of each sample.
void swap_bytes(Sample sample, std::span<std::byte> samples);

}  // namespace inspan::io
