#pragma once

#include "inspan/expr.hpp"

// Built from exactly rounded operations alone, so every device gives the same bits. Special values follow C's
// functions unless a comment says otherwise. docs/maths.md lists each function's error bound and range.
namespace inspan {

/// Results below the smallest normal number may be zero, here and in pow().
Expr exp2(const Expr& x);
Expr exp(const Expr& x);
Expr log2(const Expr& x);
Expr log(const Expr& x);
/// Keeps the sign. The root of a subnormal number comes out too small.
Expr cbrt(const Expr& x);
Expr pow(const Expr& x, const Expr& y);
/// Accurate for |x| up to 1e6 in float32 and 1e12 in float64. Beyond that they lose digits, but stay within [-1, 1].
Expr sin(const Expr& x);
Expr cos(const Expr& x);
Expr tanh(const Expr& x);

/// 1 / x and 1 / sqrt(x) without the divider, a few last bits off. x must be a normal number, and so must half of 1 /
/// x.
Expr fast_reciprocal(const Expr& x);
Expr fast_rsqrt(const Expr& x);

/// To the nearest whole number, ties to even.
Expr rint(const Expr& x);
Expr floor(const Expr& x);
/// A NaN counts as positive.
Expr copysign(const Expr& magnitude, const Expr& sign);

}  // namespace inspan
