#include "solvers/thermal/coarsening.hpp"

#include <cmath>
#include <numeric>
#include <ranges>

namespace inspan::thermal {
namespace {

constexpr float worst_flaw = 64;

const float* cells_of(const AnyArray& array) { return static_cast<const float*>(array.read_bytes()); }
float* cells_to_write(AnyArray& array) { return static_cast<float*>(array.write_bytes()); }

/// For each axis and each plane, how badly the smoother would treat what merging it with the next one loses: Notay's
/// measure of a pair (2010), as a root mean square. It is 1 for a chain of cells, and the rank for even cubes.
std::array<std::vector<double>, 3> flaws_of(const Network& network) {
  const Layout& grid = network.layout;
  const std::vector<const float*> links(std::from_range, network.conductances | std::views::transform(cells_of));
  Array<float> diagonal(grid.shape());
  const std::span sums = diagonal.write();
  grid.each([&](const Cell& at, std::int64_t i) {
    for (int axis = 0; axis < grid.rank; ++axis)
      sums[i] += links[axis][i] + (at[axis] > 0 ? links[axis][i - grid.stride(axis)] : 0);
  });
  using Totals = std::array<std::vector<std::array<double, 2>>, 3>;
  std::vector<Totals> found(grid.bands());
  in_parallel(grid.bands(), [&](std::int64_t band) {
    for (int axis = 0; axis < grid.rank; ++axis) found[band][axis].resize(grid.count[axis]);
    grid.in_band(band, [&](const Cell& at, std::int64_t i) {
      for (int axis = 0; axis < grid.rank && sums[i] > 0; ++axis) {
        const float next = at[axis] + 1 < grid.count[axis] ? sums[i + grid.stride(axis)] : 0;
        if (next == 0) continue;
        const float flaw = std::min(sums[i] / (sums[i] + next) * next / links[axis][i], worst_flaw);
        auto& [squares, pairs] = found[band][axis][at[axis]];
        squares += flaw * flaw, ++pairs;
      }
    });
  });
  std::array<std::vector<double>, 3> flaws;
  for (int axis = 0; axis < grid.rank; ++axis) {
    for (std::int64_t plane = 0; plane + 1 < grid.count[axis]; ++plane) {
      double squares = 0, pairs = 0;
      for (const Totals& band : found) squares += band[axis][plane][0], pairs += band[axis][plane][1];
      flaws[axis].push_back(pairs > 0 ? std::sqrt(squares / pairs) : 0);
    }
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

/// A link between two merged cells runs from centre to centre, so it gains half of the resistance within each. With
/// `inner` at -1 for a single cell. It gains no more than an even material would, or an insulator beside a conductor
/// would cut that one off.
float lengthened(float link, float inner, float other_inner) {
  const auto gain = [&](float within) { return within < 0 ? 0 : within <= link ? 0.5F : 0.5F * link / within; };
  return link / (1 + gain(inner) + gain(other_inner));
}

Network merge_along(const Network& fine, int axis, const Pairing& starts) {
  Layout grid = fine.layout;
  grid.count[axis] = std::ssize(starts) - 1;
  Network coarse(grid, Type::float32, fine.capacity.has_value());
  std::vector<std::pair<const float*, float*>> summed;
  for (int other = 0; other < grid.rank; ++other) {
    if (other != axis)
      summed.emplace_back(cells_of(fine.conductances[other]), cells_to_write(coarse.conductances[other]));
  }
  if (fine.capacity && coarse.capacity) summed.emplace_back(cells_of(*fine.capacity), cells_to_write(*coarse.capacity));
  const float *links = cells_of(fine.conductances[axis]), *leaks = cells_of(fine.leak);
  float *coarse_links = cells_to_write(coarse.conductances[axis]), *coarse_leaks = cells_to_write(coarse.leak);
  const std::int64_t stride = fine.layout.stride(axis);
  grid.each([&](Cell at, std::int64_t i) {
    const std::int64_t plane = std::exchange(at[axis], starts[at[axis]]), first = fine.layout.index(at);
    const bool pair = starts[plane + 1] - starts[plane] == 2;
    const std::int64_t last = pair ? first + stride : first;
    for (const auto& [from, to] : summed) to[i] = pair ? from[first] + from[last] : from[first];
    const float inner = pair ? links[first] : -1;
    const bool next_is_pair = plane + 1 < grid.count[axis] && starts[plane + 2] - starts[plane + 1] == 2;
    coarse_links[i] = lengthened(links[last], inner, next_is_pair ? links[last + stride] : -1);
    // What one of the two leaks beyond the other does goes out through its end, if it is at one.
    const auto [less, more] = std::minmax(leaks[first], leaks[last]);
    const bool at_end = leaks[last] > leaks[first] ? links[last] == 0 : at[axis] == 0 || links[first - stride] == 0;
    coarse_leaks[i] =
        !pair ? more
              : 2 * less + (more - less) / (at_end && inner > 0 ? 1 + std::min((more - less) / inner / 2, 1.0F) : 1);
  });
  return coarse;
}

}  // namespace

std::array<Pairing, 3> choose_pairs(const Network& fine) {
  const std::array<std::vector<double>, 3> flaws = flaws_of(fine);
  for (double most = 1.5 * fine.layout.rank;; most *= 1.2) {
    std::array<Pairing, 3> pairs;
    std::int64_t cells = 1;
    for (int axis = 0; axis < 3; ++axis) cells *= std::ssize(pairs[axis] = pair_up(flaws[axis], most)) - 1;
    if (static_cast<double>(cells) <= 0.55 * static_cast<double>(fine.layout.size()) || most > worst_flaw) return pairs;
  }
}

Network coarsen(const Network& fine, const std::array<Pairing, 3>& pairs) {
  Network coarse = fine;
  for (int axis = fine.layout.rank; axis-- > 0;) {
    if (std::ssize(pairs[axis]) - 1 < fine.layout.count[axis]) coarse = merge_along(coarse, axis, pairs[axis]);
  }
  return coarse;
}

}  // namespace inspan::thermal
