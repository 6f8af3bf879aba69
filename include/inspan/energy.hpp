#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace inspan {

/// Reads the hardware's own counters of energy. They count all that a chip uses, for other programs too.
class EnergyMeter {
 public:
  /// Finds the counters that this user may read: the processor packages' under `powercap` (RAPL), and NVIDIA GPUs'
  /// (NVML). It opens the GPUs' driver.
  explicit EnergyMeter(const std::filesystem::path& powercap = "/sys/class/powercap");

  /// The joules since the last call, or since it was made, for "cpu", "cuda:0" and so on. A device without a counter is
  /// left out. A processor's counter wraps around in a few minutes, so call it more often than that.
  std::map<std::string, double> lap();

 private:
  struct Counter {
    std::string device;
    std::function<double()> joules;  ///< NaN if it cannot be read.
    double wraps_at = 0;
    double last = 0;
  };

  void add_packages(const std::filesystem::path& powercap);
  void add_gpus();

  std::vector<Counter> counters_;
};

}  // namespace inspan
