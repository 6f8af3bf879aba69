#pragma once

#include <array>
#include <functional>

#include "solvers/support.hpp"

// Each model's step as a plain loop over its textbook formula, with none of the engine.
namespace inspan::testing::plain {

/// Reads a grid at an offset from one cell.
struct Neighbourhood {
  const Cells& cells;
  const Shape& shape;
  const Shape& position;
  bool wraps = false;

  double operator()(int axis = 0, int offset = 0, int other_axis = 0, int other_offset = 0) const {
    std::int64_t cell = 0;
    for (int a = 0; a < std::ssize(shape); ++a) {
      const std::int64_t i = position[a] + (a == axis ? offset : 0) + (a == other_axis ? other_offset : 0);
      cell = cell * shape[a] + (wraps ? (i + shape[a]) % shape[a] : std::clamp<std::int64_t>(i, 0, shape[a] - 1));
    }
    return cells[cell];
  }
};

inline Cells heat(const Cells& cells, const Shape& shape, double fourier, HeatBoundary boundary) {
  return tabulate(shape, [&](const Shape& at) {
    const Neighbourhood u{cells, shape, at, boundary == HeatBoundary::periodic};
    double laplacian = 0;
    for (int a = 0; a < std::ssize(shape); ++a) {
      if (boundary == HeatBoundary::fixed && (at[a] == 0 || at[a] == shape[a] - 1)) return u();
      laplacian += u(a, -1) - 2 * u() + u(a, 1);
    }
    return u() + fourier * laplacian;
  });
}

inline double conductance(EdgeStop edge_stop, double s) {
  if (edge_stop == EdgeStop::exponential) return std::exp(-s * s);
  if (edge_stop == EdgeStop::rational) return 1 / (1 + s * s);
  return s * s <= 2 ? 0.5 * std::pow(1 - s * s / 2, 2) : 0;
}

inline Cells perona_malik(const Cells& cells, const Shape& shape, double kappa, double dt, EdgeStop edge_stop) {
  return tabulate(shape, [&](const Shape& at) {
    const Neighbourhood u{cells, shape, at};
    double inflow = 0;
    for (int a = 0; a < std::ssize(shape); ++a) {
      for (const double d : {u(a, -1) - u(), u(a, 1) - u()}) inflow += d * conductance(edge_stop, d / kappa);
    }
    return u() + dt * inflow;
  });
}

inline Cells brightness(const Cells& cells, const Shape& shape, double dt) {
  const int x = static_cast<int>(shape.size()) - 1, y = x - 1;
  return tabulate(shape, [&](const Shape& at) {
    const Neighbourhood m{cells, shape, at};
    const double m_x = (m(x, 1) - m(x, -1)) / 2, m_y = (m(y, 1) - m(y, -1)) / 2;
    const double m_xx = m(x, 1) - 2 * m() + m(x, -1), m_yy = m(y, 1) - 2 * m() + m(y, -1);
    const double m_xy = (m(x, 1, y, 1) - m(x, 1, y, -1) - m(x, -1, y, 1) + m(x, -1, y, -1)) / 4;
    return m() +
           dt * std::cbrt(m_xx * m_y * m_y - 2 * m_x * m_y * m_xy + m_yy * m_x * m_x) / (1 + std::hypot(m_x, m_y));
  });
}

using Colours = std::array<Cells, 3>;

inline Cells lengths(const Colours& c) {
  Cells length(c[0].size());
  for (std::size_t i = 0; i < length.size(); ++i) length[i] = std::hypot(c[0][i], c[1][i], c[2][i]);
  return length;
}

inline Colours normalised(Colours colours) {
  const Cells length = lengths(colours);
  for (Cells& c : colours) std::ranges::transform(c, length, c.begin(), std::divides{});
  return colours;
}

inline Colours chromaticity(const Colours& colours, const Shape& shape, double dt) {
  Colours next;
  for (int k = 0; k < 3; ++k) {
    next[k] = tabulate(shape, [&](const Shape& at) {
      double gradient_squared = 0;
      for (const Cells& cells : colours) {
        const Neighbourhood c{cells, shape, at};
        gradient_squared += std::pow((c(0, 1) - c(0, -1)) / 2, 2) + std::pow((c(1, 1) - c(1, -1)) / 2, 2);
      }
      const Neighbourhood c{colours[k], shape, at};
      return c() + dt * (c(0, 1) + c(0, -1) + c(1, 1) + c(1, -1) - 4 * c() + c() * gradient_squared);
    });
  }
  return normalised(next);
}

}  // namespace inspan::testing::plain
