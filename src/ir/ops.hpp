#pragma once

#include <cstdint>
#include <string_view>

namespace inspan::ir {

enum class Op : std::uint8_t {
  // Leaves. `slot` and `offset` are the Node's.
  constant,
  param,   ///< Param number `slot`.
  extent,  ///< Of axis `slot`.
  step,
  length,   ///< In a map, of axis `slot % 2` of field `slot / 2`.
  uniform,  ///< Value number `slot` of those that the host works out for a launch.
  index,    ///< The position on axis `slot`, plus `offset[slot]`.
  edge,     ///< Whether fewer than `offset[0]` cells lie between here and side `slot % 2` of axis `slot / 2`.
  load,     ///< Field `slot`; `offset` picks the child of a fine field.
  tap,      ///< Stage `slot`, `offset` cells away.
  counter,  ///< The turn of a map's loop number `slot`.
  carried,  ///< That loop's value number `offset[0]`, at the start of a turn,
  outcome,  ///< and after the last.
  // Structure.
  gather,       ///< Field `slot` at a row and a column that are in range. `bits` is its number of axes.
  checked,      ///< Its first argument if that is in [0, second), or else 0 and an error.
  shift,        ///< Its argument, `offset` cells away.
  approximate,  ///< Its second argument, which is the Approximation `slot` of its first.
  // Exactly rounded arithmetic. The tracer guards the operands for which devices would differ.
  add,
  sub,
  mul,
  div,
  rem,
  fma,
  neg,
  abs,
  sqrt,
  min,
  max,
  less,
  less_equal,
  equal,
  not_equal,
  select,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  shift_left,
  shift_right,
  convert,
  bit_cast,
};

enum class Approximation : std::uint8_t { exp2, log2, reciprocal, rsqrt };

struct OpInfo {
  std::string_view name;
  int arity;
  /// In C, for floats and for integers. {0} to {2} are the operands, {t} is the last one's type and {r} the
  /// result's. {s} is the prefix of scalars in a dialect of vectors. Each dialect defines the types and the functions.
  std::string_view real;
  std::string_view integer;
  /// Its time on a vector unit, in additions.
  float cost;
};

const OpInfo& info(Op op);

constexpr bool is_arithmetic(Op op) { return op >= Op::add; }

}  // namespace inspan::ir
