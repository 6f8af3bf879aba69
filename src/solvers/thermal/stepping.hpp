#pragma once

#include "solvers/thermal/balance.hpp"

namespace inspan::thermal {

/// A step from `start` to `end`. Values that jump there are taken from within it.
struct Period {
  double start, end;

  double length() const { return end - start; }
  double at(double fraction) const;
};

/// What a step would do, if it is accepted.
struct Trial {
  double error = infinity;  ///< In kelvin.
  double generated = 0;     ///< In joules.
  double gained = 0;        ///< The same, with what came through the boundaries.
};

/// Alexander's L-stable method of third order, with three implicit stages (1977).
class Implicit {
 public:
  Implicit(Runner& run, Solid& solid, Balancer& balancer);

  /// Its stages are solved to a small part of `allowed` kelvin.
  Trial step(const AnyArray& from, const AnyArray& to, const Period& period, double allowed);

 private:
  Runner& run_;
  Solid& solid_;
  Balancer& balancer_;
  AnyArray base_;
  std::array<AnyArray, 3> slopes_;  ///< Each stage's rate, times the step.
  double last_length_ = infinity;
};

/// Meyer, Balsara and Aslam's Runge-Kutta-Legendre method of second order (2014). Its stages are the steps of one
/// kernel. It needs a fixed network, and loads that are straight in time over each step.
class Legendre {
 public:
  Legendre(Runner& run, Solid& solid, const AnyArray& temperature);

  /// The fewest that are stable.
  std::int64_t stages_for(double seconds) const;
  Trial step(const AnyArray& from, const AnyArray& to, const Period& period);

 private:
  std::vector<double> find_rate(const AnyArray& rate, const AnyArray& temperature);

  Runner& run_;
  Solid& solid_;
  Network network_;  ///< Without capacities.
  AnyArray inverse_, change_, older_, mean_, first_rate_, last_rate_;
  std::optional<AnyArray> drift_;
  double fastest_ = 0;  ///< A bound on the rate at which any mode decays.
};

}  // namespace inspan::thermal
