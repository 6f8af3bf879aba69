// The denoising models' steps. The border is replicated, so nothing flows through it.
#include <cmath>
#include <numbers>

#include "inspan/denoise.hpp"
#include "inspan/maths.hpp"
#include "solvers/common.hpp"
#include "solvers/denoise/models.hpp"

namespace inspan {
namespace {

using namespace solvers;

/// d g(d). Work on kappa alone is hoisted out of the loop.
Expr flux(EdgeStop edge_stop, const Expr& d, const Expr& kappa) {
  if (edge_stop == EdgeStop::exponential) {
    const Expr c = -std::numbers::log2e / square(kappa);
    return d * exp2(c * d * d);
  }
  const Expr c = 1.0 / square(kappa);
  if (edge_stop == EdgeStop::rational) return d * fast_reciprocal(min(fma(c * d, d, 1.0), 1e30));
  const double root_half = std::sqrt(0.5);
  return d * square(max(fma(-0.5 * root_half * c * d, d, root_half), 0.0));
}

Kernel record_perona_malik(Type type, int rank, EdgeStop edge_stop, bool spaced) {
  Tracer tracer;
  const Expr u = tracer.field(type, Boundary::clamp);
  const Expr kappa = tracer.param(type);
  const Expr dt = tracer.param(type);
  std::vector<Expr> spacing;
  while (spaced && std::ssize(spacing) < rank) spacing.push_back(tracer.param(type));
  const auto inflow = [&](int axis) {
    const Expr ahead = flux(edge_stop, u.shift(axis, 1) - u, spaced ? kappa * spacing[axis] : kappa);
    const Expr net = ahead - ahead.shift(axis, -1);
    return spaced ? 1.0 / square(spacing[axis]) * net : net;
  };
  Expr divergence = inflow(rank - 1);
  for (int axis = rank - 2; axis >= 0; --axis) divergence += inflow(axis);
  tracer.phase({fma(dt, divergence, u)});
  return tracer.finish();
}

/// Twice the central difference. The callers fold the halves into their constants.
Expr across(const Expr& u, int axis) { return u.shift(axis, 1) - u.shift(axis, -1); }
Expr beside(const Expr& u, int axis) { return u.shift(axis, 1) + u.shift(axis, -1); }

/// M_t = cbrt(M_xx M_y^2 - 2 M_x M_y M_xy + M_yy M_x^2) / (1 + |grad M|)
Kernel record_brightness(Type type, int rank) {
  Tracer tracer;
  const Expr m = tracer.field(type, Boundary::clamp);
  const Expr dt = tracer.param(type);
  const int y = rank - 2, x = rank - 1;
  const Expr m_x2 = across(m, x), m_y2 = across(m, y), m_xy4 = across(m_y2, x);
  const Expr m_xx = fma(-2.0, m, beside(m, x)), m_yy = fma(-2.0, m, beside(m, y));
  const Expr xx4 = square(m_x2), yy4 = square(m_y2);
  const Expr bend4 = fma(m_xx, yy4, fma(m_yy, xx4, -0.5 * m_x2 * m_y2 * m_xy4));
  const Expr speed = cbrt(bend4) * fast_reciprocal(fma(0.5, sqrt(xx4 + yy4), 1.0));
  constexpr double cbrt_of_quarter = 0.6299605249474366;
  tracer.phase({fma(cbrt_of_quarter * dt, speed, m)});
  return tracer.finish();
}

/// C_t = Laplacian(C) + C |grad C|^2, and then back to unit length.
Kernel record_chromaticity(Type type, int rank) {
  Tracer tracer;
  std::vector<Expr> c;
  for (int colour = 0; colour < 3; ++colour) c.push_back(tracer.field(type, Boundary::clamp));
  const Expr dt = tracer.param(type);
  const int y = rank - 2, x = rank - 1;
  const auto sum_over_colours = [&](const auto& term) { return term(c[0]) + term(c[1]) + term(c[2]); };
  const Expr gradient4 = sum_over_colours([&](const Expr& u) { return square(across(u, x)) + square(across(u, y)); });
  const Expr own_weight = fma(0.25, gradient4, -4.0);
  for (Expr& u : c) u = fma(dt, fma(own_weight, u, beside(u, x) + beside(u, y)), u);
  const Expr inverse_length = fast_rsqrt(sum_over_colours(square));
  for (Expr& u : c) u *= inverse_length;
  tracer.phase(c);
  return tracer.finish();
}

}  // namespace

const Kernel& perona_malik_kernel(Type type, int rank, EdgeStop edge_stop) {
  require_floating("perona-malik", type);
  require_rank("perona-malik", rank, 1);
  return recorded_once<record_perona_malik>(type, rank, edge_stop, false);
}

const Kernel& solvers::spaced_perona_malik_kernel(Type type, int rank, EdgeStop edge_stop) {
  return recorded_once<record_perona_malik>(type, rank, edge_stop, true);
}

const Kernel& brightness_kernel(Type type, int rank) {
  require_floating("brightness", type);
  require_rank("brightness", rank, 2);
  return recorded_once<record_brightness>(type, rank);
}

const Kernel& chromaticity_kernel(Type type, int rank) {
  require_floating("brightness", type);
  require_rank("brightness", rank, 2);
  return recorded_once<record_chromaticity>(type, rank);
}

}  // namespace inspan
