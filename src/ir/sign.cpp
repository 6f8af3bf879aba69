#include <algorithm>
#include <cmath>

#include "ir/trace.hpp"

namespace inspan::ir {
namespace {

/// How far into an expression to look.
constexpr int search_depth = 10;

void collect_factors(const Term* term, int depth, std::vector<const Term*>& factors) {
  if (depth == 0 || (term->node.op != Op::mul && term->node.op != Op::div)) return factors.push_back(term);
  collect_factors(term->args[0].get(), depth - 1, factors);
  collect_factors(term->args[1].get(), depth - 1, factors);
}

/// 1 or -1 if the sign bit of a float that is not NaN is known, and otherwise 0.
int sign(const Term& term, int depth) {
  if (depth == 0 || !is_float(term.node.type)) return 0;
  const auto of = [&](int arg) { return sign(*term.args.at(arg), depth - 1); };
  const auto agreed = [](int a, int b) { return a == b ? a : 0; };
  switch (term.node.op) {
    case Op::constant: return std::signbit(to_double(term.node.bits, term.node.type)) ? -1 : 1;
    case Op::abs: return 1;
    case Op::neg: return -of(0);
    case Op::shift:
    case Op::sqrt:
    case Op::convert: return of(0);
    case Op::add:
    case Op::min:
    case Op::max: return agreed(of(0), of(1));
    case Op::fma: return agreed(term.args[0] == term.args[1] ? 1 : of(0) * of(1), of(2));
    case Op::select: return agreed(of(1), of(2));
    case Op::mul:
    case Op::div: break;
    default: return 0;
  }
  std::vector<const Term*> factors;
  collect_factors(&term, depth, factors);
  std::sort(factors.begin(), factors.end());
  int product = 1;
  for (std::size_t i = 0; i < factors.size() && product != 0; ++i) {
    if (i + 1 < factors.size() && factors[i] == factors[i + 1]) {
      ++i;
    } else {
      product *= sign(*factors[i], depth / 2);
    }
  }
  return product;
}

}  // namespace

bool never_positive(const Expr& x) { return sign(*x.term(), search_depth) < 0; }

}  // namespace inspan::ir
