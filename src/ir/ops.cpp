#include "ir/ops.hpp"

#include <array>

namespace inspan::ir {

const OpInfo& info(Op op) {
  // In the order of Op.
  static constexpr std::array<OpInfo, static_cast<std::size_t>(Op::bit_cast) + 1> table{{
      {"constant", 0, "", "", 0},
      {"param", 0, "", "", 0},
      {"extent", 0, "", "", 0},
      {"step", 0, "", "", 0},
      {"length", 0, "", "", 0},
      {"uniform", 0, "", "", 0},
      {"index", 0, "", "", 1},
      {"edge", 0, "", "", 0},
      {"load", 0, "", "", 0},
      {"tap", 0, "", "", 0},
      {"counter", 0, "", "", 0},
      {"carried", 0, "", "", 0},
      {"outcome", 0, "", "", 0},
      {"gather", 2, "", "", 0.5},
      {"checked", 2, "", "", 0.5},
      {"shift", 1, "", "", 0},
      {"approximate", 2, "{1}", "", 0},
      {"add", 2, "{0} + {1}", "add_{t}({0}, {1})", 1},
      {"sub", 2, "{0} - {1}", "sub_{t}({0}, {1})", 1},
      {"mul", 2, "{0} * {1}", "mul_{t}({0}, {1})", 1},
      {"div", 2, "{0} / {1}", "{0} / {1}", 12},
      {"rem", 2, "", "{0} % {1}", 12},
      {"fma", 3, "fma_{t}({0}, {1}, {2})", "", 1},
      {"neg", 1, "-{0}", "", 0},
      {"abs", 1, "abs_{t}({0})", "", 1},
      {"sqrt", 1, "sqrt_{t}({0})", "", 16},
      {"min", 2, "min_{t}({0}, {1})", "", 1},
      {"max", 2, "max_{t}({0}, {1})", "", 1},
      {"less", 2, "{s}truth({0} < {1})", "{s}truth({0} < {1})", 1},
      {"less_equal", 2, "{s}truth({0} <= {1})", "{s}truth({0} <= {1})", 1},
      {"equal", 2, "{s}truth({0} == {1})", "{s}truth({0} == {1})", 1},
      {"not_equal", 2, "{s}truth({0} != {1})", "{s}truth({0} != {1})", 1},
      {"select", 3, "select_{t}({0}, {1}, {2})", "select_{t}({0}, {1}, {2})", 1},
      {"and", 2, "", "{0} & {1}", 1},
      {"or", 2, "", "{0} | {1}", 1},
      {"xor", 2, "", "{0} ^ {1}", 1},
      {"not", 1, "", "not_{t}({0})", 1},
      {"shift_left", 2, "", "shl_{t}({0}, {1})", 1},
      {"shift_right", 2, "", "{0} >> {1}", 1},
      {"convert", 1, "{s}convert({0}, {r})", "{s}convert({0}, {r})", 1},
      {"bit_cast", 1, "bits_{t}({0})", "bits_{t}({0})", 0},
  }};
  return table[static_cast<std::size_t>(op)];
}

}  // namespace inspan::ir
