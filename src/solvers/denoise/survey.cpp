// Donoho and Johnstone's noise estimate: the median size of the finest diagonal wavelet coefficients.
#include "solvers/denoise/survey.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "inspan/denoise.hpp"
#include "solvers/common.hpp"

namespace inspan {
namespace solvers {
namespace {

/// Daubechies-2's high-pass filter.
constexpr std::array wavelet{-0.48296291314453414, 0.8365163037378079, -0.22414386804201338, -0.12940952255126038};
constexpr std::int64_t window = wavelet.size();
constexpr double median_of_unit_noise = 0.67449;

struct Axis {
  std::int64_t extent;
  std::int64_t stride;

  /// An axis that is too short for the filter is sampled but not filtered.
  bool filtered() const { return extent >= window; }
  std::int64_t places() const { return filtered() ? (extent - window) / 2 + 1 : extent; }
  std::int64_t start(std::int64_t place) const { return filtered() ? 2 * place : place; }
};

struct Tap {
  std::int64_t offset;
  double weight;
  /// Along each axis, -1 in the first half of the window and 1 in the second: the next coarser Haar wavelet.
  std::array<double, max_rank> side{};
};

/// The windows of a grid, and the filter that is high-pass on every axis.
struct Band {
  std::vector<Axis> axes;
  std::vector<Tap> taps{{0, 1}};
  std::int64_t places = 1;

  explicit Band(const Shape& shape) {
    std::int64_t stride = 1;
    for (auto extent = shape.rbegin(); extent != shape.rend(); stride *= *extent++) add({*extent, stride});
  }

  void add(const Axis& axis) {
    axes.push_back(axis);
    places *= axis.places();
    if (!axis.filtered()) return;
    std::vector<Tap> wider;
    for (std::int64_t i = 0; i < window; ++i) {
      for (const Tap& tap : taps) {
        wider.push_back({tap.offset + i * axis.stride, tap.weight * wavelet[i], tap.side});
        wider.back().side[axes.size() - 1] = i < window / 2 ? -1 : 1;
      }
    }
    taps = std::move(wider);
  }

