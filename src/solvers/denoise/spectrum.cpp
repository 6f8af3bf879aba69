// After Ponomarenko and others: a window whose slow waves are weak is flat, so that its other waves are noise alone.
#include "solvers/denoise/spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "inspan/parallel.hpp"

namespace inspan::solvers {
namespace {

constexpr int side = 8, bands = SpectrumSample::bands;
using Block = std::array<std::array<float, side>, side>;
using Waves = SpectrumSample::Window;
using Energies = std::array<double, bands>;

constexpr int band_of(int u, int v) { return std::clamp((u + v - 2) / 2, 0, bands - 1); }
constexpr Energies waves_in_band{9, 11, 15, 13, 15};

/// cos(n pi / 16) / 2. The C library's could differ from one machine to another.
constexpr Block cosines = [] {
  constexpr std::array quarter{0.5F,        0.49039264F, 0.46193977F, 0.41573481F, 0.35355339F,
                               0.27778512F, 0.19134172F, 0.09754516F, 0.0F};
  Block basis{};
  for (int wave = 0; wave < side; ++wave) {
    for (int at = 0; at < side; ++at) {
      const int turn = wave == 0 ? 4 : wave * (2 * at + 1) % 32, half = std::min(turn, 32 - turn);
      basis[wave][at] = half <= 8 ? quarter[half] : -quarter[16 - half];
    }
  }
  return basis;
}();

/// Along the columns, and then turned.
Block half_transform(const Block& block) {
  Block turned{};
  for (int wave = 0; wave < side; ++wave) {
    std::array<float, side> sums{};
    for (int row = 0; row < side; ++row) {
      for (int i = 0; i < side; ++i) sums[i] += cosines[wave][row] * block[row][i];
    }
    for (int i = 0; i < side; ++i) turned[i][wave] = sums[i];
  }
  return turned;
}

template <class T>
Block waves_of(const T* corner, std::int64_t row, const Extremes& units) {
  Block block;
  const double scale = 1 / (units.high - units.low);
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) block[y][x] = static_cast<float>((corner[y * row + x] - units.low) * scale);
  }
  return half_transform(half_transform(block));
}

/// `slice` is 0 if there is no next one. Noise does not repeat a value along a whole row or column.
template <class T>
Waves examine(const T* corner, std::int64_t row, std::int64_t slice) {
  Waves seen;
  for (int y = 0; y < side; ++y) {
    int along = 0, down = 0;
    for (int x = 0; x < side; ++x) {
      const double cell = corner[y * row + x];
      if (std::isnan(cell + corner[slice + y * row + x])) return {};
      seen.extremes.add({cell, cell});
      along += cell == corner[y * row], down += corner[x * row + y] == corner[y];
    }
    if (std::max(along, down) == side) return {};
  }
  const double range = seen.extremes.high - seen.extremes.low;
  if (range < 1e-300) return {};
  const Block waves = waves_of(corner, row, seen.extremes),
              next = slice != 0 ? waves_of(corner + slice, row, seen.extremes) : Block{};
  for (int u = 0; u < side; ++u) {
    for (int v = 0; v < side; ++v) {
      seen.at_low += corner[u * row + v] == seen.extremes.low,
          seen.at_high += corner[u * row + v] == seen.extremes.high;
      const int band = band_of(u, v);
      if (u + v > 0) seen.energy[band] += waves[u][v] * waves[u][v] / static_cast<float>(waves_in_band[band]);
      if (band == 2) seen.next += next[u][v] * next[u][v] / 15, seen.shared += next[u][v] * waves[u][v] / 15;
    }
  }
  seen.mean = seen.extremes.low + range * waves[0][0] / side;
  seen.fastest = {waves[4][5], waves[5][4], waves[3][6], waves[6][3]};
  return seen;
}

/// A window in units of the grid's range, from its lowest value.
struct Point {
  std::size_t number;
  double mean;
  Energies energy;
  double next, shared;

  /// The mean square in some bands.
  double over(int first, int end) const {
    double sum = 0, waves = 0;
    for (int band = first; band < end; ++band) sum += waves_in_band[band] * energy[band], waves += waves_in_band[band];
    return sum / waves;
  }
  Point& scale(double factor) {
    for (double& value : energy) value *= factor;
    return next *= factor, shared *= factor, *this;
  }
};

