#pragma once

#include <array>
#include <memory>
#include <unordered_set>
#include <vector>

#include "inspan/handwritten.hpp"
#include "ir/routine.hpp"

namespace inspan::ir {

/// A map's loop, whose counter, carried values and outcomes have one serial number in their `bits`.
struct LoopTerm {
  CountedLoop::Kind kind;
  Expr begin, end;
  std::vector<Expr> initial, next;
};

/// One recorded operation. Terms are immutable and belong to no kernel, so tracing needs no global state.
struct Term {
  Node node;  ///< Its `args` are unused.
  std::array<std::shared_ptr<const Term>, 3> args;
  bool weak = false;  ///< Made of literals, so it yields to the type of what it meets.
  int rank = 0;       ///< How many offsets a shift was given; 0 if it names one axis.
  int depth = 0;
  bool fine = false;                       ///< Stands for a field with Scale::fine.
  std::shared_ptr<const LoopTerm> loop{};  ///< Of an outcome.
};

struct FieldInfo {
  Type type;
  Boundary boundary;
  Scale scale;
  bool updated = false;
};

struct Update {
  int field;
  Id value;
};

struct Reduce {
  Reduction::Kind kind;
  Id value;
};

struct Phase {
  std::vector<Update> updates;
  std::vector<Reduce> reductions;
};

/// A kernel as it was written, in one graph. Axes are the user's.
struct Trace {
  std::vector<FieldInfo> fields;
  std::vector<Type> params;
  std::vector<bool> argument_is_field;
  Graph graph;
  std::vector<Phase> phases;
  int rank = 0;        ///< 0 if it serves several.
  int least_rank = 1;  ///< One more than the highest axis that it names.
  std::shared_ptr<const Handwritten> handwritten;
  /// A map has this in place of a graph and phases. Its stored results are its last fields.
  std::shared_ptr<const Routine> routine;

  /// Only while it is being recorded: the terms that stand for its arguments.
  std::unordered_set<std::shared_ptr<const Term>> arguments;
};

/// Throws InputError if a term stands for an argument of another kernel.
void check_owner(const Trace& trace, const std::shared_ptr<const Term>& term);

using Imported = std::unordered_map<const Term*, Id>;
/// Calls `add` for each term that is not among `ids`, after its operands, with a node that has their ids.
Id import(const Expr& root, Imported& ids, const std::function<Id(const std::shared_ptr<const Term>&, Node)>& add);

/// An Op::checked.
Expr checked(const Expr& index, const Expr& limit, int slot);

/// Records one operation, with no checks of its types.
Expr record(const Node& node, std::initializer_list<Expr> args = {});

/// A bit cast that leaves a NaN's bits to the device. The caller makes sure that they cannot reach a result.
Expr raw_bit_cast(const Expr& a, Type type);

/// `exact`, or with fast maths the device's own approximation of the same function of a float32 `x`.
Expr approximable(Approximation function, const Expr& x, const Expr& exact);

/// A literal is given its own type, and an integer or bool becomes float64 that yields to a float32 it meets.
Expr floating(const Expr& x);

/// True if the way that `x` is built shows that it is never above zero. It may still be NaN.
bool never_positive(const Expr& x);

}  // namespace inspan::ir
