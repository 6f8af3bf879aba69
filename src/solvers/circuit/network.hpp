#pragma once

#include "inspan/team.hpp"

namespace inspan::circuit {

/// Nodes with conductances to one another and to 0 V, into which currents flow. Each must have a way to 0 V.
struct Network {
  struct Link {
    std::int32_t a, b;
    double conductance;
  };
  std::vector<Link> links;
  std::vector<double> leaks, currents;
};

std::vector<double> voltages_of(Team& team, Network network, Report& report);

}  // namespace inspan::circuit
