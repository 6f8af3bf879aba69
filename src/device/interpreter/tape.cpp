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
  const std::vector<Id> nodes = graph.reachable(roots);
  const std::vector<lower::Sides> margins = lower::spread(graph, roots, std::vector<lower::Sides>(roots.size()));

  const auto unshifted = [&](Id id) { return graph[id].op == Op::shift ? graph[id].args[0] : id; };
  std::vector<Id> last_use(graph.size());
  for (const Id id : nodes) {
    for (const Id operand : graph[id].operands()) last_use[unshifted(operand)] = id;
  }
  for (const Id id : roots) last_use[unshifted(id)] = graph.size();

  std::vector<Operand> places(graph.size());
  std::vector<int> spare;
  for (const Id id : nodes) {
    const ir::Node& node = graph[id];
    if (node.op == Op::shift) {
      places[id] = places[node.args[0]];
      places[id].offset = node.offset;
      continue;
    }
    if (!graph.uniform(id) && spare.empty()) spare.push_back(buffers++);
    places[id] = {graph.uniform(id) ? uniforms++ : spare.back(), graph.uniform(id), size_of(node.type)};
    if (!graph.uniform(id)) spare.pop_back();
    Instruction instruction{.node = node, .result = places[id], .margin = margins[id]};
    if (ir::is_arithmetic(node.op)) instruction.loop = ir::loop_for(graph, node);
    for (int i = 0; i < ir::info(node.op).arity; ++i) {
      const Id operand = node.args[i];
      instruction.operands[i] = places[operand];
      if (last_use[unshifted(operand)] != id || graph.uniform(operand)) continue;
      spare.push_back(places[operand].buffer);
      last_use[unshifted(operand)] = ir::none;
    }
    lower::include(margin, margins[id]);
    instructions.push_back(instruction);
  }
  for (const lower::Channel& channel : pass.channels)
    exits.push_back(channel.leaves() ? places[stages[channel.exit]] : Operand{});
}

}  // namespace inspan::device
