// Donoho and Johnstone's noise estimate: the median size of the finest diagonal wavelet coefficients.
#include "solvers/denoise/survey.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "inspan/denoise.hpp"
#include "inspan/parallel.hpp"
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

  /// `stored` is the shape of the part that is at hand.
  Band(const Shape& shape, const Shape& stored) {
    std::int64_t stride = 1;
    for (std::size_t a = shape.size(); a-- > 0; stride *= stored[a]) add({shape[a], stride});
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

using Window = NoiseSample::Window;
using Starts = std::array<std::int64_t, max_rank>;

template <class T>
Window examine(const T* corner, const Band& band, const Starts& start) {
  Window seen;
  for (const Tap& tap : band.taps) {
    const double cell = corner[tap.offset];
    if (std::isnan(cell)) return {};
    seen.coefficient += tap.weight * (cell - *corner);
    for (int a = 0; a < max_rank; ++a) seen.slope[a] += tap.side[a] * (cell - *corner);
    seen.extremes.add({cell, cell});
  }
  seen.kind = seen.extremes.low == seen.extremes.high ? Window::Kind::flat : Window::Kind::varied;
  if (seen.kind == Window::Kind::flat) return seen;
  for (const Tap& tap : band.taps) {
    seen.at_low += corner[tap.offset] == seen.extremes.low;
    seen.at_high += corner[tap.offset] == seen.extremes.high;
  }
  for (std::size_t a = 0; a < band.axes.size(); ++a) {
    const Axis& axis = band.axes[a];
    if (near_flat(corner, axis, start[a])) seen.kind = Window::Kind::near_flat;
    if (axis.filtered()) seen.across[band.axes.size() - 1 - a] = (double{corner[2 * axis.stride]} - *corner) / 2;
  }
  return seen;
}

/// The windows that show noise. Values are in units of the range, so that no square overflows.
struct Evidence {
  std::vector<double> coefficients;
  std::vector<double> slopes;  ///< The squared coarser coefficients, summed over the axes.
  std::size_t edges = 0;       ///< Windows that vary, but are clipped or next to a flat region.

  void add(const Window& seen, const Survey& grid, std::size_t taps) {
    if (seen.kind <= Window::Kind::flat) return;
    const std::size_t clipped =
        (seen.extremes.low == grid.low ? seen.at_low : 0) + (seen.extremes.high == grid.high ? seen.at_high : 0);
    if (4 * clipped > taps || seen.kind == Window::Kind::near_flat) return ++edges, void();
    coefficients.push_back(std::abs(seen.coefficient) / grid.range());
    std::array slope = seen.slope;
    for (double& along : slope) along /= grid.range();
    slopes.push_back(slope[0] * slope[0] + slope[1] * slope[1] + slope[2] * slope[2]);
  }
};

/// The cap keeps a few strong edges from passing for texture.
double detail_over_noise(const std::vector<double>& slopes, const Band& band, double sigma) {
  constexpr double cap = 9;
  const double of_noise = sigma * sigma * band.filtered_axes() * static_cast<double>(band.taps.size());
  double sum = 0;
  for (const double slope : slopes) sum += slope < cap * of_noise ? slope / of_noise : cap;
  return std::max(0.0, sum / static_cast<double>(slopes.size()) - 1);
}

template <class T>
double checked_noise(std::span<const T> cells, const Shape& shape) {
  require_rank("estimate_noise", static_cast<int>(shape.size()), 1);
  if (cell_count(shape) != std::ssize(cells)) {
    throw InputError(fmt::format("estimate_noise: got {} cells for a grid of {}; give one for each of its places",
                                 cells.size(), to_string(shape)));
  }
  const auto bad = std::ranges::find_if_not(cells, [](T cell) { return std::isfinite(cell); });
  if (bad != cells.end()) {
    throw InputError(
        fmt::format("estimate_noise: cell {} is {}; replace it by a finite value", bad - cells.begin(), *bad));
  }
  if (cells.empty()) return 0;
  NoiseSample sample(shape);
  sample.add(cells, Region::all_of(shape), Region::all_of(shape));
  return sample.result(Extremes::of(cells), {}).sigma;
}

}  // namespace