/// The mean of some, without the few that hide a texture.
Point mean_of(std::span<const Point> points) {
  const auto fast = [](const Point& point) { return point.over(1, bands); };
  auto levels = points | std::views::transform(fast) | std::ranges::to<std::vector>();
  std::ranges::sort(levels);
  Point sum{};
  double count = 0;
  for (const Point& point : points) {
    if (fast(point) > 3 * levels[levels.size() / 2]) continue;
    for (int band = 0; band < bands; ++band) sum.energy[band] += point.energy[band];
    sum.mean += point.mean, sum.next += point.next, sum.shared += point.shared, ++count;
  }
  sum.mean /= count;
  return sum.scale(1 / count);
}

/// Sorts them by their slowest `judged` bands, and gives some of those from the flattest on.
std::span<const Point> flattest(std::span<Point> points, int judged, double from, double to) {
  std::ranges::stable_sort(points, {}, [&](const Point& point) { return point.over(0, judged); });
  const auto place = [&](double share) { return static_cast<std::size_t>(share * static_cast<double>(points.size())); };
  return points.subspan(place(from),
                        std::min(std::max<std::size_t>(place(to - from), 24), points.size() - place(from)));
}

/// The variance as slope * mean + base.
struct Line {
  double slope = 0, base = 1;
  double at(double mean) const { return slope * mean + base; }
};

/// Level unless the noise of the flat windows clearly rises along a line.
Line growth(std::vector<Point> points) {
  const std::size_t bins = std::min<std::size_t>(points.size() / 100, 10);
  if (bins < 4) return {};
  std::ranges::stable_sort(points, {}, &Point::mean);
  std::vector<std::pair<double, double>> levels;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const Point flat =
        mean_of(flattest(std::span(points).subspan(bin * points.size() / bins, points.size() / bins), 2, 0, 0.25));
    levels.emplace_back(flat.mean, flat.over(2, bands));
  }
  // Of the lines through two levels, the one that the others miss least. A texture can only raise a level.
  const auto miss = [&](const Line& line) {
    double total = 0;
    for (const auto& [mean, level] : levels) {
      const double ratio = line.at(mean) > 0 ? level / line.at(mean) : 0;
      total += ratio > 1 ? std::min(1 - 1 / ratio, 0.3) : 1.5 * (1 - ratio);
    }
    return total / static_cast<double>(bins);
  };
  Line level, rising;
  for (const auto& [mean, variance] : levels) {
    if (miss({0, variance}) < miss(level)) level = {0, variance};
    for (const auto& [higher_mean, higher] : levels) {
      const double slope = (higher - variance) / (higher_mean - mean);
      if (higher_mean > mean && slope > 0 && miss({slope, variance - slope * mean}) < miss(rising))
        rising = {slope, variance - slope * mean};
    }
  }
  if (miss(rising) > std::min(0.1, 0.5 * miss(level)) ||
      rising.at(levels.back().first) < 1.5 * rising.at(levels.front().first))
    return {};
  return rising;
}

/// What each band holds of noise of variance 1 with this correlation, and a floor for all that is unlike that.
Energies spectrum_of(double correlation) {
  std::array<double, side> powers{}, gains{};
  for (int apart = 0; apart < side; ++apart) {
    powers[apart] = 1;
    for (int n = 0; n < apart * apart; ++n) powers[apart] *= correlation;
  }
  for (int wave = 0; wave < side; ++wave) {
    for (int pair = 0; pair < side * side; ++pair)
      gains[wave] +=
          double{cosines[wave][pair / side]} * cosines[wave][pair % side] * powers[std::abs(pair / side - pair % side)];
  }
  Energies energies{};
  for (int wave = 1; wave < side * side; ++wave) {
    const int band = band_of(wave / side, wave % side);
    energies[band] += (0.999 * gains[wave / side] * gains[wave % side] + 0.001) / waves_in_band[band];
  }
  return energies;
}

/// The variance and the correlation that give the second and the third band their energies.
std::pair<double, double> fit_spectrum(const Point& flat) {
  constexpr int steps = 40;
  double correlation = 0;
  const auto fall = [](const Energies& energy) { return energy[1] / (energy[2] + energy[3]); };
  while (correlation < 0.79 && fall(spectrum_of(correlation + 0.4 / steps)) < fall(flat.energy))
    correlation += 0.8 / steps;
  const Energies unit = spectrum_of(correlation);
  return {(flat.energy[1] + flat.energy[2]) / (unit[1] + unit[2]), correlation};
}

}  // namespace

