#include "inspan/report.hpp"

#include <algorithm>

namespace inspan {

Report& Report::operator+=(const Report& later) {
  const double total = cell_updates + later.cell_updates;
  // A team's devices keep their order, and those that open late come last.
  devices.resize(std::max(devices.size(), later.devices.size()));
  for (std::size_t i = 0; i < devices.size(); ++i) {
    DeviceReport& device = devices[i];
    const DeviceReport more = i < later.devices.size() ? later.devices[i] : DeviceReport{.name = device.name};
    device.name = more.name;
    device.share = total > 0 ? (device.share * cell_updates + more.share * later.cell_updates) / total : 0;
    device.compute_seconds += more.compute_seconds;
    device.copy_seconds += more.copy_seconds;
    device.wait_seconds += more.wait_seconds;
    device.fused_steps = std::max(device.fused_steps, more.fused_steps);
    if (!more.note.empty()) device.note = more.note;
  }
  seconds += later.seconds;
  cell_updates = total;
  passes += later.passes;
  steps += later.steps;
  for (const auto& [name, value] : later.parameters) parameters[name] = value;
  reductions = later.reductions;
  arrays = later.arrays;
  probes = later.probes;
  return *this;
}

Plan& Plan::operator+=(const Plan& later) {
  if (later.seconds > seconds || devices.empty()) {
    devices = later.devices;
    passes = later.passes;
    pass_steps = later.pass_steps;
  }
  scratch_bytes = std::max(scratch_bytes, later.scratch_bytes);
  seconds += later.seconds;
  transfer_seconds += later.transfer_seconds;
  host_bytes = std::max(host_bytes, later.host_bytes);
  return *this;
}

}  // namespace inspan
