#include "solvers/thermal/grains.hpp"

#include <cmath>

namespace inspan::thermal {

Grains::Grains(const Mesh& mesh, const Network& network) : mesh_(mesh) {
  find_rows();
  weigh(network);
  std::vector<std::int64_t> places;
  std::vector<Grain> kept;
  for (Grain& grain : grains_) {
    // Its slowest mode is to be about as stiff as its hold on what is around it.
    const auto length = static_cast<double>(
        1 + std::max({grain.hi[0] - grain.lo[0], grain.hi[1] - grain.lo[1], grain.hi[2] - grain.lo[2]}));
    const double inner = grain.inward > 0 ? length * length / grain.inward : 0,
                 anchor = grain.is_held() ? 1 / grain.leak : 0;
    if (inner + anchor > 0)
      grain.softness = std::sqrt(2 * (grain.outward + (grain.is_held() ? 0 : grain.leak)) * (inner + anchor));
    places.push_back(grain.softness > 0 && grain.softness < 0.5 ? std::ssize(kept) : -1);
    if (places.back() >= 0) kept.push_back(grain);
  }
  for (Row& row : rows_) row.grain = places[row.grain];
  std::erase_if(rows_, [](const Row& row) { return row.grain < 0; });
  rows_.shrink_to_fit();
  grains_ = std::move(kept);
}

/// Rows that touch are joined in a forest, in which each points to an earlier one.
void Grains::find_rows() {
  const auto body = [&](std::int64_t cell) { return mesh_.body_of(mesh_.marks[cell]); };
  const auto root = [&](std::int64_t row) {
    while (rows_[row].grain != row) row = rows_[row].grain = rows_[rows_[row].grain].grain;
    return row;
  };
  std::array<std::size_t, 3> behind{};
  for (std::int64_t first = 0, end = 1; first < mesh_.size(); first = end++) {
    while (end % mesh_.count[0] != 0 && body(end) == body(first)) ++end;
    if (!mesh_.is_solid(mesh_.marks[first])) continue;
    const std::int64_t own = std::ssize(rows_);
    rows_.push_back({first, end, own});
    for (int axis = 1; axis < mesh_.rank; ++axis) {
      if (mesh_.cell(first)[axis] == 0) continue;
      while (rows_[behind[axis]].end <= first - mesh_.stride(axis)) ++behind[axis];
      for (auto other = static_cast<std::int64_t>(behind[axis]); rows_[other].first < end - mesh_.stride(axis);
           ++other) {
        const std::int64_t a = root(other), b = root(own);
        if (body(rows_[other].first) == body(first)) rows_[std::max(a, b)].grain = std::min(a, b);
      }
    }
  }
  for (std::int64_t i = 0; i < std::ssize(rows_); ++i) {
    const bool is_root = rows_[i].grain == i;
    rows_[i].grain = is_root ? std::ssize(grains_) : rows_[rows_[i].grain].grain;
    if (is_root) grains_.emplace_back();
  }
}

void Grains::weigh(const Network& network) {
  const std::vector<Reading> conductances(network.conductances.begin(), network.conductances.end());
  const Reading leak(network.leak);
  for (const Row& row : rows_) {
    Grain& grain = grains_[row.grain];
    Cell at = mesh_.cell(row.first);
    if (grain.cells == 0) grain.lo = at;
    for (std::int64_t i = row.first; i < row.end; ++i, ++at[0]) {
      grain.leak += leak[i], ++grain.cells;
      for (Face face{at, 0}; face.side < 2 * mesh_.rank; ++face.side) {
        const int axis = face.axis(), other = mesh_.mark_beyond(face, i);
        grain.lo[axis] = std::min(grain.lo[axis], at[axis]), grain.hi[axis] = std::max(grain.hi[axis], at[axis]);
        if (!mesh_.is_solid(other)) continue;
        (mesh_.body_of(other) == mesh_.body_of(mesh_.marks[i]) ? grain.inward : grain.outward) +=
            conductances[axis][std::min(i, i + face.way() * mesh_.stride(axis))];
      }
    }
  }
}

void Grains::soften(Network& network) const {
  const Writing leaks(network.leak);
  for (const Row& row : rows_) {
    const Grain& grain = grains_[row.grain];
    for (std::int64_t i = row.first; i < row.end && grain.is_held(); ++i)
      leaks.set(i, leaks[i] * grain.softness * grain.softness);
  }
  for (int axis = 0; axis < mesh_.rank; ++axis) {
    const Writing links(network.conductances[axis]);
    for (const Row& row : rows_) {
      const double softness = grains_[row.grain].softness;
      Face face{mesh_.cell(row.first), 2 * axis + 1};
      for (std::int64_t i = row.first; i < row.end; ++i, ++face.cell[0]) {
        if (mesh_.body_of(mesh_.mark_beyond(face, i)) == mesh_.body_of(mesh_.marks[i]))
          links.set(i, links[i] * softness * softness);
      }
    }
  }
}

void Grains::even_out(Array<float> array) const {
  const std::span<float> cells = array.write();
  std::vector<double> sums(grains_.size());
  for (const Row& row : rows_) {
    for (std::int64_t i = row.first; i < row.end; ++i) sums[row.grain] += cells[i];
  }
  for (const Row& row : rows_) {
    const Grain& grain = grains_[row.grain];
    const double mean = grain.is_held() ? 0 : sums[row.grain] / grain.cells;
    for (std::int64_t i = row.first; i < row.end; ++i)
      cells[i] = static_cast<float>(mean + grain.softness * (cells[i] - mean));
  }
}

}  // namespace inspan::thermal
