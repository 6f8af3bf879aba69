#include "lower/products.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "base/geometry.hpp"

namespace inspan::lower {
namespace {

using ir::Id;
using ir::none;
using ir::Op;

struct Link {
  int weight;
  Id input;
  Id earlier;
};

std::optional<Link> as_link(const ir::Graph& graph, Id id) {
  const ir::Node& node = graph[id];
  if ((node.op != Op::fma && node.op != Op::mul) || !is_float(node.type)) return {};
  auto [weight, input, earlier] = node.args;
  if (graph[weight].op != Op::uniform) std::swap(weight, input);
  if (graph[weight].op != Op::uniform || graph.uniform(input)) return {};
  return Link{graph[weight].slot, input, earlier};
}

struct Chain {
  std::vector<int> weights;
  Id result;
};

/// Whether the chains' weights are evenly spaced. They are in the order of their first weights.
bool find_spacing(const std::vector<Chain>& chains, Product& product) {
  product.first = chains[0].weights[0];
  product.per_result = chains[1].weights[0] - product.first;
  product.per_input = chains[0].weights[1] - product.first;
  for (const auto [k, chain] : std::views::enumerate(chains)) {
    for (const auto [j, weight] : std::views::enumerate(chain.weights)) {
      if (weight != product.first + k * product.per_result + j * product.per_input) return false;
    }
  }
  return true;
}

}  // namespace

Products::Products(const ir::Graph& graph, const std::vector<Id>& roots) : graph_(graph) {
  if (graph.size() < 2 * least_weights) return;
  const std::vector<Id> nodes = graph.reachable(roots);
  std::vector<int> uses(graph.size());
  for (const Id id : roots) ++uses[id];
  for (const Id id : nodes) {
    for (const Id operand : graph[id].operands()) ++uses[operand];
  }
  std::map<std::pair<Id, std::vector<Id>>, std::vector<Chain>> alike;
  std::vector<bool> taken(graph.size());
  for (const Id id : nodes | std::views::reverse) {
    Chain chain{.result = id};
    std::vector<Id> inputs;
    Id next = id;
    for (std::optional<Link> link;
         next != none && !taken[next] && (next == id || uses[next] == 1) && (link = as_link(graph, next));) {
      taken[next] = true;
      chain.weights.push_back(link->weight);
      inputs.push_back(link->input);
      next = link->earlier;
    }
    if (inputs.size() < 4 || (next != none && !graph.uniform(next))) continue;
    std::ranges::reverse(chain.weights);
    std::ranges::reverse(inputs);
    alike[{next, std::move(inputs)}].push_back(std::move(chain));
  }
  for (auto& [key, chains] : alike) {
    Product product{.inputs = key.second, .start = key.first};
    std::ranges::sort(chains, {}, &Chain::weights);
    if (chains.size() < 4 || chains.size() * product.inputs.size() < least_weights || !find_spacing(chains, product))
      continue;
    owner_.resize(graph.size(), -1);
    for (const Chain& chain : chains) owner_[product.results.emplace_back(chain.result)] = count(all_);
    all_.push_back(std::move(product));
  }
}

std::vector<Id> Products::operands(Id id) const {
  const Product* product = of(id);
  if (product == nullptr) return {std::from_range, graph_[id].operands()};
  std::vector<Id> all = product->inputs;
  if (product->start != none) all.push_back(product->start);
  return all;
}

std::vector<Id> Products::reachable(const std::vector<Id>& roots) const {
  std::vector<Id> wider = roots;
  for (const Product& product : all_) wider.append_range(operands(product.results[0]));
  return graph_.reachable(wider, [this](Id id) { return of(id) != nullptr; });
}

}  // namespace inspan::lower
