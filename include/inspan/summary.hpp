#pragma once

#include "inspan/devices.hpp"
#include "inspan/report.hpp"

// Text for people, as the command prints it.
namespace inspan {

/// "12.3 ms", "4.56 s", "7 min 08 s", "9 h 10 min"
std::string format_seconds(double seconds);
/// "1.50 GiB"
std::string format_bytes(double bytes);
/// "0.123", "45.6", "2345"
std::string three_figures(double value);
/// "2G", "1.5 GB", "512m" or "4GiB". A bare K, M, G or T is a power of 1,000. Throws InputError.
std::int64_t parse_bytes(std::string_view text);

// Each of these is whole lines.

std::string summary_line(std::string_view label, std::string_view text);
std::string describe(const std::map<std::string, Parameter>& parameters);
/// The time, the rate and each device's part.
std::string describe(const Report& report);
std::string describe(const DevicePlan& device);
/// The time and the memory, without the devices.
std::string describe(const Plan& plan);
std::string describe(const DeviceStatus& device);

}  // namespace inspan
