#include "lower/workload.hpp"

#include <map>
#include <set>

namespace inspan::lower {
namespace {

using ir::Id;
using ir::Op;

/// The graph as the device runs it: each approximation is its exact form, or else one slow operation.
std::vector<Id> resolve(const Body& body, bool approximate, ir::Graph& graph) {
  std::vector<Id> moved(body.graph.size());
  for (Id id = 0; id < body.graph.size(); ++id) {
    ir::Node node = body.graph[id];
    if (node.op == Op::approximate) node.args[1] = approximate ? node.args[0] : node.args[1];
    moved[id] = node.op == Op::approximate && !approximate ? moved[node.args[1]] : graph.copy(node, moved);
  }
  std::vector<Id> roots;
  roots.reserve(body.values.size());
  for (const Id value : body.values) roots.push_back(moved[value]);
  return roots;
}

void count_arithmetic(const ir::Graph& graph, const std::vector<Id>& nodes, Workload& load) {
  constexpr double special_function = 2;
  std::vector<double> depth(graph.size());
  std::vector<int> links(graph.size());
  std::vector<Id> last_use(graph.size(), ir::none);
  for (const Id id : nodes) {
    for (const Id operand : graph[id].operands()) last_use[operand] = id;
  }
  int live = 0;
  for (const Id id : nodes) {
    const ir::Node& node = graph[id];
    if (graph.uniform(id)) continue;
    const double cost = node.op == Op::approximate ? special_function : ir::info(node.op).cost;
    load.operations += cost;
    load.products += node.op == Op::mul || node.op == Op::fma ? 1 : 0;
    if (size_of(node.type) == 8) load.float64_operations += cost;
    live += size_of(node.type);
    for (const Id operand : node.operands()) {
      depth[id] = std::max(depth[id], depth[operand] + cost);
      links[id] = std::max(links[id], links[operand] + (cost > 0 ? 1 : 0));
      if (!graph.uniform(operand) &&
          std::exchange(last_use[operand], last_use[operand] == id ? ir::none : last_use[operand]) == id) {
        live -= size_of(graph[operand].type);
      }
    }
    load.depth = std::max(load.depth, depth[id]);
    load.links = std::max(load.links, links[id]);
    load.live_bytes = std::max(load.live_bytes, live);
  }
}

void count_taps(const ir::Graph& graph, const std::vector<Id>& nodes, Workload& load) {
  std::map<std::array<int, 3>, std::array<int, 2>> rows;
  for (const Id id : nodes) {
    const ir::Node& node = graph[id];
    if (node.op != Op::tap) continue;
    auto& [left, right] = rows[{node.slot, node.offset[Z], node.offset[Y]}];
    left = std::max(left, -node.offset[X]);
    right = std::max(right, node.offset[X]);
    load.shifts += node.offset[X] != 0 ? 1 : 0;
  }
  for (const auto& [row, sides] : rows) {
    load.rows_read += row[1] != 0 || row[2] != 0 ? 1 : 0;
    load.rows_beside += row[2] != 0 ? 1 : 0;
    load.shifted_cells += sides[0] + sides[1];
  }
}

}  // namespace

Workload::Workload(const Pass& pass, const Pipeline& pipeline, Axes edges, bool approximate) {
  ir::Graph graph;
  const std::vector<Id> nodes = graph.evaluation_order(resolve(make_body(pass, pipeline, edges), approximate, graph));
  count_arithmetic(graph, nodes, *this);
  count_taps(graph, nodes, *this);
  for (int stage = 0; stage < count(pass.stages); ++stage) {
    const DelayLine& line = pipeline.lines[stage];
    lines += line.length > 0 ? 1 : 0;
    line_bytes += line.length * size_of(pass.stages[stage].type);
  }
  std::set<int> fields_read;
  for (const Channel& channel : pass.channels) {
    const int size = size_of(channel.type);
    carried_bytes += size;
    if (channel.entry >= 0 && fields_read.insert(channel.input.field).second) {
      read_bytes += channel.input.scale == Scale::fine ? size << pass.rank : size;
      if (!channel.displaced) undisplaced_bytes += size;
    }
    if (channel.stored) written_bytes += size;
    if (channel.copy_of >= 0) copied_bytes += size;
  }
}

}  // namespace inspan::lower
