#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace inspan::lower {

/// A matrix of uniforms times a vector of values, as a bank of filters has it. Each result is a chain of fmas over the
/// inputs in order, so a CPU can run it as a loop, with the same bits, and need not spell out each link.
struct Product {
  std::vector<ir::Id> inputs;
  std::vector<ir::Id> results;
  /// The uniform that each chain starts from, or none if its first link is a plain product.
  ir::Id start = ir::none;
  /// The weight of input j in result k is uniform number `first + k * per_result + j * per_input`.
  int first = 0;
  int per_result = 0;
  int per_input = 0;
};

/// Only a kernel with this many params can have a product that pays.
inline constexpr int least_weights = 64;

/// The large products that some roots need.
class Products {
 public:
  Products(const ir::Graph& graph, const std::vector<ir::Id>& roots);

  const std::vector<Product>& all() const { return all_; }
  /// The one of which a node is a result, or null.
  const Product* of(ir::Id id) const { return owner_.empty() || owner_[id] < 0 ? nullptr : &all_[owner_[id]]; }

  /// As Graph::reachable, without the links and the weights. A product's first result follows all that it needs.
  std::vector<ir::Id> reachable(const std::vector<ir::Id>& roots) const;
  std::vector<ir::Id> operands(ir::Id id) const;

 private:
  const ir::Graph& graph_;
  std::vector<Product> all_;
  std::vector<int> owner_;
};

}  // namespace inspan::lower
