#include "solvers/thermal/coarsening.hpp"

#include <cmath>
#include <ranges>

namespace inspan::thermal {
namespace {

using List = std::vector<std::int32_t>;

/// `count` positions, evenly spread over `among`.
List spread_over(std::int64_t among, std::int64_t count) {
  List places(count);
  for (const auto [i, place] : std::views::enumerate(places))
    place = static_cast<std::int32_t>((2 * i + 1) * among / (2 * count));
  return places;
}

/// `own` on one axis, and on each other what `across` gives for its number of cells.
Indices along(const Layout& grid, int axis, const List& own, const auto& across) {
  Indices::Axes lists;
  for (int a = grid.rank; a-- > 0;) lists.push_back(a == axis ? own : across(grid.count[a]));
  return Indices(std::move(lists));
}

/// For each axis and each plane, how badly the smoother would treat what merging it with the next one loses: the root
/// mean square of the flaws, over a sample of the plane.
std::array<std::vector<double>, 3> flaws_of(Runner& run, const Network& network) {
  const Layout& grid = network.layout;
  const AnyArray sums = network.zeros();
  std::vector<Argument> arguments{sums};
  arguments.append_range(network.conductances);
  run(kernels::links(grid.rank), arguments);
  const auto some = [most = grid.rank == 3 ? 64 : 4096](std::int64_t cells) {
    return spread_over(cells, std::min<std::int64_t>(cells, most));
  };
  std::array<std::vector<double>, 3> flaws;
  for (int axis = 0; axis < grid.rank; ++axis) {
    Layout sample = grid;
    for (int a = 0; a < grid.rank; ++a)
      sample.count[a] = a == axis ? grid.count[a] - 1 : std::ssize(some(grid.count[a]));
    if (sample.size() == 0) continue;
    List planes = spread_over(sample.count[axis], sample.count[axis]);
    const Indices here = along(grid, axis, planes, some);
    for (std::int32_t& plane : planes) ++plane;
    const Array<float> found(sample.shape());
    run(kernels::flaw(),
        {found, {sums, here}, {sums, along(grid, axis, planes, some)}, {network.conductances[axis], here}});
    std::vector<double> pairs(planes.size());
    flaws[axis].resize(planes.size());
    for (std::int64_t band = 0; band < sample.bands(); ++band) {
      sample.in_band(band, [&, cells = found.read()](const Cell& at, std::int64_t i) {
        flaws[axis][at[axis]] += cells[i] * cells[i], pairs[at[axis]] += cells[i] > 0 ? 1 : 0;
      });
    }
    for (const auto [flaw, count] : std::views::zip(flaws[axis], pairs)) flaw = count > 0 ? std::sqrt(flaw / count) : 0;
  }
  return flaws;
}

Pairing pair_up(const std::vector<double>& flaws, double most) {
  Pairing starts{0};
  const auto planes = static_cast<std::int32_t>(flaws.size()) + 1;
  for (std::int32_t i = 0; i < planes;) {
    const bool merges = i + 1 < planes && flaws[i] <= most && (i + 2 == planes || flaws[i] <= 2 * flaws[i + 1] + 1);
    starts.push_back(i += merges ? 2 : 1);
  }
  return starts;
}

Network merge_along(Runner& run, const Network& fine, int axis, const Pairing& starts) {
  Layout grid = fine.layout;
  grid.count[axis] = std::ssize(starts) - 1;
  Network coarse(grid, Type::float32, fine.capacity.has_value());
  const auto is_pair = [&](std::int64_t i) { return i < grid.count[axis] && starts[i + 1] - starts[i] == 2; };
  const auto list = [&](const auto& of) {
    return List(std::from_range, std::views::iota(0, static_cast<int>(grid.count[axis])) | std::views::transform(of));
  };
  const auto at = [&](const auto& of) {
    return along(grid, axis, list(of), [](std::int64_t cells) { return spread_over(cells, cells); });
  };
  const Indices first = at([&](int i) { return starts[i]; }), last = at([&](int i) { return starts[i + 1] - 1; }),
                second = at([&](int i) { return is_pair(i) ? starts[i] + 1 : -1; });
  const auto add = [&](const AnyArray& to, const AnyArray& from) {
    run(kernels::restrict(2), {to, {from, first}, {from, second}});
  };
  for (int other = 0; other < grid.rank; ++other) {
    if (other != axis) add(coarse.conductances[other], fine.conductances[other]);
  }
  if (fine.capacity && coarse.capacity) add(*coarse.capacity, *fine.capacity);

  Array<float> one(Shape(grid.rank, 1));
  one.write()[0] = 1;
  const auto where_pair = [&](int ahead) {
    return Argument(one, along(grid, axis, list([&](int i) { return is_pair(i + ahead) ? 0 : -1; }),
                               [](std::int64_t cells) { return List(cells); }));
  };
  const AnyArray& links = fine.conductances[axis];
  run(kernels::merge(), {coarse.conductances[axis],
                         coarse.leak,
                         {links, at([&](int i) { return starts[i] - 1; })},
                         {links, first},
                         {links, last},
                         {links, at([&](int i) { return is_pair(i + 1) ? starts[i + 1] : -1; })},
                         {fine.leak, first},
                         {fine.leak, last},
                         where_pair(0),
                         where_pair(1)});
  return coarse;
}

}  // namespace

std::array<Pairing, 3> choose_pairs(Runner& run, const Network& fine) {
  const std::array<std::vector<double>, 3> flaws = flaws_of(run, fine);
  for (double most = 1.5 * fine.layout.rank;; most *= 1.2) {
    std::array<Pairing, 3> pairs;
    std::int64_t cells = 1;
    for (int axis = 0; axis < 3; ++axis) cells *= std::ssize(pairs[axis] = pair_up(flaws[axis], most)) - 1;
    if (static_cast<double>(cells) <= 0.55 * static_cast<double>(fine.layout.size()) || most > kernels::worst_flaw)
      return pairs;
  }
}

Network coarsen(Runner& run, const Network& fine, const std::array<Pairing, 3>& pairs) {
  Network coarse = fine;
  for (int axis = fine.layout.rank; axis-- > 0;) {
    if (std::ssize(pairs[axis]) - 1 < fine.layout.count[axis]) coarse = merge_along(run, coarse, axis, pairs[axis]);
  }
  return coarse;
}

}  // namespace inspan::thermal
