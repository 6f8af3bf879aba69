#pragma once

#include <string>

#include "inspan/team.hpp"
#include "plan/balancer.hpp"

// Drives the real balancer with invented devices, in simulated time.
namespace simulator {

/// Some equal devices.
struct Devices {
  double rate = 1e6;  ///< Rows times steps a second.
  int count = 1;
  double belief = 1;  ///< The cost model's rate over the true one.
  int depth = 12;     ///< The steps in a launch.
  double launch_seconds = 10e-6;
  /// To the host. Without one, a device works in the host's memory and copies its halos itself.
  double link_bytes_per_s = 0;
  double ready_seconds = 0;  ///< When it can first work.
  double noise = 0.01;       ///< The standard deviation of a round's time, as a part of it.
  double stalls_per_s = 0;
  double stall_seconds = 0;
  /// Its speed as a part of `rate`, at some time and under some split: throttling, or a shared resource.
  std::function<double(double, const inspan::plan::Split&)> speed{};
  /// If not 0, it works in the same buffers as the others of which this is true, and at its rate takes this part of
  /// their memory's bandwidth.
  double bus_share = 0;
};

struct Scenario {
  std::string name;
  std::vector<Devices> devices;
  std::int64_t steps = 0;
  std::int64_t rows = 16384;
  double row_bytes = 65536;
  /// Whether the grid starts and ends on the host. If not, it starts where the first epoch wants it.
  bool from_host = false;
  bool ranks = false;  ///< Then members move their rows at the same time, and trade halos only between rounds.
};

struct Result {
  double seconds = 0;
  int epochs = 0;
  int moves = 0;  ///< Epochs whose split is not that of the one before.
  int most_working = 0;
  inspan::plan::Split last_split;
};

/// The same seed gives the same result.
Result simulate(const Scenario& scenario, inspan::Balance balance, unsigned seed);

/// The time of the member that is fastest alone.
double best_member_seconds(const Scenario& scenario, unsigned seed);
/// The time if every member worked at its own speed throughout, and nothing had to be copied. Members that
/// share their memory are slowed alike.
double ideal_seconds(const Scenario& scenario);

}  // namespace simulator
