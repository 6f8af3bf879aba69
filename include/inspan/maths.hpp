#pragma once

#include "inspan/expr.hpp"

// Built from exactly rounded operations alone, so every device gives the same bits. Special values follow C's
// functions unless a comment says otherwise. docs/maths.md lists each function's error bound and range.
namespace inspan {

/// Results below the smallest normal number may be zero, here and in pow().
Expr exp2(const Expr& argument);
Expr exp(const Expr& argument);
Expr log2(const Expr& argument);
Expr log(const Expr& argument);
/// Keeps the sign. The root of a subnormal number comes out too small.
Expr cbrt(const Expr& argument);
Expr pow(const Expr& base, const Expr& exponent);
/// Accurate up to 1e6 in float32 and 1e12 in float64. Further out they lose digits, but stay within [-1, 1].
Expr sin(const Expr& argument);
Expr cos(const Expr& argument);
Expr tanh(const Expr& argument);

/// 1 / x and 1 / sqrt(x) without the divider, a few last bits off. x must be a normal number, and so must half of 1 /
/// x.
Expr fast_reciprocal(const Expr& argument);
Expr fast_rsqrt(const Expr& argument);

/// To the nearest whole number, ties to even.
Expr rint(const Expr& argument);
Expr floor(const Expr& argument);
/// A NaN counts as positive.
Expr copysign(const Expr& magnitude, const Expr& sign);

}  // namespace inspan
