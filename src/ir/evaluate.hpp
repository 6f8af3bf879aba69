#pragma once

#include "ir/graph.hpp"

namespace inspan::ir {

/// One operation over `count` elements. The result overlaps no operand. A bool is an int32 of all ones or zeros.
using Loop = void (*)(void* result, const void* a, const void* b, const void* c, int count);

/// The meaning of an arithmetic node, which the interpreter, constant folding and hoisting share.
Loop loop_for(const Graph& graph, const Node& node);

/// The same for one element.
Bits evaluate(Loop loop, Bits a, Bits b, Bits c);

Bits canonical_nan(Type type);

/// Copies `count` elements, replacing each NaN with the canonical one.
void copy_canonical(Type type, void* to, const void* from, int count);

}  // namespace inspan::ir
