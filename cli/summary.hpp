#pragma once

#include "inspan/devices.hpp"
#include "item.hpp"
#include "timing.hpp"

namespace inspan::cli {

// Text for people. Each result ends with a newline.

/// How the input was read, the parameters, and where the result went.
std::string describe_item(const Item& item);
std::string describe_plans(const std::vector<Item>& items);
std::string describe_devices(const std::vector<DeviceStatus>& devices);
/// Under a heading if it is the first of its job. A team is compared with the lines before it.
std::string describe_last_timing(const std::vector<Timing>& timings);
/// Empty if nothing is missing.
std::string describe_missing_energy(const std::vector<Timing>& timings);

}  // namespace inspan::cli
