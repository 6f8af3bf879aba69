#include "solvers/thermal/elimination.hpp"

#include <cmath>

namespace inspan::thermal {
namespace {

std::int64_t band_of(const Layout& grid) { return grid.stride(grid.count[2] > 1 ? 2 : grid.count[1] > 1 ? 1 : 0); }

}  // namespace

bool Elimination::suits(const Layout& grid) { return band_of(grid) == 1 || grid.size() * band_of(grid) <= 20'000; }

Elimination::Elimination(const Network& network, double shift) : band_(band_of(network.layout)) {
  const Layout& grid = network.layout;
  const std::int64_t size = grid.size();
  links_.resize((size + band_) * band_);
  std::vector<double> leaks(size + band_);
  const Reading leak(network.leak), capacity(network.capacity.value_or(network.leak));
  for (std::int64_t i = 0; i < size; ++i) leaks[i] = leak[i] + shift * capacity[i];
  for (int axis = 0; axis < grid.rank; ++axis) {
    const Reading conductance(network.conductances[axis]);
    for (std::int64_t i = 0; i < size && grid.count[axis] > 1; ++i)
      links_[i * band_ + grid.stride(axis) - 1] = conductance[i];
  }
  for (std::int64_t i = 0; i < size; ++i) {
    const double* own = &links_[i * band_];
    double pivot = leaks[i];
    for (std::int64_t j = 0; j < band_; ++j) pivot += own[j];
    const double inverse = inverse_pivots_.emplace_back(pivot > 0 ? 1 / pivot : 0);
    for (std::int64_t j = 0; j < band_; ++j) {
      const double share = own[j] * inverse;
      double* other = &links_[(i + 1 + j) * band_];
      leaks[i + 1 + j] += share * leaks[i];
      for (std::int64_t k = j + 1; k < band_; ++k) other[k - j - 1] += share * own[k];
    }
  }
}

std::vector<double> Elimination::solve(const Array<float>& r, Array<float> z) const {
  const std::span<const float> given = r.read();
  const std::int64_t size = r.size();
  std::vector<double> values(given.begin(), given.end());
  values.resize(size + band_);
  for (std::int64_t i = 0; i < size; ++i) {
    const double passed = values[i] * inverse_pivots_[i];
    for (std::int64_t j = 0; j < band_; ++j) values[i + 1 + j] += links_[i * band_ + j] * passed;
  }
  const std::span<float> out = z.write();
  std::vector<double> totals{0, 0};
  for (std::int64_t i = size; i-- > 0;) {
    double all = values[i];
    for (std::int64_t j = 0; j < band_; ++j) all += links_[i * band_ + j] * values[i + 1 + j];
    out[i] = static_cast<float>(values[i] = all * inverse_pivots_[i]);
    totals[0] += given[i] * values[i];
    totals[1] = std::max(totals[1], std::abs(values[i]));
  }
  return totals;
}

}  // namespace inspan::thermal
