// The kernel language's types and operators. Where devices would disagree on an operation, it is recorded
// with guards around it, so that no back end needs to know the rule.
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "base/processor.hpp"
#include "inspan/error.hpp"
#include "ir/evaluate.hpp"
#include "ir/trace.hpp"

namespace inspan {
namespace {

using ir::Op;

/// Terms free one another recursively, so a chain must fit on a thread's stack.
constexpr int longest_chain = 10'000;
constexpr int farthest_shift = 1 << 16;

bool weak(const Expr& a) { return a.term()->weak; }

template <class Change>
Expr changed(const Expr& a, Change change) {
  auto term = std::make_shared<ir::Term>(*a.term());
  change(*term);
  return Expr(std::move(term));
}

Expr weakened(const Expr& a, bool is_weak) {
  return weak(a) == is_weak ? a : changed(a, [&](ir::Term& term) { term.weak = is_weak; });
}

Expr constant(ir::Bits bits, Type type) { return ir::record({.op = Op::constant, .type = type, .bits = bits}); }

Expr raw(Op op, Type type, std::initializer_list<Expr> args) { return ir::record({op, type}, args); }

/// A conversion that every device defines for the values that it is given.
Expr convert(const Expr& a, Type type) {
  if (a.type() == type) return a;
  if (a.type() == Type::boolean) {
    const auto number = [&](std::int64_t value) { return constant(ir::to_bits(value, type), type); };
    return raw(Op::select, type, {a, number(1), number(0)});
  }
  return raw(Op::convert, type, {a});
}

bool fits_int32(const Expr& a) {
  const ir::Node& node = a.term()->node;
  return node.op != Op::constant || static_cast<std::int64_t>(node.bits) == static_cast<std::int32_t>(node.bits);
}

/// Floats outrank integers. Within a kind, a typed value outranks a literal, and then the wider type wins.
struct Promotion {
  Type type = Type::int32;
  bool is_weak = true;

