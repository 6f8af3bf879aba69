#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "inspan/inspan.hpp"

namespace inspan::testing {

/// Values whose logarithms are uniform between those of `low` and `high`, with either sign if `both_signs`.
struct Range {
  long double low;
  long double high;
  bool both_signs = true;
};

/// A function of one argument, with the promise that docs/maths.md makes for it.
struct Function {
  std::string name;
  std::function<Expr(const Expr&)> traced;
  std::function<long double(long double)> exact;
  Range range;
  double ulps;
};

template <class T>
std::vector<Function> functions() {
  using Limits = std::numeric_limits<T>;
  using Long = long double;
  constexpr bool single = std::same_as<T, float>;
  constexpr Long tiny = Limits::denorm_min(), least = Limits::min(), most = Limits::max();
  constexpr Long doublings = 1 - Limits::min_exponent, turns = single ? 1e6L : 1e12L;
  return {
      {"exp2", exp2, [](Long x) { return std::exp2(x); }, {1e-3L, doublings}, single ? 2.5 : 1.5},
      {"exp2 of a negative",
       [](const Expr& x) { return exp2(-abs(x)); },
       [](Long x) { return std::exp2(-std::abs(x)); },
       {1e-3L, doublings},
       single ? 2.5 : 1.5},
      {"exp", exp, [](Long x) { return std::exp(x); }, {1e-3L, doublings * 0.693L}, 1.5},
      {"log2", log2, [](Long x) { return std::log2(x); }, {tiny, most, false}, 2.5},
      {"log2 near 1", log2, [](Long x) { return std::log2(x); }, {0.25L, 4, false}, 2.5},
      {"log", log, [](Long x) { return std::log(x); }, {tiny, most, false}, 1.5},
      {"log near 1", log, [](Long x) { return std::log(x); }, {0.25L, 4, false}, 1.5},
      {"cbrt", cbrt, [](Long x) { return std::cbrt(x); }, {least, most}, single ? 3 : 1.5},
      {"sin", sin, [](Long x) { return std::sin(x); }, {1e-3L, turns}, 3},
      {"cos", cos, [](Long x) { return std::cos(x); }, {1e-3L, turns}, 3},
      {"tanh", tanh, [](Long x) { return std::tanh(x); }, {1e-6L, 30}, 3},
      {"fast_reciprocal", fast_reciprocal, [](Long x) { return 1 / x; }, {least, 0.5L / least}, 1},
      {"fast_rsqrt", fast_rsqrt, [](Long x) { return 1 / std::sqrt(x); }, {least, most, false}, 1.5},
      {"rint", rint, [](Long x) { return std::rint(x); }, {1e-2L, 1e18L}, 0},
      {"floor", floor, [](Long x) { return std::floor(x); }, {1e-2L, 1e18L}, 0},
  };
}

template <class T>
std::vector<T> draw(const Range& range, int count, unsigned seed = 1) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<long double> exponent(std::log2(range.low), std::log2(range.high));
  std::vector<T> values(count);
  for (T& value : values)
    value = static_cast<T>((range.both_signs && random() % 2 ? -1 : 1) * std::exp2(exponent(random)));
  return values;
}

/// With both signs: zero, the ends of the subnormal and normal ranges, ties, small whole numbers, infinity and NaN.
template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T value : {T{0}, Limits::denorm_min(), Limits::min(), T{0.5}, T{1}, T{1.5}, T{2}, T{2.5}, T{3},
                        1 / Limits::epsilon() + 1, Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {value, -value});
  }
  return values;
}

template <class T>
Array<T> array_of(const std::vector<T>& values) {
  Array<T> array(Shape{std::ssize(values)});
  std::ranges::copy(values, array.write().begin());
  return array;
}

template <class T>
std::vector<T> interpret(const std::function<Expr(const Expr&, const Expr&)>& function, const std::vector<T>& x,
                         const std::vector<T>& y) {
  const Array<T> result = array_of(x);
  const Kernel kernel = stencil(Boundary::clamp, [&](Field<T> a, Field<T> b) { return function(a, b); });
  Team("interpreter").iterate(kernel, 1, result, array_of(y));
  return {result.read().begin(), result.read().end()};
}

template <class T>
std::vector<T> interpret(const std::function<Expr(const Expr&)>& function, const std::vector<T>& x) {
  return interpret<T>([&](const Expr& a, const Expr& /*unused*/) { return function(a); }, x, x);
}

/// The error in units of the exact value's last place. It is infinite unless NaN, infinity and zero's sign agree.
template <class T>
double error_in_ulps(T got, long double exact) {
  using Limits = std::numeric_limits<T>;
  const T rounded = static_cast<T>(exact);
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) && std::isnan(got) ? 0 : Limits::infinity();
  if (std::isinf(rounded) || exact == 0) {
    return got == rounded && std::signbit(got) == std::signbit(rounded) ? 0 : Limits::infinity();
  }
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(got - exact), Limits::digits - 1 - exponent));
}

}  // namespace inspan::testing
