#pragma once

#include "inspan/expr.hpp"

// Built from exactly rounded operations alone, so every device gives the same bits.
// docs/kernels.md lists each function's error bound and range.
namespace inspan {

Expr exp2(const Expr& x);
Expr exp(const Expr& x);
Expr log2(const Expr& x);
Expr log(const Expr& x);
/// Keeps the sign.
Expr cbrt(const Expr& x);
Expr pow(const Expr& x, const Expr& y);
Expr sin(const Expr& x);
Expr cos(const Expr& x);
Expr tanh(const Expr& x);

/// 1 / x and 1 / sqrt(x) without the divider, a few last bits off.
Expr fast_reciprocal(const Expr& x);
Expr fast_rsqrt(const Expr& x);

/// To the nearest whole number, ties to even.
Expr rint(const Expr& x);
Expr floor(const Expr& x);
Expr copysign(const Expr& magnitude, const Expr& sign);

}  // namespace inspan
