// Roots and reciprocals without the divider. A float's bits are nearly its logarithm, so a linear function of them
// guesses a power to a few percent. A polynomial in the residual then corrects the guess.
#include "ir/maths.hpp"

namespace inspan {
namespace {

using namespace maths;

/// About |x|^(-2/3), such that x^2 q^3 is between 0.72 and 0.91 for normal x. It is finite and normal at zero.
/// Multiplying the upper half of the bits stands in for a division by 3.
Expr guess_inverse_cbrt_squared(const Expr& x) {
  const Format format = format_of(x);
  const Expr upper = format.bits(abs(x)) >> (format.width / 2);
  if (format.single()) return format.from_bits(upper * -43691 + 0x69bc0000);
  return format.from_bits(upper * std::int64_t{-2863311531} + std::int64_t{0x6a8cd55555555555});
}

/// (1 + e)^(-1/3) - 1 over the guess's residuals. The fit is a linear programme that minimises the float32 root's
/// error in units of its last place, and the guess's offset is the one for which that error is least.
/// The even degree and the positive ends carry zeros and infinities through with their signs.
Expr cbrt_correction(const Expr& e) {
  return polynomial(e, {6.0710525e-05, -0.33159158, 0.24122022, -0.07586189, 0.36410093});
}

/// r (1 + e + e^2) with e = 1 - x r, which cubes the error of r.
Expr refine_reciprocal(const Expr& minus_x, const Expr& r) {
  const Expr e = fma(minus_x, r, 1.0);
  return fma(r, fma(e, e, e), r);
}

}  // namespace

// With q near |x|^(-2/3), y = x q is near the root, has its sign, and is off by the factor (y^2 q)^(1/3).
Expr cbrt(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const Expr q = guess_inverse_cbrt_squared(x);
  const Expr y = x * q;
  const Expr correction = cbrt_correction(fma(y * y, q, -1.0));
  if (format_of(x).single()) return fma(y, correction, y);

  const Expr better_q = fma(q, correction, q);
  const Expr better_y = x * better_q;
  const Expr e = fma(better_y * better_y, better_q, -1.0);
  return fma(better_y, e * polynomial(e, {-1.0 / 3, 2.0 / 9}), better_y);
}

// The guess is within 5.1%. Subtracting the sign bit keeps it.
Expr fast_reciprocal(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const Format format = format_of(x);
  const Expr guess = format.from_bits(format.word(format.single() ? 0x7ef311c7 : 0x7fde6238e0000000) - format.bits(x));
  Expr r = refine_reciprocal(-x, guess);
  if (!format.single()) r = refine_reciprocal(-x, r);
  return or_hardware(ir::Approximation::reciprocal, x, fma(r, fma(-x, r, 1.0), r));
}

// The guess leaves |e| < 0.07 in e = x r^2 - 1, where the fit of (1 + e)^(-1/2) is within 2.4e-8.
Expr fast_rsqrt(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const Format format = format_of(x);
  const auto refine = [&](const Expr& r, std::initializer_list<double> coefficients) {
    const Expr e = fma(x * r, r, -1.0);
    return fma(r, e * polynomial(e, coefficients), r);
  };
  const Expr offset = format.word(format.single() ? 0x5f375a86 : 0x5fe6eb50c0000000);
  const Expr r =
      refine(format.from_bits(offset - (format.bits(x) >> 1)), {-0.49999833, 0.37500027, -0.3139367, 0.27411237});
  return format.single() ? ir::approximable(ir::Approximation::rsqrt, x, r) : refine(r, {-0.5, 0.375});
}

}  // namespace inspan
