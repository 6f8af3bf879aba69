#include "inspan/boundary.hpp"

#include <fmt/format.h>

#include "inspan/error.hpp"

namespace inspan {
namespace {

constexpr int widest_rim = 1 << 20;

void check(const Rule& rule) {
  const bool fixed = rule.kind == Rule::Kind::fixed;
  if (fixed ? rule.width < 1 || rule.width > widest_rim : rule.width != 0) {
    throw InputError(
        fmt::format("boundary: the width is {}; only `fixed` takes one, from 1 to {}", rule.width, widest_rim));
  }
}

}  // namespace

Boundary::Boundary(Rule rule) {
  check(rule);
  rules_.fill({rule, rule});
}

Boundary Boundary::with(int axis, Rule low, Rule high) const {
  if (axis < 0 || axis >= max_rank) throw InputError(fmt::format("boundary: there is no axis {}", axis));
  if ((low == periodic) != (high == periodic)) {
    throw InputError(fmt::format("boundary: axis {} is periodic on one side only; make it so on both", axis));
  }
  check(low);
  check(high);
  Boundary result = *this;
  result.rules_.at(axis) = {low, high};
  return result;
}

}  // namespace inspan
