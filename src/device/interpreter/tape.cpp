#include "device/interpreter/tape.hpp"

#include "lower/footprint.hpp"

namespace inspan::device {
namespace {

using ir::Id;
using ir::Op;

/// Joins the stages into one graph, with shifts in place of taps. Returns each stage's node.
std::vector<Id> join_stages(const lower::Pass& pass, lower::Axes edges, ir::Graph& graph) {
  std::vector<Id> moved(pass.graph.size());
  for (Id id = 0; id < pass.graph.size(); ++id) {
    const ir::Node& node = pass.graph[id];
    if (node.op == Op::tap) {
      moved[id] = graph.add({.op = Op::shift,
                             .type = node.type,
                             .args = {moved[pass.stages[node.slot].value], ir::none, ir::none},
                             .offset = node.offset});
    } else if (node.op == Op::edge && (edges >> node.slot / 2 & 1) == 0) {
      moved[id] = graph.constant(0, Type::boolean);
    } else {
      moved[id] = node.op == Op::approximate ? moved[node.args[1]] : graph.copy(node, moved);
    }
  }
  std::vector<Id> values;
  values.reserve(pass.stages.size());
  for (const lower::Stage& stage : pass.stages) values.push_back(moved[stage.value]);
  return values;
}

}  // namespace

Tape::Tape(const lower::Pass& pass, lower::Axes edges) {
  ir::Graph graph;
  const std::vector<Id> stages = join_stages(pass, edges, graph);
  std::vector<Id> roots;
  for (const lower::Channel& channel : pass.channels) {
    if (channel.leaves()) roots.push_back(stages[channel.exit]);
  }
  const lower::Products found(graph, roots);
  std::vector<Id> nodes = found.reachable(roots);
  // A product is computed at the first of its results.
  std::erase_if(nodes, [&](Id id) { return found.of(id) != nullptr && id != std::ranges::min(found.of(id)->results); });
  const std::vector<lower::Sides> margins = lower::spread(graph, roots, std::vector<lower::Sides>(roots.size()));

  const auto unshifted = [&](Id id) { return graph[id].op == Op::shift ? graph[id].args[0] : id; };
  std::vector<Id> last_use(graph.size());
  for (const Id id : nodes) {
    for (const Id operand : found.operands(id)) last_use[unshifted(operand)] = id;
  }
  for (const Id id : roots) last_use[unshifted(id)] = graph.size();

  std::vector<Operand> places(graph.size());
  std::vector<int> spare;
  const auto place = [&](Id id) {
    if (!graph.uniform(id) && spare.empty()) spare.push_back(buffers++);
    places[id] = {graph.uniform(id) ? uniforms++ : spare.back(), graph.uniform(id), size_of(graph[id].type)};
    if (!graph.uniform(id)) spare.pop_back();
    return places[id];
  };
  for (const Id id : nodes) {
    const ir::Node& node = graph[id];
    if (node.op == Op::shift) {
      places[id] = places[node.args[0]];
      places[id].offset = node.offset;
      continue;
    }
    Instruction instruction{.node = node, .margin = margins[id]};
    if (const lower::Product* product = found.of(id)) {
      instruction.product = count(products);
      Multiplication& all = products.emplace_back(*product);
      for (const Id input : product->inputs) all.inputs.push_back(places[input]);
      for (const Id result : product->results)
        all.results.push_back(place(result)), lower::include(instruction.margin, margins[result]);
      if (product->start != ir::none) instruction.operands[0] = places[product->start];
    } else {
      instruction.result = place(id);
      if (ir::is_arithmetic(node.op)) instruction.loop = ir::loop_for(graph, node);
      for (int i = 0; i < ir::info(node.op).arity; ++i) instruction.operands[i] = places[node.args[i]];
    }
    for (const Id operand : found.operands(id)) {
      if (last_use[unshifted(operand)] != id || graph.uniform(operand)) continue;
      spare.push_back(places[operand].buffer);
      last_use[unshifted(operand)] = ir::none;
    }
    lower::include(margin, instruction.margin);
    instructions.push_back(instruction);
  }
  for (const lower::Channel& channel : pass.channels)
    exits.push_back(channel.leaves() ? places[stages[channel.exit]] : Operand{});
}

}  // namespace inspan::device
