#include "ir/evaluate.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <type_traits>

#include "base/processor.hpp"

namespace inspan::ir {
namespace {

using Mask = std::int32_t;

/// Storing is no operation of the graph, so it borrows the name of one that has no loop.
constexpr Op canonicalise = Op::constant;

template <class T>
using Aliased [[gnu::may_alias]] = T;

/// Integers are computed unsigned, so that they wrap.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

template <Op op, class R, class A, class T>
R real(A a, T b, T c) {
  if constexpr (op == Op::div) return a / b;
  if constexpr (op == Op::fma) return std::fma(a, b, c);
  if constexpr (op == Op::neg) return -a;
  if constexpr (op == Op::abs) return std::abs(a);
  if constexpr (op == Op::sqrt) return std::sqrt(a);
  if constexpr (op == Op::min) return b < a ? b : a;
  if constexpr (op == Op::max) return a < b ? b : a;
  if constexpr (op == canonicalise) return std::isnan(a) ? std::numeric_limits<T>::quiet_NaN() : a;
  __builtin_unreachable();
}

/// The interpreter also computes cells that nothing uses, so no operands may trap here.
template <Op op, class R, class A, class T>
R integer(A a, T b) {
  if constexpr (op == Op::div) return b == 0 || b == -1 ? 0 : a / b;
  if constexpr (op == Op::rem) return b == 0 || b == -1 ? 0 : a % b;
  if constexpr (op == Op::bit_and) return a & b;
  if constexpr (op == Op::bit_or) return a | b;
  if constexpr (op == Op::bit_xor) return a ^ b;
  if constexpr (op == Op::bit_not) return ~a;
  if constexpr (op == Op::shift_left) return static_cast<R>(wrapping(a) << (b & (8 * sizeof(T) - 1)));
  if constexpr (op == Op::shift_right) return a >> (b & (8 * sizeof(T) - 1));
  __builtin_unreachable();
}

template <Op op, class R, class A, class T>
R apply(A a, T b, T c) {
  if constexpr (op == Op::add) return static_cast<R>(wrapping(a) + wrapping(b));
  if constexpr (op == Op::sub) return static_cast<R>(wrapping(a) - wrapping(b));
  if constexpr (op == Op::mul) return static_cast<R>(wrapping(a) * wrapping(b));
  if constexpr (op == Op::less) return a < b ? -1 : 0;
  if constexpr (op == Op::less_equal) return a <= b ? -1 : 0;
  if constexpr (op == Op::equal) return a == b ? -1 : 0;
  if constexpr (op == Op::not_equal) return a != b ? -1 : 0;
  if constexpr (op == Op::select) return a != 0 ? b : c;
  if constexpr (op == Op::convert) return static_cast<R>(a);
  if constexpr (std::is_floating_point_v<T>) {
    return real<op, R>(a, b, c);
  } else {
    return integer<op, R>(a, b);
  }
}

template <Op op, int arity, class R, class A, class T>
void loop(void* __restrict result, const void* a, const void* b, const void* c, int count) {
  for (int i = 0; i < count; ++i) {
    static_cast<Aliased<R>*>(result)[i] =
        apply<op, R, A, T>(static_cast<const Aliased<A>*>(a)[i], arity > 1 ? static_cast<const Aliased<T>*>(b)[i] : T{},
                           arity > 2 ? static_cast<const Aliased<T>*>(c)[i] : T{});
  }
}

template <Op op, int arity, class T, class R = T, class A = T>
Loop best() {
  return Vectorised<loop<op, arity, R, A, T>>::best();
}

template <class T>
void copy(void* result, const void* a, const void* /*b*/, const void* /*c*/, int count) {
  std::memcpy(result, a, count * sizeof(T));
}

template <class T>
Loop conversion(Type to) {
  switch (to) {
    case Type::float32: return best<Op::convert, 1, T, float>();
    case Type::float64: return best<Op::convert, 1, T, double>();
    case Type::int64: return best<Op::convert, 1, T, std::int64_t>();
    default: return best<Op::convert, 1, T, std::int32_t>();
  }
}

template <std::floating_point T>
Loop special_loop(Op op) {
  switch (op) {
    case Op::fma: return best<Op::fma, 3, T>();
    case Op::neg: return best<Op::neg, 1, T>();
    case Op::abs: return best<Op::abs, 1, T>();
    case Op::sqrt: return best<Op::sqrt, 1, T>();
    case Op::min: return best<Op::min, 2, T>();
    case Op::max: return best<Op::max, 2, T>();
    default: throw std::logic_error("no such operation on floats");
  }
}

template <std::integral T>
Loop special_loop(Op op) {
  switch (op) {
    case Op::rem: return loop<Op::rem, 2, T, T, T>;
    case Op::bit_and: return best<Op::bit_and, 2, T>();
    case Op::bit_or: return best<Op::bit_or, 2, T>();
    case Op::bit_xor: return best<Op::bit_xor, 2, T>();
    case Op::bit_not: return best<Op::bit_not, 1, T>();
    case Op::shift_left: return best<Op::shift_left, 2, T>();
    case Op::shift_right: return best<Op::shift_right, 2, T>();
    default: throw std::logic_error("no such operation on integers");
  }
}

template <class T>
Loop typed_loop(const Node& node) {
  switch (node.op) {
    case Op::add: return best<Op::add, 2, T>();
    case Op::sub: return best<Op::sub, 2, T>();
    case Op::mul: return best<Op::mul, 2, T>();
    case Op::div: return best<Op::div, 2, T>();
    case Op::less: return best<Op::less, 2, T, Mask>();
    case Op::less_equal: return best<Op::less_equal, 2, T, Mask>();
    case Op::equal: return best<Op::equal, 2, T, Mask>();
    case Op::not_equal: return best<Op::not_equal, 2, T, Mask>();
    case Op::select: return best<Op::select, 3, T, T, Mask>();
    case Op::convert: return conversion<T>(node.type);
    case Op::bit_cast: return copy<T>;
    default: return special_loop<T>(node.op);
  }
}

}  // namespace

Loop loop_for(const Graph& graph, const Node& node) {
  switch (graph[node.operands().back()].type) {
    case Type::float32: return typed_loop<float>(node);
    case Type::float64: return typed_loop<double>(node);
    case Type::int64: return typed_loop<std::int64_t>(node);
    default: return typed_loop<std::int32_t>(node);
  }
}

Bits evaluate(Loop loop, Bits a, Bits b, Bits c) {
  static_assert(std::endian::native == std::endian::little);
  Bits result = 0;
  loop(&result, &a, &b, &c, 1);
  return result;
}

Bits canonical_nan(Type type) { return type == Type::float32 ? 0x7fc00000 : 0x7ff8000000000000; }

void copy_canonical(Type type, void* to, const void* from, int count) {
  const Loop loop = type == Type::float32   ? best<canonicalise, 1, float>()
                    : type == Type::float64 ? best<canonicalise, 1, double>()
                    : type == Type::int64   ? copy<std::int64_t>
                                            : copy<std::int32_t>;
  loop(to, from, nullptr, nullptr, count);
}

}  // namespace inspan::ir
