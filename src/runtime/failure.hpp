#pragma once

#include "device/device.hpp"
#include "inspan/error.hpp"

namespace inspan::runtime {

/// A member's device failed. The message starts with its name.
class DeviceFailure : public Error {
 public:
  DeviceFailure(const device::Device& device, const std::string& cause)
      : Error(device.hardware().name + ": " + cause), device_(&device) {}

  /// Only to compare with the members' devices, which outlive the run.
  const device::Device* device() const { return device_; }

 private:
  const device::Device* device_;
};

/// Returns `action()`. An Error from it is this device's failure, unless it is already another's or the caller's fault.
template <class Action>
decltype(auto) blaming(const device::Device& device, Action&& action) {
  try {
    return action();
  } catch (const DeviceFailure&) {
    throw;
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    throw DeviceFailure(device, error.what());
  }
}

}  // namespace inspan::runtime
