#include "solvers/heat/magnitudes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "inspan/error.hpp"

namespace inspan::solvers {
namespace {

/// A step's sums reach 12 times the largest cell.
template <class T>
constexpr T largest_safe = std::numeric_limits<T>::max() / 16;

template <class T>
[[noreturn]] void refuse_first_unsafe(std::span<const T> cells, std::int64_t first_row, const Shape& shape) {
  const auto bad = std::ranges::find_if_not(cells, [](T cell) { return std::abs(cell) <= largest_safe<T>; });
  Shape position(shape.size());
  std::int64_t rest = first_row * (cell_count(shape) / shape[0]) + (bad - cells.begin());
  for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) position[axis] = rest % shape[axis];
  const std::string remedy = std::isfinite(*bad)
                                 ? fmt::format("which could overflow; rescale to within {:.3g}", largest_safe<T>)
                                 : "which would spread; replace it by a finite value";
  throw InputError(fmt::format("heat: cell ({}) is {}, {}", fmt::join(position, ", "), *bad, remedy));
}

/// Running results for a few interleaved cells. Compilers do not vectorise floating-point reductions unasked.
template <class T>
struct Lanes {
  typedef T Vector __attribute__((vector_size(16)));  // NOLINT(modernize-use-using): `using` drops the attribute.
  using Mask = decltype(Vector{} < Vector{});
  static constexpr std::size_t count = sizeof(Vector) / sizeof(T);
  static constexpr T infinity = std::numeric_limits<T>::infinity();

  Vector largest{};
  Vector smallest = Vector{} + infinity;
  Mask minus_zeros{};
  Mask safe = ~Mask{};

  void add(const T* cells) {
    Vector cell;
    std::memcpy(&cell, cells, sizeof cell);
    const Vector size = cell < -cell ? -cell : cell;
    const Vector nonzero = size == 0 ? Vector{} + infinity : size;
    largest = largest > size ? largest : size;
    smallest = smallest < nonzero ? smallest : nonzero;
    minus_zeros += size < lift<T>;
    safe &= size <= largest_safe<T>;
  }
};

/// Returns false at an unsafe cell. `cells` is a whole number of vectors, and short enough for the lanes to count.
template <class T>
bool add_block(std::span<const T> cells, Magnitudes& total) {
  Lanes<T> lanes;
  for (std::size_t i = 0; i < cells.size(); i += Lanes<T>::count) lanes.add(&cells[i]);
  for (std::size_t lane = 0; lane < Lanes<T>::count; ++lane) {
    if (!lanes.safe[lane]) return false;
    total.largest = std::max<double>(total.largest, lanes.largest[lane]);
    total.smallest = std::min<double>(total.smallest, lanes.smallest[lane]);
    total.zeros -= static_cast<double>(lanes.minus_zeros[lane]);
  }
  return true;
}

double border_cells(const Shape& shape) {
  double inner = 1;
  for (const std::int64_t extent : shape) inner *= static_cast<double>(extent > 2 ? extent - 2 : extent);
  return static_cast<double>(cell_count(shape)) - inner;
}

/// An upper bound, for any boundary, on how much the logarithm of the slowest odd or even mode falls in a step.
double decay_per_step(const Shape& shape, double fourier) {
  double decay = 0;
  for (const std::int64_t extent : shape) {
    if (extent > 2) decay += fourier * std::pow(2 * std::numbers::pi / static_cast<double>(extent - 1), 2);
  }
  return decay;
}

/// Returns false at an unsafe cell.
template <class T>
bool add_cells(std::span<const T> cells, Magnitudes& total) {
  constexpr std::size_t block = std::size_t{1} << 20, lanes = Lanes<T>::count;
  const std::size_t whole = cells.size() / lanes * lanes;
  for (std::size_t start = 0; start < whole; start += block) {
    if (!add_block(cells.subspan(start, std::min(block, whole - start)), total)) return false;
  }
  T rest[lanes] = {};
  std::ranges::copy(cells.subspan(whole), rest);
  total.zeros -= static_cast<double>(whole + lanes - cells.size());
  return add_block<T>(rest, total);
}

}  // namespace

template <class T>
Magnitudes scan(Team& team, const Array<T>& grid) {
  if (is_on_devices(grid) || (team.options().ranks.are_several() && !grid.in_memory())) {
    static const Kernel sizes = stencil(Boundary::clamp, [](const Field<T>& u) {
      return std::tuple(max(abs(u)), min(select(u == 0, Lanes<T>::infinity, abs(u))), sum(abs(u) < lift<T>));
    });
    const std::vector<double> found = team.iterate(sizes, 1, grid).reductions;
    if (found[0] <= largest_safe<T>) return {found[0], found[1], found[2]};
  }
  Magnitudes total{.smallest = Lanes<T>::infinity};
  const auto add = [&](std::int64_t first_row, std::span<const T> cells) {
    if (!add_cells(cells, total)) refuse_first_unsafe(cells, first_row, grid.shape());
  };
  grid.in_memory() && !grid.spread() ? add(0, grid.read())
                                     : copy_rows(grid.type(), grid.shape(), grid.rows(), rows_of<T>(add));
  return total;
}

template <class T>
bool breeds_subnormals(const Magnitudes& field, const Shape& shape, double fourier, std::int64_t steps) {
  if (steps == 0 || fourier == 0 || field.largest < lift<T> / std::numeric_limits<T>::epsilon()) return false;
  const auto falls_below_lift = [&](double magnitude, double decay) {
    return std::log(magnitude) - decay * static_cast<double>(steps) < std::log(lift<T>);
  };
  // A front that moves into zeros shrinks by the Fourier number at each cell. Walls of zeros are no room to move into.
  const bool front = field.zeros > border_cells(shape) && falls_below_lift(field.smallest, -std::log(fourier));
  return front || falls_below_lift(field.largest, decay_per_step(shape, fourier));
}

template Magnitudes scan(Team&, const Array<float>&);
template Magnitudes scan(Team&, const Array<double>&);
template bool breeds_subnormals<float>(const Magnitudes&, const Shape&, double, std::int64_t);
template bool breeds_subnormals<double>(const Magnitudes&, const Shape&, double, std::int64_t);

}  // namespace inspan::solvers
