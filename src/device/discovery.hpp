#pragma once

#include "device/device.hpp"

namespace inspan::device {

struct Turn {
  int place = 0;
  int count = 1;
};

/// A process's part of a machine that it shares with other ranks.
struct Lot {
  std::vector<int> cores{};  ///< For a CPU device that names none. Empty means all.
  Turn gpus{};               ///< The default team's accelerators are dealt out in turn.
};

/// Opens each device of a list such as "cpu@0-3,cuda:0". Throws InputError if one is misspelt, absent or unusable.
std::vector<std::shared_ptr<Device>> open_devices(const std::string& names, const std::string& fpga_binary = "",
                                                  const Lot& lot = {});

/// The default team's devices besides the CPU. It starts their drivers, which takes a good part of a second.
std::vector<std::shared_ptr<Device>> open_accelerators(bool with_opencl, Turn turn = {});
/// Whether this process has opened one before, so that doing it again is quick.
bool accelerators_have_started();

}  // namespace inspan::device
