#include "ir/simplify.hpp"

#include <fmt/format.h>

#include <map>

#include "base/geometry.hpp"
#include "inspan/error.hpp"

namespace inspan::ir {
namespace {

constexpr Id most_inlined_nodes = 200'000;

/// Rebuilds each phase in a new graph. `rebuild(roots, graph)` returns where each old node went.
template <class Rebuild>
Trace rewrite(const Trace& trace, Rebuild rebuild) {
  Trace result = trace;
  result.graph = {};
  for (Phase& phase : result.phases) {
    const std::vector<Id> moved = rebuild(roots(phase), result.graph);
    for (Update& update : phase.updates) update.value = moved[update.value];
    for (Reduce& reduce : phase.reductions) reduce.value = moved[reduce.value];
  }
  return result;
}

/// The same, a node at a time.
template <class Translate>
Trace translate(const Trace& trace, Translate translate_node) {
  return rewrite(trace, [&](const std::vector<Id>& outputs, Graph& graph) {
    std::vector<Id> moved(trace.graph.size(), none);
    for (const Id id : trace.graph.reachable(outputs)) moved[id] = translate_node(trace.graph[id], graph, moved);
    return moved;
  });
}

Trace drop_approximations(const Trace& trace) {
  return translate(trace, [](const Node& node, Graph& graph, const std::vector<Id>& moved) {
    return node.op == Op::approximate ? moved[node.args[1]] : graph.copy(node, moved);
  });
}

std::vector<Id> place_fmas(const Graph& from, const std::vector<Id>& outputs, Graph& graph) {
  const std::vector<Id> nodes = from.reachable(outputs);
  std::vector<int> uses(from.size());
  for (const Id id : outputs) ++uses[id];
  for (const Id id : nodes) {
    for (const Id operand : from[id].operands()) ++uses[operand];
  }
  const auto fusable = [&](Id id) { return from[id].op == Op::mul && uses[id] == 1 && !from.uniform(id); };

  std::vector<Id> moved(from.size(), none);
  for (const Id id : nodes) {
    const Node& node = from[id];
    const auto [a, b, c] = node.args;
    if (!is_float(node.type) || (node.op != Op::add && node.op != Op::sub) || (!fusable(a) && !fusable(b))) {
      moved[id] = graph.copy(node, moved);
      continue;
    }
    const bool second = fusable(b);
    Id x = moved[from[second ? b : a].args[0]];
    Id y = moved[from[second ? b : a].args[1]];
    Id addend = moved[second ? a : b];
    if (node.op == Op::sub) {
      Id& negated = !second ? addend : graph.uniform(x) ? x : y;
      negated = graph.add(Op::neg, node.type, negated);
    }
    moved[id] = graph.add(Op::fma, node.type, x, y, addend);
  }
  return moved;
}

Offset operator+(Offset a, const Offset& b) {
  for (int axis = 0; axis < max_rank; ++axis) a[axis] += b[axis];
  return a;
}

std::vector<Id> inline_phase(const Graph& from, const std::vector<Id>& outputs, Graph& graph) {
  const std::vector<Id> nodes = from.reachable(outputs);
  std::vector<std::map<Offset, Id>> copies(from.size());
  const auto seen_from = [&](Id user, const Offset& at) {
    return from[user].op == Op::shift ? at + from[user].offset : at;
  };
  for (const Id id : outputs) copies[id][{}] = none;
  std::size_t total = 0;
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    total += copies[*id].size();
    if (total > most_inlined_nodes) {
      throw InputError(fmt::format("the kernel's shifts of shifts come to over {} operations; store a stage in a field",
                                   most_inlined_nodes));
    }
    for (const auto& [at, unused] : copies[*id]) {
      for (const Id operand : from[*id].operands()) copies[operand][seen_from(*id, at)] = none;
    }
  }

  std::vector<Id> moved(from.size(), none);
  for (const Id id : nodes) {
    const Node& node = from[id];
    for (auto& [at, copy] : copies[id]) {
      for (const Id operand : node.operands()) moved[operand] = copies[operand].at(seen_from(id, at));
      copy = node.op == Op::shift ? moved[node.args[0]] : graph.copy(node, moved);
      if (node.operands().empty())
        copy = graph.add({.op = Op::shift, .type = node.type, .args = {copy, none, none}, .offset = at});
    }
  }
  for (const Id id : outputs) moved[id] = copies[id].at({});
  return moved;
}

}  // namespace

std::vector<Id> roots(const Phase& phase) {
  std::vector<Id> ids;
  for (const Update& update : phase.updates) ids.push_back(update.value);
  for (const Reduce& reduce : phase.reductions) ids.push_back(reduce.value);
  return ids;
}

Trace simplify(const Trace& trace, bool fast_math) {
  const Trace resolved = fast_math ? trace : drop_approximations(trace);
  return rewrite(resolved,
                 [&](const auto& outputs, Graph& graph) { return place_fmas(resolved.graph, outputs, graph); });
}

Graph simplify(const Graph& graph, const std::vector<Id*>& roots) {
  Trace trace{.graph = graph, .phases = {{}}};
  for (const Id* root : roots) trace.phases[0].updates.push_back({.value = *root});
  trace = simplify(trace, false);
  for (int i = 0; i < count(roots); ++i) *roots[i] = trace.phases[0].updates[i].value;
  return trace.graph;
}

Trace on_internal_axes(const Trace& trace, int rank) {
  Trace result = translate(trace, [&](Node node, Graph& graph, const std::vector<Id>& moved) {
    const Offset offset = std::exchange(node.offset, {});
    for (int axis = 0; axis < rank; ++axis) node.offset[internal_axis(rank, axis)] = offset[axis];
    if (node.op == Op::index || node.op == Op::extent) node.slot = internal_axis(rank, node.slot);
    return graph.copy(node, moved);
  });
  for (FieldInfo& field : result.fields) {
    const Boundary given = std::exchange(field.boundary, Boundary::clamp);
    for (int axis = 0; axis < rank; ++axis) {
      field.boundary = field.boundary.with(internal_axis(rank, axis), given.rule(axis, 0), given.rule(axis, 1));
    }
  }
  result.rank = rank;
  return result;
}

Trace inline_shifts(const Trace& trace) {
  return rewrite(trace, [&](const auto& outputs, Graph& graph) { return inline_phase(trace.graph, outputs, graph); });
}

}  // namespace inspan::ir
