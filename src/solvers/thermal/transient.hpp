#pragma once

#include "inspan/thermal.hpp"
#include "solvers/thermal/stepping.hpp"

namespace inspan::thermal {

/// Takes a field through time, with steps that keep to the case's tolerance. A step is explicit unless the grid is so
/// stiff that it would take too many stages.
class Transient {
 public:
  Transient(Runner& run, Solid& solid, Balancer& balancer, const AnyArray& initial);

  /// Throws Error if the steps shrink to nothing.
  void advance_to(double reading);

  const AnyArray& temperature() const { return now_; }
  /// But for the imbalance. Returns also the heat that the cells have gained or lost, each counted as a gain.
  std::pair<Energy, double> energy() const;
  std::map<std::string, Parameter> parameters() const;

 private:
  void advance_smoothly(double stop, double reading);
  void foresee(double stop);
  double tolerance() const;
  double distance(const AnyArray& a, const AnyArray& b);
  void announce();

  Runner& run_;
  Solid& solid_;
  const Model& model_;
  Balancer& balancer_;
  AnyArray initial_, now_, next_;
  std::optional<Implicit> implicit_;
  std::optional<Legendre> legendre_;
  std::vector<double> stops_;
  double time_ = 0, dt_ = infinity;
  /// The largest change of a temperature so far, and one that is expected before the next stop.
  double change_ = 0, foreseen_ = 0;
  double generated_ = 0, gained_ = 0;
  std::int64_t implicit_steps_ = 0, explicit_steps_ = 0, stages_ = 0, rejected_ = 0;
};

}  // namespace inspan::thermal
