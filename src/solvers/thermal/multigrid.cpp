#include "solvers/thermal/multigrid.hpp"
namespace inspan::thermal {
namespace {

double largest(const Layout& grid, const AnyArray& array) {
  const Reading cells(array);
  std::vector<double> found(grid.bands());
  in_parallel(grid.bands(), [&](std::int64_t band) {
    double most = 0;
    grid.in_band(band, [&](const Cell&, std::int64_t i) { most = std::max(most, cells[i]); });
    found[band] = most;
  });
  return std::ranges::max(found);
}

void narrow(const Layout& grid, const AnyArray& from, double unit, AnyArray& to) {
  const Reading wide(from);
  auto* cells = static_cast<float*>(to.write_bytes());
  grid.each([&, scale = 1 / unit](const Cell&, std::int64_t i) { cells[i] = static_cast<float>(wide[i] * scale); });
}

}  // namespace

Multigrid::Multigrid(const Network& network, const Multigrid* like, std::shared_ptr<const Grains> grains)
    : grains_(std::move(grains)) {
  const Layout& grid = network.layout;
  for (const AnyArray& array : network.conductances) unit_ = std::max(unit_, largest(grid, array));
  if (unit_ == 0) unit_ = std::max(largest(grid, network.leak), 1e-30);
  Network top(grid, Type::float32, network.capacity.has_value());
  for (int axis = 0; axis < grid.rank; ++axis) narrow(grid, network.conductances[axis], unit_, top.conductances[axis]);
  narrow(grid, network.leak, unit_, top.leak);
  if (network.capacity && top.capacity)
    narrow(grid, *network.capacity, capacity_unit_ = largest(grid, *network.capacity), *top.capacity);
  if (grains_) grains_->soften(top);
  levels_.push_back({top});
  while (!Elimination::suits(levels_.back().network.layout)) {
    Level& fine = levels_.back();
    fine.pairs = like != nullptr ? like->levels_[levels_.size() - 1].pairs : choose_pairs(fine.network);
    link(fine);
    levels_.push_back({coarsen(fine.network, fine.pairs)});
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
