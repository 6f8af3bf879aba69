#include "solvers/thermal/multigrid.hpp"

namespace inspan::thermal {

Multigrid::Multigrid(Runner& run, const Network& network, const Multigrid* like, std::shared_ptr<const Grains> grains)
    : grains_(std::move(grains)) {
  const auto largest = [&](const AnyArray& array) { return run(kernels::largest(array.type()), {array})[0]; };
  const auto narrow = [&](const AnyArray& to, const AnyArray& from, double unit) {
    run(kernels::narrow(from.type()), {to, from, 1 / unit});
  };
  const Layout& grid = network.layout;
  for (const AnyArray& array : network.conductances) unit_ = std::max(unit_, largest(array));
  if (unit_ == 0) unit_ = std::max(largest(network.leak), 1e-30);
  Network top(grid, Type::float32, network.capacity.has_value());
  for (int axis = 0; axis < grid.rank; ++axis) narrow(top.conductances[axis], network.conductances[axis], unit_);
  narrow(top.leak, network.leak, unit_);
  if (network.capacity && top.capacity)
    narrow(*top.capacity, *network.capacity, capacity_unit_ = largest(*network.capacity));
  if (grains_) grains_->soften(top);
  levels_.push_back({top});
  while (!Elimination::suits(levels_.back().network.layout)) {
    Level& fine = levels_.back();
    fine.pairs = like != nullptr ? like->levels_[levels_.size() - 1].pairs : choose_pairs(run, fine.network);
    link(fine);
    levels_.push_back({coarsen(run, fine.network, fine.pairs)});
  }
}

void Multigrid::link(Level& level) {
  const Layout& grid = level.network.layout;
  std::vector<Indices::Axes> children(1);
  Indices::Axes parents;
  for (int axis = grid.rank; axis-- > 0;) {
    const Pairing& starts = level.pairs[axis];
    std::vector<std::int32_t> firsts(starts.begin(), starts.end() - 1), seconds;
    parents.emplace_back();
    for (std::int32_t coarse = 0; coarse < std::ssize(firsts); ++coarse) {
      seconds.push_back(starts[coarse] + 1 < starts[coarse + 1] ? starts[coarse] + 1 : -1);
      parents.back().resize(starts[coarse + 1], coarse);
    }
    const std::vector<Indices::Axes> before = children;
    for (Indices::Axes& child : children) child.push_back(firsts);
    if (std::ssize(firsts) == grid.count[axis]) continue;
    for (const Indices::Axes& child : before) children.emplace_back(child).push_back(seconds);
  }
  level.children = std::vector<Indices>(children.begin(), children.end());
  level.parents = Indices(parents);
}

std::vector<double> Multigrid::cycle(Runner& run, double shift) {
  if (grains_) grains_->even_out(input());
  std::vector<double> found = cycle(run, 0, shift);
  if (grains_) grains_->even_out(output());
  return found;
}

std::vector<double> Multigrid::cycle(Runner& run, std::size_t depth, double shift) {
  const Level& level = levels_[depth];
  const double own_shift = shift * capacity_unit_ / unit_;
  if (depth + 1 == levels_.size()) {
    if (!coarsest_ || shift != coarsest_shift_) coarsest_.emplace(level.network, own_shift), coarsest_shift_ = shift;
    return coarsest_->solve(level.r, level.out);
  }
  const Level& next = levels_[depth + 1];
  run(kernels::descend(level.network), {level.z, level.out, level.r}, level.network, own_shift);
  std::vector<Argument> parts{next.r};
  for (const Indices& child : level.children) parts.emplace_back(level.out, child);
  run(kernels::restrict(static_cast<int>(level.children.size())), parts);
  cycle(run, depth + 1, shift);
  run(kernels::prolong(), {level.z, {next.out, level.parents}});
  return run(kernels::ascend(level.network), {level.out, level.z, level.r}, level.network, own_shift);
}

}  // namespace inspan::thermal
