// Voltage sources and shorts tie nodes into groups that have one unknown each, which leaves a network of resistors.
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <ranges>

#include "inspan/circuit.hpp"
#include "inspan/error.hpp"
#include "solvers/circuit/network.hpp"

namespace inspan {
namespace {

using Part = Circuit::Element;

/// A forest in which each node knows its voltage above its parent. The ground stays a root.
class Groups {
 public:
  explicit Groups(std::size_t nodes)
      : parents_(std::from_range, std::views::iota(0, static_cast<std::int32_t>(nodes))), above_(nodes) {}

  /// Its root, and its voltage above that.
  std::pair<std::int32_t, double> find(std::int32_t node) {
    double volts = 0;
    for (; parents_[node] != node; node = parents_[node]) {
      above_[node] += above_[parents_[node]], parents_[node] = parents_[parents_[node]];
      volts += above_[node];
    }
    return {node, volts};
  }

  /// Holds `from` above `to`, and returns what is between them if they were in one group already.
  std::optional<double> tie(std::int32_t from, std::int32_t to, double volts) {
    const auto [a, above_a] = find(from);
    const auto [b, above_b] = find(to);
    if (a == b) return above_a - above_b;
    parents_[std::max(a, b)] = std::min(a, b);
    above_[std::max(a, b)] = (a > b ? 1 : -1) * (volts + above_b - above_a);
    return {};
  }

 private:
  std::vector<std::int32_t> parents_;
  std::vector<double> above_;
};

bool is_tie(const Part& part) {
  return part.kind == Part::Kind::voltage || (part.kind == Part::Kind::resistor && part.value < 1e-100);
}

Groups tie_nodes(const Circuit& circuit) {
  Groups groups(circuit.nodes.size()), connected(circuit.nodes.size());
  double largest = 0;
  for (const Part& part : circuit.elements) {
    if (std::min(part.from, part.to) < 0 || std::max(part.from, part.to) >= std::ssize(circuit.nodes))
      throw InputError(fmt::format("dc: {} joins nodes {} and {}, but there are {}", part.name, part.from, part.to,
                                   circuit.nodes.size()));
    if (!(std::abs(part.value) < 1e100) || (part.kind == Part::Kind::resistor && part.value < 0))
      throw InputError(fmt::format("dc: {} cannot have the value {}", part.name, part.value));
    if (part.kind != Part::Kind::current) connected.tie(part.from, part.to, 0);
    if (!is_tie(part)) continue;
    largest = std::max(largest, std::abs(part.value));
    if (const auto held = groups.tie(part.from, part.to, part.value);
        held && std::abs(*held - part.value) > 1e-12 * largest) {
      const int sign = part.from == 0 ? -1 : 1;
      throw InputError(
          fmt::format("dc: the sources conflict at node {}: {} holds it {:g} V above node {}, and others {:g} V",
                      circuit.nodes[sign > 0 ? part.from : part.to], part.name, sign * part.value + 0.0,
                      circuit.nodes[sign > 0 ? part.to : part.from], sign * *held + 0.0));
    }
  }
  for (const auto [node, name] : std::views::enumerate(circuit.nodes)) {
    if (connected.find(static_cast<std::int32_t>(node)).first != 0)
      throw InputError(fmt::format(
          "dc: node {} floats, as no path of resistors and voltage sources leads from it to the ground, node 0", name));
  }
  return groups;
}

}  // namespace

OperatingPoint dc(Team& team, const Circuit& circuit) {
  const auto start = std::chrono::steady_clock::now();
  Groups groups = tie_nodes(circuit);
  // The ground's group has no unknown.
  std::vector<std::int32_t> unknowns(circuit.nodes.size(), -1);
  OperatingPoint point{std::vector<double>(circuit.nodes.size())};
  std::int32_t count = 0;
  for (std::int32_t node = 1; node < std::ssize(unknowns); ++node) {
    const auto [root, above] = groups.find(node);
    unknowns[node] = root == node ? count++ : unknowns[root], point.volts[node] = above;
  }
  circuit::Network network{.leaks = std::vector<double>(count), .currents = std::vector<double>(count)};
  for (const Part& part : circuit.elements) {
    const std::int32_t a = unknowns[part.from], b = unknowns[part.to];
    if (a == b) continue;
    const bool resists = part.kind == Part::Kind::resistor;
    const double current = resists ? (point.volts[part.from] - point.volts[part.to]) / part.value : part.value;
    if (a >= 0) network.currents[a] -= current;
    if (b >= 0) network.currents[b] += current;
    if (resists)
      std::min(a, b) < 0 ? void(network.leaks[std::max(a, b)] += 1 / part.value)
                         : network.links.push_back({a, b, 1 / part.value});
  }
  const std::vector<double> found = circuit::voltages_of(team, std::move(network), point.report);
  for (const auto [volts, unknown] : std::views::zip(point.volts, unknowns)) volts += unknown >= 0 ? found[unknown] : 0;
  point.report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return point;
}

}  // namespace inspan
