#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "inspan/denoise.hpp"
#include "inspan/heat.hpp"
#include "inspan/inspan.hpp"

namespace inspan::testing {

using Cells = std::vector<double>;

/// The solvers' logic is the same on any device, and this one needs no compiler.
inline Team& interpreter() {
  static Team team("interpreter");
  return team;
}

inline auto refuses(const std::string& cause) {
  return ::testing::ThrowsMessage<InputError>(::testing::HasSubstr(cause));
}

inline Shape position_of(std::int64_t cell, const Shape& shape) {
  Shape position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; cell /= shape[axis]) position[axis] = cell % shape[axis];
  return position;
}

/// `value(position)` at each cell, in C order.
template <class Function>
Cells tabulate(const Shape& shape, Function value) {
  Cells cells(cell_count(shape));
  for (std::int64_t i = 0; i < std::ssize(cells); ++i) cells[i] = value(position_of(i, shape));
  return cells;
}

inline Cells with_noise(Cells cells, double sigma, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution noise(0.0, sigma);
  for (double& cell : cells) cell += noise(random);
  return cells;
}

inline Cells rescaled(Cells cells, double factor, double offset = 0) {
  for (double& cell : cells) cell = cell * factor + offset;
  return cells;
}

/// A bright ball on a shaded ground, between 60 and 190.
inline Cells scene(const Shape& shape) {
  return tabulate(shape, [&](const Shape& at) {
    double radius_squared = 0;
    for (std::size_t a = 0; a < at.size(); ++a) radius_squared += std::pow((at[a] + 0.5) / shape[a] - 0.5, 2);
    return radius_squared < 0.1 ? 190 : 60 + 40.0 * at.back() / shape.back();
  });
}

/// NaN if either has one.
inline double largest_difference(const Cells& a, const Cells& b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(a[i] - b.at(i));
    if (std::isnan(difference)) return difference;
    largest = std::max(largest, difference);
  }
  return largest;
}

inline double rms_difference(const Cells& a, const Cells& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += std::pow(a[i] - b.at(i), 2);
  return std::sqrt(sum / static_cast<double>(a.size()));
}

template <class T>
Array<T> array_of(const Shape& shape, const Cells& cells) {
  Array<T> array(shape);
  std::ranges::copy(cells, array.write().begin());
  return array;
}

template <class T>
Cells cells_of(const Array<T>& array) {
  return {array.read().begin(), array.read().end()};
}

/// An image of one frame, with a channel for each of the grids.
inline Image image_of(Sample sample, const Shape& grid, const std::vector<Cells>& channels, bool alpha = false) {
  Shape shape = grid;
  shape.push_back(std::ssize(channels));
  Image image({sample, shape, std::string("zyxc").substr(3 - grid.size()), alpha});
  for (std::int64_t c = 0; c < std::ssize(channels); ++c) image.narrow({0, c}, std::span(channels[c]));
  return image;
}

inline Cells cells_of(const Image& image, std::int64_t channel = 0, std::int64_t frame = 0) {
  Cells cells(cell_count(image.info().grid()));
  image.widen({frame, channel}, std::span(cells));
  return cells;
}

inline Image denoised(Image image, const DenoiseOptions& options = {}) {
  denoise(interpreter(), image, options);
  return image;
}

}  // namespace inspan::testing
