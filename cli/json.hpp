#pragma once

#include "inspan/devices.hpp"
#include "item.hpp"
#include "timing.hpp"

namespace inspan::cli {

// Text for programs. Bytes of a file's name that are not UTF-8 become U+FFFD.

std::string report_json(const std::vector<Item>& items);
std::string plan_json(const std::vector<Item>& items);
std::string devices_json(const std::vector<DeviceStatus>& devices);
std::string timings_json(const std::vector<Timing>& timings);

}  // namespace inspan::cli
