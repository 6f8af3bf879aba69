#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>

#include "inspan/maths.hpp"
#include "ir/trace.hpp"

// What the maths functions share. Unless a comment says otherwise, a polynomial is the Remez fit, in 50-digit
// arithmetic, that minimises the function's relative error over the stated interval.
namespace inspan::maths {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The layout of a floating type.
struct Format {
  Type real;
  Type integer;  ///< Of the same size, so that vectors keep their width.
  int width;
  int fraction_bits;
  int bias;

  bool single() const { return real == Type::float32; }
  Expr bits(const Expr& x) const { return ir::raw_bit_cast(x, integer); }
  Expr from_bits(const Expr& x) const { return ir::raw_bit_cast(x, real); }
  /// An integer literal that has the format's size.
  Expr word(std::int64_t value) const { return single() ? Expr(static_cast<std::int32_t>(value)) : Expr(value); }
  Expr sign_bit() const { return word(-(std::int64_t{1} << (width - 2)) * 2); }

  /// From here on, every value is a whole number.
  double all_whole() const { return static_cast<double>(std::int64_t{1} << fraction_bits); }
  /// Adding this rounds a small value to a whole number, and leaves that number in the sum's lowest bits.
  double rounder() const { return 1.5 * all_whole(); }
};

inline Format format_of(const Expr& x) {
  if (x.type() == Type::float32) return {Type::float32, Type::int32, 32, 23, 127};
  return {Type::float64, Type::int64, 64, 52, 1023};
}

/// The floating type in which two operands meet.
inline Type common_type(const Expr& a, const Expr& b) { return ir::floating(a + b).type(); }

/// c[0] + c[1] x + ..., by Horner's rule. There are at least two coefficients.
inline Expr polynomial(const Expr& x, std::initializer_list<double> c) {
  auto next = std::rbegin(c);
  Expr sum = *next;
  while (++next != std::rend(c)) sum = fma(x, sum, *next);
  return sum;
}

/// `magnitude`, whose sign bit is clear, with the sign of `sign`. If `sign` is NaN, `magnitude` must be.
inline Expr with_sign(const Expr& magnitude, const Expr& sign) {
  const Format format = format_of(magnitude);
  return format.from_bits(format.bits(magnitude) | (format.bits(sign) & format.sign_bit()));
}

/// Lets fast maths replace a float32 result by the hardware's approximation.
inline Expr or_hardware(ir::Approximation function, const Expr& x, const Expr& exact) {
  return x.type() == Type::float32 ? ir::approximable(function, x, exact) : exact;
}

/// A value held as an unevaluated sum, for twice the precision.
struct Pair {
  Expr high;
  Expr low;
};

/// 2^(x.high + x.low), where `low` is a few last bits of `high`, or anything at all if `high` is out of range.
Expr exp2(const Pair& x);

}  // namespace inspan::maths
