// Logarithms and powers: x = 2^e m with m near 1, and a polynomial for m.
#include <bit>
#include <cmath>
#include <numbers>

#include "ir/maths.hpp"

namespace inspan {
namespace {

using namespace maths;
using std::numbers::ln2;
using std::numbers::log2e;

/// x = 2^exponent mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
struct Split {
  Expr exponent;
  Expr mantissa;
};

Expr bits_of(double value, const Format& format) {
  if (format.single()) return std::bit_cast<std::int32_t>(static_cast<float>(value));
  return std::bit_cast<std::int64_t>(value);
}

/// For finite x above zero, subnormals included.
Split split(const Expr& x) {
  const Format format = format_of(x);
  const Expr subnormal = x < std::ldexp(1.0, 1 - format.bias);
  const Expr bits = format.bits(select(subnormal, x * format.all_whole(), x));
  const Expr exponent = (bits - bits_of(std::sqrt(0.5), format)) >> format.fraction_bits;
  const Expr rounded = format.from_bits(exponent + bits_of(format.rounder(), format));
  return {rounded - select(subnormal, format.rounder() + format.fraction_bits, format.rounder()),
          format.from_bits(bits - (exponent << format.fraction_bits))};
}

/// `ordinary` for finite x above zero, and what every logarithm gives elsewhere.
Expr or_special(const Expr& x, const Expr& ordinary) {
  return select(x > 0.0, select(x < infinity, ordinary, x), select(x == 0.0, -infinity, not_a_number));
}

/// ln(m) = f + f^2 P(f) with f = m - 1. The fits are within 3.0e-8 and 8.0e-18.
Expr log_near_one(const Expr& m) {
  const Expr f = m - 1.0;
  const Expr tail =
      format_of(m).single()
          ? polynomial(
                f, {-0.4999999, 0.3333395, -0.25001755, 0.19962072, -0.16570508, 0.14917977, -0.14307524, 0.08734843})
          : polynomial(f, {-0.5000000000000003,  0.33333333333333026, -0.2499999999997493,   0.2000000000008527,
                           -0.16666666671354316, 0.1428571427961455,  -0.12499999604571364,  0.11111111099266416,
                           -0.10000017936821537, 0.09090927435222512, -0.08332864111804728,  0.07691433312345326,
                           -0.07149937474508197, 0.0668593241148736,  -0.06194362490656795,  0.05658984604490466,
                           -0.05678138079308961, 0.06529507493484135, -0.060060195913526175, 0.02617348211728944});
  return fma(f * f, tail, f);
}

/// a + b exactly, where a is zero or the larger.
Pair exact_sum(const Expr& a, const Expr& b) {
  const Expr high = a + b;
  return {high, (a - high) + b};
}

/// log2(m) = k s + s^3 P(s^2) with s = (m - 1) / (m + 1) and k = 2 / ln(2). The first term is 99% of it and is
/// carried in two words. The fits are within 4.8e-12 and 8.2e-21.
Pair precise_log2_near_one(const Expr& m) {
  const bool single = format_of(m).single();
  const double k = 2 * log2e, k_low = single ? 3.851925982253235e-08 : 4.0710547481862066e-17;
  const Expr f = m - 1.0;
  const Expr inverse = 1.0 / (m + 1.0);
  const Expr s = f * inverse;
  const Expr s_low = fma(-s, f, fma(s, -2.0, f)) * inverse;
  const Expr z = s * s;
  const Expr tail =
      single ? polynomial(z, {0.9617967, 0.5770829, 0.411706, 0.340225})
             : polynomial(z, {0.9617966939259756, 0.5770780163556756, 0.41219858307729057, 0.3205989041072844,
                              0.2623075753386113, 0.2219888186921591, 0.1911582677310116, 0.19118110127129956});
  const Expr high = s * k;
  const Expr low = fma(s_low, fma(z, k, k), fma(s, k_low, fma(s, k, -high)));
  return exact_sum(high, fma(s * z, tail, low));
}

/// x^y for x that is not negative. The exponent y log2(x) is carried in two words, since its absolute error is the
/// result's relative error.
Expr positive_power(const Expr& x, const Expr& y) {
  const auto [exponent, mantissa] = split(x);
  const Pair fraction = precise_log2_near_one(mantissa);
  const Pair sum = exact_sum(exponent, fraction.high);
  const Expr high = y * or_special(x, sum.high);
  return maths::exp2({high, fma(y, sum.low + fraction.low, fma(y, sum.high, -high))});
}

}  // namespace

Expr log2(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const auto [exponent, mantissa] = split(x);
  return or_hardware(ir::Approximation::log2, x, or_special(x, fma(log_near_one(mantissa), log2e, exponent)));
}

Expr log(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const auto [exponent, mantissa] = split(x);
  return or_special(x, fma(exponent, ln2, log_near_one(mantissa)));
}

Expr pow(const Expr& base, const Expr& exponent) {
  const Type type = common_type(base, exponent);
  const Expr x = cast(base, type), y = cast(exponent, type);
  const Expr whole = rint(y) == y;
  const Expr odd = whole && rint(0.5 * y) != 0.5 * y;
  const Expr magnitude = positive_power(abs(x), y);
  const Expr undefined = x < 0.0 && x > -infinity && !whole;
  const Expr one = y == 0.0 || x == 1.0 || (x == -1.0 && abs(y) == infinity);
  return select(one, 1.0, select(undefined, not_a_number, select(odd, with_sign(magnitude, x), magnitude)));
}

}  // namespace inspan
