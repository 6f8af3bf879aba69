#pragma once

#include "inspan/devices.hpp"
#include "item.hpp"

namespace inspan::cli {

// Text for people. Each result ends with a newline.

/// How the input was read, the parameters, and where the result went.
std::string describe_item(const Item& item);
/// The time, the rate and each device's part.
std::string describe_report(const Report& report);
std::string describe_plans(const std::vector<Item>& items);
std::string describe_devices(const std::vector<DeviceStatus>& devices);

}  // namespace inspan::cli
