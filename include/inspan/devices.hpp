#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace inspan {

/// A device of this machine, or a kind of device that could not be used.
struct DeviceStatus {
  std::string name;         ///< As TeamOptions::devices takes it.
  std::string description;  ///< "NVIDIA H100 80GB HBM3, 132 multiprocessors"
  std::int64_t memory_bytes = 0;
  bool usable = false;
  bool in_default_team = false;
  std::string problem;  ///< The real cause and the remedy, if it is unusable, left out, or slower than it could be.
};

/// Opens every driver to look, which can take a good part of a second.
std::vector<DeviceStatus> devices();

}  // namespace inspan
