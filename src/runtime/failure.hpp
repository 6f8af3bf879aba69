#pragma once

#include "device/device.hpp"
#include "inspan/error.hpp"

namespace inspan::runtime {

/// A member's device failed. The message starts with its name.
class DeviceFailure : public Error {
 public:
  DeviceFailure(device::Device& device, const std::string& cause)
      : Error(device.hardware().name + ": " + cause),
        device_(&device),
        cause_start_(device.hardware().name.size() + 2) {}

  /// It lasts as long as its team does, or an array that has rows on it.
  device::Device* device() const { return device_; }
  /// Its first line.
  std::string cause() const {
    const std::string text = what() + cause_start_;
    return text.substr(0, text.find('\n'));
  }

 private:
  device::Device* device_;
  std::size_t cause_start_;
};

/// A device refused memory, before any work that needed it was queued. It may well be sound.
class NoRoom : public DeviceFailure {
 public:
  using DeviceFailure::DeviceFailure;
};

/// Returns `action()`. An Error from it is this device's failure, unless it is already another's or the caller's fault.
template <class Failure = DeviceFailure, class Action>
decltype(auto) blaming(device::Device& device, Action&& action) {
  try {
    return action();
  } catch (const DeviceFailure&) {
    throw;
  } catch (const InputError&) {
    throw;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    throw Failure(device, error.what());
  }
}

/// Throws DeviceFailure if the device is lost, which it may also have shown by refusing memory.
inline void require_answer(device::Device& device) {
  blaming(device, [&] { device.record(device::Queue::compute)->finish(); });
}

}  // namespace inspan::runtime
