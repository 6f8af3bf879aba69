#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "inspan/types.hpp"
#include "ir/ops.hpp"

namespace inspan::ir {

using Id = int;
inline constexpr Id none = -1;
using Offset = std::array<int, max_rank>;

/// A value of any type, in the low bytes. True is all ones, as vector units have it.
using Bits = std::uint64_t;
/// Floats hold any value, by rounding it.
bool holds(Type type, double value);
Bits to_bits(double value, Type type);
Bits to_bits(std::int64_t value, Type type);
double to_double(Bits bits, Type type);

struct Node {
  Op op = Op::constant;
  Type type = Type::float32;
  std::array<Id, 3> args{none, none, none};
  int slot = 0;
  Offset offset{};
  Bits bits = 0;

  std::span<const Id> operands() const { return {args.data(), static_cast<std::size_t>(info(op).arity)}; }
  bool operator==(const Node&) const = default;
};

/// Nodes in an order in which each follows its operands. Equal nodes are one node.
class Graph {
 public:
  /// Folds constants and identities, and never changes a result's bits.
  Id add(Node node);
  Id add(Op op, Type type, Id a, Id b = none, Id c = none) { return add({op, type, {a, b, c}}); }
  Id constant(Bits bits, Type type) { return add({.op = Op::constant, .type = type, .bits = bits}); }

  /// Adds another graph's node, whose operands are `moved[id]` here.
  Id copy(Node node, const std::vector<Id>& moved);

  const Node& operator[](Id id) const { return nodes_[id]; }
  Id size() const { return static_cast<Id>(nodes_.size()); }

  /// Whether the node has one value for all cells.
  bool uniform(Id id) const { return uniform_[id]; }

  /// The nodes that the roots need, themselves included, in order. The search does not go past a leaf.
  std::vector<Id> reachable(const std::vector<Id>& roots, const std::function<bool(Id)>& is_leaf = {}) const;

  /// The same nodes in an order that keeps few values alive: each just before its first use, longer chains first.
  std::vector<Id> evaluation_order(const std::vector<Id>& roots, const std::function<bool(Id)>& is_leaf = {}) const;

  std::string to_string(const std::vector<Id>& roots) const;

 private:
  struct Hash {
    std::size_t operator()(const Node& node) const;
  };

  Id fold(const Node& node);
  Id fold_constants(const Node& node);
  Id fold_shift(const Node& node);

  std::vector<Node> nodes_;
  std::vector<bool> uniform_;
  std::unordered_map<Node, Id, Hash> ids_;
};

}  // namespace inspan::ir
