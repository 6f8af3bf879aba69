#pragma once

#include <cmath>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string>

#include "inspan/inspan.hpp"

namespace examples {

/// Prints a result beside what the physics says, and throws if they differ by more than `tolerance`.
inline void expect(const std::string& what, double result, double expected, double tolerance) {
  std::cout << what << ": " << result << " (expected " << expected << " +- " << tolerance << ")\n";
  if (!(std::abs(result - expected) <= tolerance)) throw std::runtime_error(what + " is out of tolerance");
}

inline double total(const inspan::Array<float>& array) {
  const auto cells = array.read();
  return std::accumulate(cells.begin(), cells.end(), 0.0);
}

/// Sets each cell of a 2D array to `value(y, x)`.
template <class Function>
void fill(inspan::Array<float>& array, const Function& value) {
  const auto width = array.shape()[1];
  const auto cells = array.write();
  for (std::int64_t i = 0; i < array.size(); ++i) cells[i] = static_cast<float>(value(i / width, i % width));
}

}  // namespace examples
