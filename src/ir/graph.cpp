#include "ir/graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/processor.hpp"
#include "ir/evaluate.hpp"

namespace inspan::ir {
namespace {

bool commutes(Op op) {
  return op == Op::add || op == Op::mul || op == Op::equal || op == Op::not_equal || op == Op::bit_and ||
         op == Op::bit_or || op == Op::bit_xor;
}

bool is_uniform_leaf(Op op) { return op <= Op::uniform; }

/// True if `x op constant` is x for every x.
bool is_identity(Op op, const Node& constant) {
  const auto is = [&](double value) { return constant.bits == to_bits(value, constant.type); };
  switch (op) {
    case Op::add: return is(-0.0);
    case Op::mul:
    case Op::div: return is(1);
    case Op::bit_and: return is(-1);
    case Op::sub:
    case Op::bit_or:
    case Op::bit_xor:
    case Op::shift_left:
    case Op::shift_right: return is(0);
    default: return false;
  }
}

bool has_exact_reciprocal(const Node& constant) {
  int exponent = 0;
  const double fraction = std::frexp(to_double(constant.bits, constant.type), &exponent);
  return is_float(constant.type) && std::abs(fraction) == 0.5 && std::abs(exponent) < 120;
}

}  // namespace

bool holds(Type type, double value) {
  const double limit = std::ldexp(1.0, 8 * size_of(type) - 1);
  return is_float(type) || (value == std::trunc(value) && value >= -limit && value < limit);
}

Bits to_bits(double value, Type type) {
  if (type == Type::float32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (type == Type::float64) return std::bit_cast<Bits>(value);
  return to_bits(static_cast<std::int64_t>(value), type);
}

Bits to_bits(std::int64_t value, Type type) {
  switch (type) {
    case Type::boolean: return value != 0 ? 0xffffffff : 0;
    case Type::int32: return static_cast<std::uint32_t>(value);
    case Type::int64: return static_cast<Bits>(value);
    case Type::float32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    default: return std::bit_cast<Bits>(static_cast<double>(value));
  }
}

double to_double(Bits bits, Type type) {
  switch (type) {
    case Type::boolean: return bits != 0 ? 1 : 0;
    case Type::int32: return static_cast<std::int32_t>(bits);
    case Type::int64: return static_cast<double>(static_cast<std::int64_t>(bits));
    case Type::float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    default: return std::bit_cast<double>(bits);
  }
}

std::size_t Graph::Hash::operator()(const Node& node) const {
  std::size_t hash = node.bits;
  const auto mix = [&](std::size_t part) { hash = std::rotl(hash ^ part, 23) * 0x9e3779b97f4a7c15; };
  mix(static_cast<std::size_t>(node.op) << 8 | static_cast<std::size_t>(node.type));
  mix(node.slot);
  for (const int part : node.args) mix(part);
  for (const int part : node.offset) mix(part);
  return hash;
}

Id Graph::add(Node node) {
  const auto key = [&](Id id) { return std::pair(nodes_[id].op == Op::constant, id); };
  if (commutes(node.op) && key(node.args[0]) > key(node.args[1])) std::swap(node.args[0], node.args[1]);
  if (const Id folded = fold(node); folded != none) return folded;
  const auto [entry, is_new] = ids_.try_emplace(node, size());
  if (is_new) {
    const auto args = node.operands();
    nodes_.push_back(node);
    uniform_.push_back(args.empty() ? is_uniform_leaf(node.op)
                                    : std::all_of(args.begin(), args.end(), [&](Id id) { return uniform(id); }));
  }
  return entry->second;
}

Id Graph::copy(Node node, const std::vector<Id>& moved) {
  for (int i = 0; i < info(node.op).arity; ++i) node.args[i] = moved[node.args[i]];
  return add(node);
}

Id Graph::fold(const Node& node) {
  if (node.op == Op::shift) return fold_shift(node);
  const auto [a, b, c] = node.args;
  if (node.op == Op::approximate && uniform(a)) return b;
  if (!is_arithmetic(node.op)) return none;
  if (const Id value = fold_constants(node); value != none) return value;

  const auto is_constant = [&](Id id) { return id != none && nodes_[id].op == Op::constant; };
  const Node first = nodes_[a];
  if (node.op == Op::select) return is_constant(a) ? (first.bits != 0 ? b : c) : b == c ? b : none;
  if (node.op == first.op && (node.op == Op::neg || node.op == Op::bit_not || node.op == Op::bit_cast)) {
    return first.args[0];
  }
  // A choice between literals takes its type late, and so never brings a wide type into the loop.
  if (node.op == Op::convert && first.op == Op::select && is_constant(first.args[1]) && is_constant(first.args[2])) {
    const Id yes = add(Op::convert, node.type, first.args[1]);
    return add(Op::select, node.type, first.args[0], yes, add(Op::convert, node.type, first.args[2]));
  }
  if (!is_constant(b)) return none;
  if (is_identity(node.op, nodes_[b])) return a;
  if (node.op == Op::div && has_exact_reciprocal(nodes_[b])) {
    const double reciprocal = 1 / to_double(nodes_[b].bits, node.type);
    return add(Op::mul, node.type, a, constant(to_bits(reciprocal, node.type), node.type));
  }
  return none;
}

Id Graph::fold_constants(const Node& node) {
  std::array<Bits, 3> bits{};
  for (int i = 0; i < info(node.op).arity; ++i) {
    if (nodes_[node.args[i]].op != Op::constant) return none;
    bits[i] = nodes_[node.args[i]].bits;
  }
  const FloatMode mode;
  return constant(evaluate(loop_for(*this, node), bits[0], bits[1], bits[2]), node.type);
}

Id Graph::fold_shift(const Node& node) {
  if (node.offset == Offset{} || uniform(node.args[0])) return node.args[0];
  Node inner = nodes_[node.args[0]];
  if (inner.op == Op::index) {
    inner.offset[inner.slot] += node.offset[inner.slot];
    return add(inner);
  }
  if (inner.op != Op::shift) return none;
  for (int axis = 0; axis < max_rank; ++axis) inner.offset[axis] += node.offset[axis];
  return add(inner);
}

std::vector<Id> Graph::reachable(const std::vector<Id>& roots, const std::function<bool(Id)>& is_leaf) const {
  std::vector<char> seen(nodes_.size());
  std::vector<Id> found;
  const auto visit = [&](Id id) {
    if (std::exchange(seen[id], 1) == 0) found.push_back(id);
  };
  std::for_each(roots.begin(), roots.end(), visit);
  for (std::size_t next = 0; next < found.size(); ++next) {
    if (is_leaf && is_leaf(found[next])) continue;
    for (const Id operand : nodes_[found[next]].operands()) visit(operand);
  }
  if (16 * found.size() < seen.size()) return std::ranges::sort(found), found;
  // Much of the graph, which is quicker to list than to sort.
  found.clear();
  for (Id id = 0; id < size(); ++id) {
    if (seen[id] != 0) found.push_back(id);
  }
  return found;
}

std::vector<Id> Graph::evaluation_order(const std::vector<Id>& roots, const std::function<bool(Id)>& is_leaf) const {
  const auto operands = [&](Id id) { return is_leaf && is_leaf(id) ? std::span<const Id>() : nodes_[id].operands(); };
  std::vector<int> chain(nodes_.size());  // -1 once it is placed
  for (const Id id : reachable(roots, is_leaf)) {
    for (const Id operand : operands(id)) chain[id] = std::max(chain[id], chain[operand] + 1);
  }
  std::vector<Id> order;
  for (std::vector<Id> pending(roots.rbegin(), roots.rend()); !pending.empty();) {
    const Id id = pending.back();
    const auto args = operands(id);
    const auto longest = std::max_element(args.begin(), args.end(), [&](Id a, Id b) { return chain[a] < chain[b]; });
    if (longest != args.end() && chain[*longest] >= 0) {
      pending.push_back(*longest);
      continue;
    }
    if (std::exchange(chain[id], -1) >= 0) order.push_back(id);
    pending.pop_back();
  }
  return order;
}

std::string Graph::to_string(const std::vector<Id>& roots) const {
  std::string text;
  for (const Id id : reachable(roots)) {
    const Node& node = nodes_[id];
    text += fmt::format("%{} = {} {}", id, name_of(node.type), info(node.op).name);
    if (node.op == Op::constant) {
      text += fmt::format(" {}", to_double(node.bits, node.type));
    } else if ((node.operands().empty() && node.op != Op::step) || node.op == Op::gather) {
      text += fmt::format(" {}", node.slot);
    }
    for (const Id operand : node.operands()) text += fmt::format(" %{}", operand);
    if (node.offset != Offset{}) text += fmt::format(" ({})", fmt::join(node.offset, ", "));
    text += '\n';
  }
  return text;
}

}  // namespace inspan::ir