std::int64_t scattered_place(std::int64_t number, std::int64_t count, std::int64_t places) {
  const double stretch = static_cast<double>(places) / static_cast<double>(count);
  const double jitter = static_cast<std::uint32_t>(number * 2654435769) * 0x1p-32;
  return std::min(places - 1, static_cast<std::int64_t>((static_cast<double>(number) + jitter) * stretch));
}

/// Interleaved lanes let the compiler vectorise it.
template <class T>
Extremes Extremes::of(std::span<const T> cells) {
  constexpr std::size_t lanes = 32;
  std::array<T, lanes> low, high;
  low.fill(std::numeric_limits<T>::infinity());
  high.fill(-std::numeric_limits<T>::infinity());
  for (std::size_t start = 0; start < cells.size(); start += lanes) {
    for (std::size_t i = 0; i < std::min(lanes, cells.size() - start); ++i) {
      low[i] = std::min(low[i], cells[start + i]);
      high[i] = std::max(high[i], cells[start + i]);
    }
  }
  return {std::ranges::min(low), std::ranges::max(high)};
}

NoiseSample::NoiseSample(Shape shape) : shape_(std::move(shape)) {
  const Band band(shape_, shape_);
  if (band.usable())
    windows_.resize(std::min(band.places, std::clamp<std::int64_t>(cell_count(shape_) / 32, 4096, 65536)));
}

template <class T>
void NoiseSample::add(std::span<const T> cells, const Region& outer, const Region& inner) {
  constexpr std::int64_t batch = 8192;
  const Band band(shape_, outer.shape);
  const std::int64_t count = std::ssize(windows_);
  in_parallel((count + batch - 1) / batch, [&](std::int64_t number) {
    for (std::int64_t i = number * batch; i < std::min(count, (number + 1) * batch); ++i) {
      std::int64_t place = scattered_place(i, count, band.places), corner = 0;
      Starts start{};
      bool within = true;
      for (std::size_t a = 0; a < band.axes.size(); place /= band.axes[a++].places()) {
        const std::size_t axis = band.axes.size() - 1 - a;
        start[a] = band.axes[a].start(place % band.axes[a].places());
        within = within && start[a] >= inner.first[axis] && start[a] < inner.first[axis] + inner.shape[axis];
        corner += (start[a] - outer.first[axis]) * band.axes[a].stride;
      }
      if (within) windows_[i] = examine(&cells[corner], band, start);
    }
  });
}

Survey NoiseSample::result(const Extremes& extremes, std::optional<double> sigma) const {
  Survey grid{extremes.low, extremes.high, sigma.value_or(0)};
  if (grid.constant()) return grid;
  const Band band(shape_, shape_);
  Evidence evidence;
  const auto inside =
      static_cast<double>(std::ssize(windows_) - std::ranges::count(windows_, Window::Kind::masked, &Window::kind));
  grid.hidden = inside == 0 && !windows_.empty();
  for (const Window& seen : windows_) {
    evidence.add(seen, grid, band.taps.size());
    for (int a = 0; a < max_rank && inside > 0; ++a)
      grid.energy[a] += std::pow(seen.across[a] / grid.range(), 2) / inside;
  }
  // In a drawing, the few windows that pass for noise are the corners of the many that are edges.
  std::vector<double>& sizes = evidence.coefficients;
  if (8 * sizes.size() <= evidence.edges) return grid;

  const auto median = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, median);
  grid.sigma = sigma.value_or(grid.range() * *median / median_of_unit_noise);
  grid.detail = detail_over_noise(evidence.slopes, band, grid.sigma / grid.range());
  return grid;
}

template Extremes Extremes::of(std::span<const float>);
template Extremes Extremes::of(std::span<const double>);
template void NoiseSample::add(std::span<const float>, const Region&, const Region&);
template void NoiseSample::add(std::span<const double>, const Region&, const Region&);

}  // namespace solvers

double estimate_noise(std::span<const float> cells, const Shape& shape) { return solvers::checked_noise(cells, shape); }
double estimate_noise(std::span<const double> cells, const Shape& shape) {
  return solvers::checked_noise(cells, shape);
}

}  // namespace inspan
