#pragma once

#include <array>
#include <memory>
#include <span>
#include <utility>

#include "inspan/types.hpp"

namespace inspan {

namespace ir {
struct Term;
}

/// A symbolic value at every cell of the grid. Operating on it records a graph; nothing is computed.
///
/// A C++ number converts to a literal. A literal takes the type of the value that it meets, except that a
/// floating literal makes an integer floating.
class Expr {
 public:
  template <Number T>
  Expr(T literal) : Expr(make_literal(type_of<T>, static_cast<double>(literal), whole(literal))) {}
  explicit Expr(std::shared_ptr<const ir::Term> term) : term_(std::move(term)) {}

  Type type() const;

  /// The same expression some cells away, with one offset for each axis. It is computed once.
  template <std::integral... Offset>
  Expr operator()(Offset... offsets) const {
    return shift(std::array<int, sizeof...(Offset)>{static_cast<int>(offsets)...});
  }
  Expr shift(std::span<const int> offsets) const;
  /// A shift along one axis, for kernels that serve any number of axes.
  Expr shift(int axis, int offset) const;

  /// Always throws: a symbolic value cannot steer an `if`. Use select().
  explicit operator bool() const;

  const std::shared_ptr<const ir::Term>& term() const { return term_; }

 private:
  template <Number T>
  static std::int64_t whole(T literal) {
    if constexpr (std::integral<T>) return static_cast<std::int64_t>(literal);
    return 0;
  }
  static Expr make_literal(Type type, double real, std::int64_t integer);

  std::shared_ptr<const ir::Term> term_;
};

/// Integers wrap on overflow. Their `/` and `%` truncate as in C++, and a zero divisor gives 0.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);

Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);

Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
Expr operator!(const Expr& a);

/// On integers. A shift count is taken modulo the width, and `>>` keeps the sign.
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator~(const Expr& a);
Expr operator<<(const Expr& a, const Expr& count);
Expr operator>>(const Expr& a, const Expr& count);

inline Expr& operator+=(Expr& a, const Expr& b) { return a = a + b; }
inline Expr& operator-=(Expr& a, const Expr& b) { return a = a - b; }
inline Expr& operator*=(Expr& a, const Expr& b) { return a = a * b; }
inline Expr& operator/=(Expr& a, const Expr& b) { return a = a / b; }

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);

/// `b < a ? b : a` and `a < b ? b : a`: when neither is smaller (a NaN, or two zeros) the result is `a`.
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr abs(const Expr& a);
Expr sqrt(const Expr& a);
/// `a * b + c`, rounded once.
Expr fma(const Expr& a, const Expr& b, const Expr& c);
inline Expr square(const Expr& a) { return a * a; }
inline Expr clamp(const Expr& a, const Expr& low, const Expr& high) { return min(max(a, low), high); }

/// Conversion to an integer truncates and saturates, and NaN gives 0.
Expr cast(const Expr& a, Type type);
template <Number T>
Expr cast(const Expr& a) {
  return cast(a, type_of<T>);
}

/// The same bits as a type of the same size. Every NaN reads as the positive quiet NaN.
Expr bit_cast(const Expr& a, Type type);

/// The cell's position on the whole grid (int64). It wraps on a periodic axis.
Expr index(int axis);
/// The whole grid's length along an axis (int64).
Expr extent(int axis);
/// The number of the step being computed (int64), counted from Run::first_step.
Expr step();

}  // namespace inspan
