#pragma once

#include "solvers/thermal/multigrid.hpp"
#include "solvers/thermal/solid.hpp"

namespace inspan::thermal {

/// Finds the temperatures at which the heat into each cell is shift * capacity * (T - base): a steady state, or an
/// implicit stage. It takes conjugate gradients under multigrid, and makes a nonlinear case linear again and again.
class Balancer {
 public:
  Balancer(Runner& run, Solid& solid);

  /// Improves `x` until the residual is the case's share of the heat that crosses the surfaces and leaves the sources.
  /// Throws Error if it cannot.
  void settle(const AnyArray& x);
  /// Improves `x` until its error is about `kelvin`. Returns the watts that then enter, or nothing if it cannot.
  std::optional<double> settle(const AnyArray& x, double time, double shift, const AnyArray& base, double kelvin);
  /// The same, only to within about a tenth of the change.
  void approach(const AnyArray& x, double time, double shift, const AnyArray& base);
  /// The largest temperature that one cycle gives for the heat shift * capacity * (the sum of these).
  double filtered(double shift, const std::array<std::pair<AnyArray, double>, 3>& terms);

  std::int64_t iterations = 0;
  double residual = 0;  ///< Relative, after a steady state.

 private:
  /// Root sums of squares, in watts, and then plain sums.
  struct Measure {
    double residual, entering, rounding, surplus, losses;
  };
  /// The iteration ends at whichever comes first.
  struct Goal {
    double residual, kelvin;
  };

  void update(const AnyArray& x, double time, bool steady);
  Measure measure(const AnyArray& x, const AnyArray& base, double shift);
  /// Returns the first estimate of the error, in kelvin.
  double iterate(const AnyArray& x, double shift, double norm, const Goal& goal);
  void conserve(const AnyArray& x, const Measure& found);

  Runner& run_;
  Solid& solid_;
  const Network& network_;
  std::optional<Multigrid> multigrid_;
  AnyArray r_, p_, q_;
  double scale_ = 1;  ///< From r to the multigrid's input.
  int stale_ = 0;     ///< Changes of the network since the multigrid was made.
};

}  // namespace inspan::thermal
