// Exponentials: x = n + f with n whole, a polynomial for f, and n placed in the exponent field.
#include <numbers>

#include "ir/maths.hpp"

namespace inspan {
namespace maths {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// Adding this to x leaves the biased exponent of 2^rint(x) in the lowest bits.
double exponent_rounder(const Format& format) { return format.rounder() + format.bias; }

/// 2^n from `rounded` = n + exponent_rounder, for n up to the bias. The lowest n, minus the bias, gives zero.
Expr power_of_two(const Expr& rounded) {
  const Format format = format_of(rounded);
  return format.from_bits(format.bits(rounded) << format.fraction_bits);
}

/// p 2^n. The highest n is one more than the bias, where 2^n overflows though the product need not.
Expr scale(const Expr& p, const Expr& rounded, bool may_overflow) {
  if (!may_overflow) return p * power_of_two(rounded);
  const Format format = format_of(p);
  const Expr held = min(rounded, exponent_rounder(format) + format.bias);
  const Expr product = p * power_of_two(held);
  return fma(product, rounded - held, product);
}

/// Limits x to where n fits the exponent field. `unit` is the change of x that doubles the result.
Expr limit(const Expr& x, double unit, bool may_overflow) {
  const int bias = format_of(x).bias;
  const Expr above = max(x, -bias * unit);
  return may_overflow ? min(above, (bias + 1.25) * unit) : above;
}

/// 2^f for |f| <= 1/2, exact at 0. The fits are within 9.2e-8 and 3.4e-18.
Expr exp2_near_zero(const Expr& f) {
  if (format_of(f).single()) return polynomial(f, {1, 0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264726});
  return polynomial(f, {1, 0.6931471805599453, 0.2402265069591013, 0.055504108664820084, 0.00961812910759412,
                        0.0013333558146774636, 0.00015403530457112202, 1.5252733493105522e-05, 1.3215435282206848e-06,
                        1.0178199582378184e-07, 7.073783274726257e-09, 4.434769656422617e-10});
}

/// (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2. The fits give e^r - 1 within 1.4e-8 and 1.8e-17.
Expr exp_tail(const Expr& r) {
  if (format_of(r).single()) return polynomial(r, {0.49999997, 0.16666543, 0.0416672, 0.008366538, 0.0013882521});
  return polynomial(r, {0.5000000000000006, 0.16666666666666588, 0.041666666666576556, 0.008333333333389677,
                        0.0013888888931634555, 0.00019841269718785259, 2.4801505185032196e-05, 2.755740767156493e-06,
                        2.762607492859665e-07, 2.5053761938738783e-08});
}

/// x = n ln(2) + remainder.
struct Reduced {
  Expr rounded;  ///< n + exponent_rounder
  Expr remainder;
};

Reduced reduce_by_ln2(const Expr& x) {
  const Format format = format_of(x);
  const double ln2_low = format.single() ? -1.904654299957768e-09 : 2.3190468138462996e-17;
  const Expr rounded = fma(x, log2e, exponent_rounder(format));
  const Expr n = rounded - exponent_rounder(format);
  return {rounded, fma(n, -ln2_low, fma(n, -ln2, x))};
}

}  // namespace

Expr exp2(const Pair& x) {
  const double rounder = exponent_rounder(format_of(x.high));
  const Expr high = limit(x.high, 1, true);
  const Expr rounded = high + rounder;
  const Expr f = (high - (rounded - rounder)) + select(high == x.high, x.low, 0.0);
  return scale(exp2_near_zero(f), rounded, true);
}

}  // namespace maths

using namespace maths;

Expr exp2(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const bool may_overflow = !ir::never_positive(x);
  const double rounder = exponent_rounder(format_of(x));
  const Expr limited = limit(x, 1, may_overflow);
  const Expr rounded = limited + rounder;
  const Expr f = limited - (rounded - rounder);
  return or_hardware(ir::Approximation::exp2, x, scale(exp2_near_zero(f), rounded, may_overflow));
}

Expr exp(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const bool may_overflow = !ir::never_positive(x);
  const auto [rounded, r] = reduce_by_ln2(limit(x, ln2, may_overflow));
  const Expr p = fma(fma(exp_tail(r), r, 1.0), r, 1.0);
  return or_hardware(ir::Approximation::exp2, x * log2e, scale(p, rounded, may_overflow));
}

// tanh |x| = m / (m + 2) with m = e^(2|x|) - 1, which keeps its precision near zero.
Expr tanh(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const double rounds_to_one = format_of(x).single() ? 10 : 20;
  const auto [rounded, r] = reduce_by_ln2(2.0 * min(abs(x), rounds_to_one));
  const Expr two_to_n = power_of_two(rounded);
  const Expr m = fma(two_to_n, fma(r * r, exp_tail(r), r), two_to_n - 1.0);
  return with_sign(m / (m + 2.0), x);
}

}  // namespace inspan