  double filtered_axes() const { return static_cast<double>(std::ranges::count_if(axes, &Axis::filtered)); }
  /// One row of a picture cannot tell noise from detail.
  bool usable() const { return filtered_axes() >= (axes.size() == 1 ? 1 : 2); }
};

/// One place from each of `count` equal stretches, scattered so that no period of the picture lines up with them.
std::int64_t scattered_place(std::int64_t number, std::int64_t count, std::int64_t places) {
  const double stretch = static_cast<double>(places) / static_cast<double>(count);
  const double jitter = static_cast<std::uint32_t>(number * 2654435769) * 0x1p-32;
  return std::min(places - 1, static_cast<std::int64_t>((static_cast<double>(number) + jitter) * stretch));
}

/// Noise does not repeat a value five times running, but the flat side of a drawn edge or of a mask does.
template <class T>
bool near_flat(const T* corner, const Axis& axis, std::int64_t start) {
  constexpr std::int64_t reach = 4, repeats = 4;
  const std::int64_t end = std::min(window + reach, axis.extent - start);
  std::int64_t run = 0;
  for (std::int64_t i = 1 - std::min(reach, start); i < end && run < repeats; ++i) {
    run = corner[i * axis.stride] == corner[(i - 1) * axis.stride] ? run + 1 : 0;
  }
  return run == repeats;
}

/// The windows that show noise. Values are in units of the range, so that no square overflows.
struct Evidence {
  std::vector<double> coefficients;
  std::vector<double> slopes;  ///< The squared coarser coefficients, summed over the axes.
  std::size_t edges = 0;       ///< Windows that vary, but are clipped or next to a flat region.
};

template <class T>
void examine(std::span<const T> cells, const Band& band, std::int64_t place, const Survey& grid, Evidence& evidence) {
  std::array<std::int64_t, max_rank> start{};
  const T* corner = cells.data();
  for (std::size_t a = 0; a < band.axes.size(); place /= band.axes[a++].places()) {
    start[a] = band.axes[a].start(place % band.axes[a].places());
    corner += start[a] * band.axes[a].stride;
  }
  double coefficient = 0;
  std::array<double, max_rank> slope{};
  std::size_t clipped = 0, same = 0;
  for (const Tap& tap : band.taps) {
    const double cell = corner[tap.offset];
    coefficient += tap.weight * (cell - *corner);
    for (int a = 0; a < max_rank; ++a) slope[a] += tap.side[a] * (cell - *corner);
    clipped += (cell == grid.low) | (cell == grid.high);
    same += cell == *corner;
  }
  if (same == band.taps.size()) return;
  bool edge = 4 * clipped > band.taps.size();
  for (std::size_t a = 0; a < band.axes.size() && !edge; ++a) edge = near_flat(corner, band.axes[a], start[a]);
  evidence.edges += edge;
  if (edge) return;
  evidence.coefficients.push_back(std::abs(coefficient) / grid.range());
  for (double& along : slope) along /= grid.range();
  evidence.slopes.push_back(slope[0] * slope[0] + slope[1] * slope[1] + slope[2] * slope[2]);
}

/// The cap keeps a few strong edges from passing for texture.
double detail_over_noise(const std::vector<double>& slopes, const Band& band, double sigma) {
  constexpr double cap = 9;
  const double of_noise = sigma * sigma * band.filtered_axes() * static_cast<double>(band.taps.size());
  double sum = 0;
  for (const double slope : slopes) sum += slope < cap * of_noise ? slope / of_noise : cap;
  return std::max(0.0, sum / static_cast<double>(slopes.size()) - 1);
}

/// Interleaved lanes let the compiler vectorise it.
template <class T>
Survey find_range(std::span<const T> cells) {
  constexpr std::size_t lanes = 32;
  std::array<T, lanes> low, high;
  low.fill(cells.front());
  high = low;
  for (std::size_t start = 0; start < cells.size(); start += lanes) {
    for (std::size_t i = 0; i < std::min(lanes, cells.size() - start); ++i) {
      low[i] = std::min(low[i], cells[start + i]);
      high[i] = std::max(high[i], cells[start + i]);
    }
  }
  return {.low = std::ranges::min(low), .high = std::ranges::max(high)};
}

template <class T>
double checked_noise(std::span<const T> cells, const Shape& shape) {
  require_rank("estimate_noise", static_cast<int>(shape.size()), 1);
  if (cell_count(shape) != std::ssize(cells)) {
    throw InputError(fmt::format("estimate_noise: got {} cells for a grid of {}; give one for each of its places",
                                 cells.size(), to_string(shape)));
  }
  const auto bad = std::ranges::find_if_not(cells, [](T cell) { return std::isfinite(cell); });
  if (bad == cells.end()) return cells.empty() ? 0 : survey(cells, shape).sigma;
  throw InputError(
      fmt::format("estimate_noise: cell {} is {}; replace it by a finite value", bad - cells.begin(), *bad));
}

}  // namespace

template <class T>
Survey survey(std::span<const T> cells, const Shape& shape, std::optional<double> sigma) {
  Survey grid = find_range(cells);
  grid.sigma = sigma.value_or(0);
  if (grid.range() > 1e300) {
    throw InputError(fmt::format("denoise: values from {} to {} could overflow; rescale them to span under 1e300",
                                 grid.low, grid.high));
  }
  const Band band(shape);
  if (grid.constant() || !band.usable()) return grid;

  Evidence evidence;
  const std::int64_t count = std::min(band.places, std::clamp<std::int64_t>(std::ssize(cells) / 32, 4096, 65536));
  for (std::int64_t i = 0; i < count; ++i) examine(cells, band, scattered_place(i, count, band.places), grid, evidence);
  // In a drawing, the few windows that pass for noise are the corners of the many that are edges.
  std::vector<double>& sizes = evidence.coefficients;
  if (8 * sizes.size() <= evidence.edges) return grid;

  const auto median = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, median);
  grid.sigma = sigma.value_or(grid.range() * *median / median_of_unit_noise);
  grid.detail = detail_over_noise(evidence.slopes, band, grid.sigma / grid.range());
  return grid;
}

template Survey survey(std::span<const float>, const Shape&, std::optional<double>);
template Survey survey(std::span<const double>, const Shape&, std::optional<double>);

}  // namespace solvers

double estimate_noise(std::span<const float> cells, const Shape& shape) { return solvers::checked_noise(cells, shape); }
double estimate_noise(std::span<const double> cells, const Shape& shape) {
  return solvers::checked_noise(cells, shape);
}

}  // namespace inspan