SpectrumSample::SpectrumSample(Shape shape) : shape_(std::move(shape)) {
  if (shape_.size() >= 2 && std::min(shape_.back(), shape_[shape_.size() - 2]) >= side)
    windows_.resize(std::min(cell_count(shape_) / 16, std::clamp<std::int64_t>(cell_count(shape_) / 128, 4096, 16384)));
}

template <class T>
void SpectrumSample::add(std::span<const T> cells, const Region& outer, const Region& inner) {
  constexpr std::int64_t batch = 1024;
  const std::size_t rank = shape_.size();
  const std::int64_t count = std::ssize(windows_);
  Shape places = shape_;
  for (std::size_t a = 0; a < rank && count > 0; ++a)
    places[a] = std::max<std::int64_t>(shape_[a] - (a + 2 >= rank ? side - 1 : 1), 1);
  in_parallel((count + batch - 1) / batch, [&](std::int64_t number) {
    const std::int64_t row = outer.shape.back(), slice = rank == 3 && shape_[0] > 1 ? row * outer.shape[1] : 0;
    for (std::int64_t i = number * batch; i < std::min(count, (number + 1) * batch); ++i) {
      std::int64_t place = scattered_place(i, count, cell_count(places)), corner = 0, stride = 1;
      bool within = true;
      for (std::size_t a = rank; a-- > 0; place /= places[a], stride *= outer.shape[a]) {
        within = within && place % places[a] >= inner.first[a] && place % places[a] < inner.first[a] + inner.shape[a];
        corner += (place % places[a] - outer.first[a]) * stride;
      }
      if (within) windows_[i] = examine(&cells[corner], row, slice);
    }
  });
}

std::optional<Noise> SpectrumSample::result(const Extremes& extremes) const {
  const double range = extremes.high - extremes.low;
  std::vector<Point> points, dark;
  for (const auto [number, seen] : std::views::enumerate(windows_)) {
    if (seen.extremes.low > seen.extremes.high || (seen.extremes.high == extremes.high && seen.at_high > 1)) continue;
    Point point{static_cast<std::size_t>(number), (seen.mean - extremes.low) / range, {}, seen.next, seen.shared};
    std::ranges::copy(seen.energy, point.energy.begin());
    const double own = (seen.extremes.high - seen.extremes.low) / range;
    (seen.extremes.low == extremes.low && seen.at_low > 1 ? dark : points).push_back(point.scale(own * own));
  }
  // Where most windows touch the lowest value, that is a count of no photons, and no clipping.
  if (dark.size() > points.size()) points.append_range(dark);
  if (points.size() < 32) return {};

  const Line line = growth(points);
  const double middle = mean_of(points).mean;
  for (Point& point : points) point.scale(1 / std::max(line.at(point.mean), 0.02 * line.at(middle)));
  const Point less_flat = mean_of(flattest(points, 1, 0.15, 0.3)), flat = mean_of(flattest(points, 1, 0, 0.06));
  auto [variance, correlation] = fit_spectrum(flat);
  // A texture falls with the frequency too, but unlike noise it differs from place to place.
  if (correlation < 0.15 || less_flat.over(1, 3) > 1.5 * flat.over(1, 3)) {
    correlation = 0;
    variance = mean_of(flattest(points, 3, 0, 0.1)).over(3, bands);
  }
  Noise noise{.sigma = range * std::sqrt(variance * std::max(line.at(middle), 0.0)), .correlation = correlation};
  if (line.slope > 0)
    noise.gain = range * variance * line.slope,
    noise.dark = extremes.low + range * std::min(-line.base / line.slope, 0.0);
  const double across = flat.next > 0 ? flat.shared / std::sqrt(flat.energy[2] * flat.next) : 0;
  noise.slice_correlation = across < 0.15 ? 0 : std::min(across, 0.8);
  noise.signs.resize(4 * windows_.size());
  for (const Point& point : flattest(points, 3, 0, 0.25)) {
    for (std::size_t i = 0; i < 4; ++i)
      noise.signs[4 * point.number + i] = windows_[point.number].fastest[i] < 0 ? -1 : 1;
  }
  return noise;
}

template void SpectrumSample::add(std::span<const float>, const Region&, const Region&);
template void SpectrumSample::add(std::span<const double>, const Region&, const Region&);

}  // namespace inspan::solvers
