#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "inspan/array.hpp"

namespace inspan {

/// What one device did.
struct DeviceReport {
  std::string name;
  double share = 0;  ///< Of the cell updates.
  double compute_seconds = 0;
  double copy_seconds = 0;
  double wait_seconds = 0;
  int fused_steps = 0;  ///< The most steps that it took in one pass over memory.
  std::string note;     ///< Why it did less than it might have, if there is a reason to tell.
};

/// A setting that a solver was given or chose.
using Parameter = std::variant<std::int64_t, double, std::string>;

/// What a run, or a solver's sequence of runs, did.
struct Report {
  double seconds = 0;
  double cell_updates = 0;
  std::vector<DeviceReport> devices;
  std::map<std::string, Parameter> parameters;
  /// The kernel's reductions at the last step, in the order in which it returned them.
  std::vector<double> reductions;
  /// A map's results that are arrays, in the same way.
  std::vector<AnyArray> arrays;
  /// For each of Run::probes, its value after each step.
  std::vector<std::vector<double>> probes;
  /// How often the grid was streamed through the devices; 0 if it was resident.
  std::int64_t passes = 0;
  std::int64_t steps = 0;

  double gcells_per_s() const { return seconds > 0 ? 1e-9 * cell_updates / seconds : 0; }

  /// Adds a later run's times and work, and takes its parameters, reductions, arrays and probes.
  Report& operator+=(const Report& later);
};

/// Given to TeamOptions::progress several times a second.
struct Progress {
  double fraction = 0;  ///< Of the work announced by Team::expect, or else of the current run.
  double seconds_left = 0;
  std::vector<DeviceReport> devices;  ///< With their current shares.
};

/// How one device would run a job.
struct DevicePlan {
  std::string name;
  double share = 0;
  int fused_steps = 0;
  std::string strip;  ///< Its shape and unrolling, in words.
  double gcells_per_s = 0;
  std::string limit;            ///< The resource that bounds its rate: "arithmetic", "memory", "cache" or "launches".
  double bytes = 0;             ///< Of the device's own memory; the host's for a CPU.
  std::int64_t chunk_rows = 0;  ///< If the job is streamed.
};

/// What the cost model expects of a job.
struct Plan {
  double seconds = 0;           ///< With the data on the devices and the code compiled.
  double transfer_seconds = 0;  ///< To bring host arrays to the devices and back, less what streaming hides.
  double host_bytes = 0;        ///< The arrays and all buffers.
  std::vector<DevicePlan> devices;
  std::int64_t passes = 0;  ///< Over a grid that is streamed; 0 if it is resident.
  std::int64_t pass_steps = 0;
  double scratch_bytes = 0;  ///< On disk.

  /// Adds a later run's time, and keeps the larger memory and the longer run's devices and passes.
  Plan& operator+=(const Plan& later);
};

}  // namespace inspan
