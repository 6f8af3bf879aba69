// Rounding and signs. These are exact.
#include "ir/maths.hpp"

namespace inspan {

using namespace maths;

Expr rint(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const double all_whole = format_of(x).all_whole();
  const Expr size = abs(x);
  return select(size < all_whole, with_sign((size + all_whole) - all_whole, x), x);
}

Expr floor(const Expr& argument) {
  const Expr x = ir::floating(argument);
  const Expr nearest = rint(x);
  return select(nearest > x, nearest - 1.0, nearest);
}

Expr copysign(const Expr& magnitude, const Expr& sign) {
  const Type type = common_type(magnitude, sign);
  const Expr size = abs(cast(magnitude, type));
  const Format format = format_of(size);
  // The canonical cast, because devices differ on the sign of a NaN.
  return format.from_bits(format.bits(size) | (bit_cast(cast(sign, type), format.integer) & format.sign_bit()));
}

}  // namespace inspan