  Promotion(std::initializer_list<Expr> values) {
    for (const Expr& value : values) {
      const bool yields =
          value.type() == Type::boolean || (weak(value) && (value.type() != Type::int64 || fits_int32(value)));
      if (std::tuple(is_float(value.type()), !yields, value.type()) > std::tuple(is_float(type), !is_weak, type)) {
        type = value.type();
        is_weak = yields;
      }
    }
  }
  Expr operator()(const Expr& a) const { return convert(a, type); }
  Expr result(const Expr& a) const { return weakened(a, is_weak); }
};

Expr arithmetic(Op op, const Expr& a, const Expr& b) {
  const Promotion to{a, b};
  return to.result(raw(op, to.type, {to(a), to(b)}));
}

Expr compare(Op op, const Expr& a, const Expr& b) {
  const Promotion to{a, b};
  return raw(op, Type::boolean, {to(a), to(b)});
}

void require_integers(std::string_view name, const Expr& a, const Expr& b) {
  if (is_float(a.type()) || is_float(b.type())) {
    throw InputError(fmt::format("operator {} takes integers, not {}; use cast() or bit_cast()", name,
                                 name_of(std::max(a.type(), b.type()))));
  }
}

Expr bitwise(Op op, std::string_view name, const Expr& a, const Expr& b) {
  require_integers(name, a, b);
  if (a.type() == Type::boolean && b.type() == Type::boolean) return raw(op, Type::boolean, {a, b});
  return arithmetic(op, a, b);
}

Expr shift_bits(Op op, std::string_view name, const Expr& a, const Expr& count) {
  require_integers(name, a, count);
  const Promotion to{a, count};
  return to.result(raw(op, to.type, {to(a), to(count) & (8 * size_of(to.type) - 1)}));
}

/// Division traps, or differs among devices, for these two divisors.
Expr divide_integers(Op op, const Expr& a, const Expr& b) {
  const Expr special = b == 0 || b == -1;
  const Expr result = arithmetic(op, a, select(special, 1, b));
  return op == Op::div ? select(special, a * b, result) : result;
}

Expr saturate(const Expr& a, Type type) {
  const int bits = 8 * size_of(type) - 1;
  const double limit = std::ldexp(1.0, bits);
  const Expr largest = constant((ir::Bits{1} << bits) - 1, type);
  const Expr inside = raw(Op::convert, type, {select(a < limit, max(a, -limit), 0)});
  return select(a >= limit, largest, inside);
}

void require_axis(std::string_view operation, int axis) {
  if (axis < 0 || axis >= max_rank) {
    throw InputError(fmt::format("{}: there is no axis {}; grids have axes 0 to {}", operation, axis, max_rank - 1));
  }
}

Expr shifted(const Expr& a, const ir::Offset& offset, int rank) {
  for (const int cells : offset) {
    if (cells > farthest_shift || cells < -farthest_shift) {
      throw InputError(fmt::format("shift: {} cells is past the limit of {}", cells, farthest_shift));
    }
  }
  return changed(ir::record({.op = Op::shift, .type = a.type(), .offset = offset}, {a}), [&](ir::Term& term) {
    term.rank = rank;
    term.weak = weak(a);
  });
}

}  // namespace

Expr ir::record(const Node& node, std::initializer_list<Expr> args) {
  auto term = std::make_shared<Term>(Term{.node = node});
  int next = 0;
  for (const Expr& arg : args) {
    term->args.at(next++) = arg.term();
    term->depth = std::max(term->depth, arg.term()->depth + 1);
  }
  if (term->depth > longest_chain) {
    throw InputError(fmt::format("the kernel has a chain of over {} operations; add long sums in a tree, or use steps",
                                 longest_chain));
  }
  return Expr(std::move(term));
}

Expr ir::floating(const Expr& x) {
  return is_float(x.type()) ? weakened(x, false) : weakened(convert(x, Type::float64), true);
}

Expr ir::raw_bit_cast(const Expr& a, Type type) {
  if (a.type() == Type::boolean || type == Type::boolean || size_of(a.type()) != size_of(type)) {
    throw InputError(fmt::format("bit_cast: {} and {} differ in size", name_of(a.type()), name_of(type)));
  }
  return a.type() == type ? a : raw(Op::bit_cast, type, {a});
}

Expr ir::approximable(Approximation function, const Expr& x, const Expr& exact) {
  if (x.type() != Type::float32) return exact;
  return record({.op = Op::approximate, .type = x.type(), .slot = static_cast<int>(function)}, {x, exact});
}

Expr Expr::make_literal(Type type, double real, std::int64_t integer) {
  const FloatMode mode;
  if (type == Type::int32 && integer != static_cast<std::int32_t>(integer)) type = Type::int64;
  return weakened(constant(is_float(type) ? ir::to_bits(real, type) : ir::to_bits(integer, type), type), true);
}

Type Expr::type() const { return term_->node.type; }

Expr Expr::shift(std::span<const int> offsets) const {
  require_axis("shift", static_cast<int>(offsets.size()) - 1);
  ir::Offset offset{};
  std::copy(offsets.begin(), offsets.end(), offset.begin());
  return shifted(*this, offset, static_cast<int>(offsets.size()));
}

Expr Expr::shift(int axis, int offset) const {
  require_axis("shift", axis);
  ir::Offset offsets{};
  offsets.at(axis) = offset;
  return shifted(*this, offsets, 0);
}

Expr::operator bool() const {
  throw InputError("a kernel cannot branch on a symbolic value; write select(condition, a, b) instead of if or ?:");
}

Expr operator+(const Expr& a, const Expr& b) { return arithmetic(Op::add, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return arithmetic(Op::sub, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return arithmetic(Op::mul, a, b); }
Expr operator/(const Expr& a, const Expr& b) {
  return is_float(a.type()) || is_float(b.type()) ? arithmetic(Op::div, a, b) : divide_integers(Op::div, a, b);
}
Expr operator%(const Expr& a, const Expr& b) {
  require_integers("%", a, b);
  return divide_integers(Op::rem, a, b);
}
Expr operator-(const Expr& a) { return is_float(a.type()) ? weakened(raw(Op::neg, a.type(), {a}), weak(a)) : 0 - a; }

Expr operator<(const Expr& a, const Expr& b) { return compare(Op::less, a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return compare(Op::less_equal, a, b); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr operator==(const Expr& a, const Expr& b) { return compare(Op::equal, a, b); }
Expr operator!=(const Expr& a, const Expr& b) { return compare(Op::not_equal, a, b); }

Expr operator&&(const Expr& a, const Expr& b) { return cast<bool>(a) & cast<bool>(b); }
Expr operator||(const Expr& a, const Expr& b) { return cast<bool>(a) | cast<bool>(b); }
Expr operator!(const Expr& a) { return ~cast<bool>(a); }

Expr operator&(const Expr& a, const Expr& b) { return bitwise(Op::bit_and, "&", a, b); }
Expr operator|(const Expr& a, const Expr& b) { return bitwise(Op::bit_or, "|", a, b); }
Expr operator^(const Expr& a, const Expr& b) { return bitwise(Op::bit_xor, "^", a, b); }
Expr operator~(const Expr& a) {
  require_integers("~", a, a);
  return weakened(raw(Op::bit_not, a.type(), {a}), weak(a));
}
Expr operator<<(const Expr& a, const Expr& count) { return shift_bits(Op::shift_left, "<<", a, count); }
Expr operator>>(const Expr& a, const Expr& count) { return shift_bits(Op::shift_right, ">>", a, count); }

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  const Expr truth = cast<bool>(condition);
  if (if_true.type() == Type::boolean && if_false.type() == Type::boolean) {
    return raw(Op::select, Type::boolean, {truth, if_true, if_false});
  }
  const Promotion to{if_true, if_false};
  return to.result(raw(Op::select, to.type, {truth, to(if_true), to(if_false)}));
}

Expr min(const Expr& a, const Expr& b) {
  return is_float(a.type()) || is_float(b.type()) ? arithmetic(Op::min, a, b) : select(b < a, b, a);
}
Expr max(const Expr& a, const Expr& b) {
  return is_float(a.type()) || is_float(b.type()) ? arithmetic(Op::max, a, b) : select(a < b, b, a);
}
Expr abs(const Expr& a) {
  return is_float(a.type()) ? weakened(raw(Op::abs, a.type(), {a}), weak(a)) : select(a < 0, -a, a);
}

Expr sqrt(const Expr& a) {
  const Expr x = is_float(a.type()) ? a : ir::floating(a);
  return weakened(raw(Op::sqrt, x.type(), {x}), weak(x));
}

Expr fma(const Expr& a, const Expr& b, const Expr& c) {
  const Promotion to{a, b, c};
  return is_float(to.type) ? to.result(raw(Op::fma, to.type, {to(a), to(b), to(c)})) : a * b + c;
}

Expr cast(const Expr& a, Type type) {
  if (type == Type::boolean) return a.type() == type ? a : a != 0;
  return weakened(is_float(a.type()) && !is_float(type) ? saturate(a, type) : convert(a, type), false);
}

Expr bit_cast(const Expr& a, Type type) {
  const Expr bits = ir::raw_bit_cast(a, type);
  if (!is_float(a.type()) || is_float(type)) return bits;
  return select(a != a, constant(ir::canonical_nan(a.type()), type), bits);  // NOLINT(misc-redundant-expression)
}

Expr index(int axis) {
  require_axis("index", axis);
  return ir::record({.op = Op::index, .type = Type::int64, .slot = axis});
}
Expr extent(int axis) {
  require_axis("extent", axis);
  return ir::record({.op = Op::extent, .type = Type::int64, .slot = axis});
}
Expr step() { return ir::record({.op = Op::step, .type = Type::int64}); }

Expr child(const Expr& fine, std::span<const int> offsets) {
  if (!fine.term()->fine) throw InputError("child: the value is not a field declared with Scale::fine");
  require_axis("child", static_cast<int>(offsets.size()) - 1);
  ir::Node load = fine.term()->node;
  std::vector<int> parent(offsets.begin(), offsets.end());
  for (std::size_t axis = 0; axis < offsets.size(); ++axis) {
    load.offset.at(axis) = offsets[axis] & 1;
    parent[axis] >>= 1;
  }
  return ir::record(load, {fine}).shift(parent);
}

}  // namespace inspan
