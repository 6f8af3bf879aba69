#include "solvers/denoise/learned/weights.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace inspan::solvers::learned {
namespace {

// training/train.py writes these.
// NOLINTBEGIN(*-avoid-c-arrays, clang-diagnostic-c23-extensions)
constexpr unsigned char grey[] = {
#embed "grey.weights"
};
constexpr unsigned char grey_best[] = {
#embed "grey-best.weights"
};
constexpr unsigned char colour[] = {
#embed "colour.weights"
};
constexpr unsigned char volume[] = {
#embed "volume.weights"
};
// NOLINTEND(*-avoid-c-arrays, clang-diagnostic-c23-extensions)

}  // namespace

Weights::Weights(int rank, int colours, Quality quality) {
  const unsigned char* next = rank == 3 ? volume : colours == 3 ? colour : quality == Quality::best ? grey_best : grey;
  std::memcpy(&design_, next, sizeof design_);
  next += sizeof design_;
  const auto take = [&](int in_a_step) {
    std::vector<float> values(static_cast<std::size_t>(design_.steps) * in_a_step);
    std::memcpy(values.data(), next, values.size() * sizeof(float));
    next += values.size() * sizeof(float);
    return values;
  };
  analysis_ = take(design_.filters * design_.taps());
  synthesis_ = take(design_.filters * design_.taps());
  mix_ = take(design_.filters * design_.filters);
  gains_ = take(4 * design_.filters);
  pull_ = take(2);
}

std::vector<double> Weights::noise_gains(int step, std::span<const double> correlation) const {
  const Design& d = design_;
  const int taps = d.taps();
  std::vector<double> gains(d.filters, 1);
  if (std::ranges::max(correlation) == 0) return gains;
  // Pixels n apart have the correlation to the power n squared.
  std::vector<double> covariance(static_cast<std::size_t>(taps) * taps);
  for (int pair = 0; pair < taps * taps; ++pair) {
    const int a = pair / taps, b = pair % taps;
    const int colour = a % d.phases() / d.corners();
    double value = colour == b % d.phases() / d.corners() && colour < d.colours ? 1 : 0;
    for (int axis = 0; axis < d.rank; ++axis) {
      const auto place = [&](int tap) {
        return 2 * d.cell_of(tap / d.phases(), axis) + d.pixel_of(tap % d.phases(), axis);
      };
      for (int n = (place(a) - place(b)) * (place(a) - place(b)); n > 0; --n) value *= correlation[axis];
    }
    covariance[pair] = value;
  }
  for (int k = 0; k < d.filters; ++k) {
    const float* filter = &analysis_[(static_cast<std::size_t>(step) * d.filters + k) * taps];
    double variance = 0, white = 0;
    for (int a = 0; a < taps; ++a) {
      const double* row = &covariance[static_cast<std::size_t>(a) * taps];
      variance += filter[a] * std::inner_product(filter, filter + taps, row, 0.0);
      white += filter[a] * filter[a] * row[a];
    }
    gains[k] = 0.99 * variance / white + 0.01;
  }
  return gains;
}

std::vector<Argument> Weights::tables(std::span<const double> correlation) const {
  const int filters = design_.filters, taps = design_.taps(), steps = design_.steps;
  const double condition = std::accumulate(correlation.begin(), correlation.end(), 0.0) / design_.rank;
  std::vector<std::vector<double>> noise;
  while (std::ssize(noise) < steps) noise.push_back(noise_gains(static_cast<int>(noise.size()), correlation));
  std::vector<Argument> tables;
  const auto add = [&](int count, const auto& value) {
    std::vector<double> table(steps);
    for (int i = 0; i < count; ++i) {
      for (int step = 0; step < steps; ++step) table[step] = value(static_cast<std::size_t>(step), i);
      tables.emplace_back(table);
    }
  };
  add(filters * taps, [&](std::size_t t, int i) { return analysis_[t * filters * taps + i]; });
  add(filters * filters, [&](std::size_t t, int i) { return mix_[t * filters * filters + i] / noise[t][i % filters]; });
  add(2 * filters, [&](std::size_t t, int i) {
    return gains_[4 * t * filters + i] + condition * gains_[(4 * t + 2) * filters + i];
  });
  add(taps * filters,
      [&](std::size_t t, int i) { return synthesis_[(t * filters + i % filters) * taps + i / filters]; });
  add(1, [&](std::size_t t, int /*i*/) { return pull_[2 * t] + condition * pull_[2 * t + 1]; });
  return tables;
}

}  // namespace inspan::solvers::learned
