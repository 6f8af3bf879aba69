// The heat equation's explicit step.
#include "inspan/heat.hpp"
#include "solvers/common.hpp"

namespace inspan {
namespace {

Rule rule_of(HeatBoundary boundary) {
  if (boundary == HeatBoundary::fixed) return Boundary::fixed;
  return boundary == HeatBoundary::insulated ? Boundary::clamp : Boundary::periodic;
}

/// Every partial sum of a constant field is the constant times a power of two, so its Laplacian is exactly zero.
/// The first axis comes last, because a fused step waits for the step before it to give that neighbour.
Expr laplacian(const Expr& u, int rank) {
  const auto neighbours = [&](int axis) { return u.shift(axis, -1) + u.shift(axis, 1); };
  if (rank == 1) return fma(-2.0, u, neighbours(0));
  if (rank == 2) return fma(-4.0, u, neighbours(1)) + neighbours(0);
  return fma(-6.0, u, neighbours(2) + neighbours(1)) + neighbours(0);
}

Kernel record(Type type, int rank, HeatBoundary boundary) {
  Tracer tracer;
  const Expr u = tracer.field(type, rule_of(boundary));
  const Expr fourier = tracer.param(type);
  tracer.phase({fma(fourier, laplacian(u, rank), u)});
  return tracer.finish();
}

}  // namespace

const Kernel& heat_kernel(Type type, int rank, HeatBoundary boundary) {
  solvers::require_floating("heat", type);
  solvers::require_rank("heat", rank, 1);
  return solvers::recorded_once<record>(type, rank, boundary);
}

}  // namespace inspan
