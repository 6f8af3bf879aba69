// Sine and cosine: x = n pi + r, and one polynomial for sin(r) over half a period.
#include <array>
#include <numbers>

#include "ir/maths.hpp"

namespace inspan {
namespace {

using namespace maths;
using std::numbers::inv_pi;

/// x - n pi. The three parts of pi are rounded down, so that all are positive and a zero keeps its sign.
Expr subtract_half_turns(const Expr& x, const Expr& n) {
  constexpr std::array pi32{0x1.921fb4p+1, 0x1.4442dp-23, 0x1.846988p-47};
  constexpr std::array pi64{0x1.921fb54442d18p+1, 0x1.1a62633145c06p-53, 0x1.c1cd129024e08p-106};
  Expr r = x;
  for (const double part : format_of(x).single() ? pi32 : pi64) r = fma(n, -part, r);
  return r;
}

/// The intervals pass pi / 2 by 0.045 and 0.001, as n may be rounded the wrong way for large x.
/// The fits are within 8.2e-9 and 2.8e-19.
Expr sin_near_zero(const Expr& r) {
  const Expr z = r * r;
  if (format_of(r).single()) return r * polynomial(z, {1, -0.16666658, 0.008333016, -0.00019805778, 2.5970935e-06});
  return r *
         polynomial(z, {1, -0.16666666666666666, 0.008333333333333193, -0.0001984126984120875, 2.755731921105433e-06,
                        -2.5052106865008802e-08, 1.605893930468744e-10, -7.642980814501756e-13, 2.721060216397178e-15});
}

/// (-1)^k sin(r), where `rounded` is k + rounder. It is kept within [-1, 1] however poor r is.
Expr alternating_sin(const Expr& r, const Expr& rounded) {
  const Format format = format_of(r);
  const Expr sine = clamp(sin_near_zero(r), -1.0, 1.0);
  return format.from_bits(format.bits(sine) ^ (format.bits(rounded) << (format.width - 1)));
}

}  // namespace

Expr sin(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const double rounder = format_of(x).rounder();
  const Expr rounded = fma(x, inv_pi, rounder);
  return alternating_sin(subtract_half_turns(x, rounded - rounder), rounded);
}

// cos(x) = (-1)^k sin(x - (k - 1/2) pi)
Expr cos(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const double rounder = format_of(x).rounder();
  const Expr rounded = fma(x, inv_pi, 0.5) + rounder;
  return alternating_sin(subtract_half_turns(x, (rounded - rounder) - 0.5), rounded);
}

}  // namespace inspan
