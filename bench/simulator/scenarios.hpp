#pragma once

#include "simulator.hpp"

namespace simulator {

/// A scenario, with what the tests ask of the dynamic balancer in it.
struct Example {
  Scenario scenario;
  double least_of_ideal = 0;
  int most_moves = 0;
};

const std::vector<Example>& examples();

/// 1 to 64 devices with speeds up to 100:1, and a mix of all the troubles in the examples.
Scenario random_scenario(unsigned seed);

/// Equal ranks on a network of 100 Gbit/s.
Scenario cluster(int nodes, bool gpus);

}  // namespace simulator
