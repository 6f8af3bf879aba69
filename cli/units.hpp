#pragma once

#include <string>

namespace inspan::cli {

/// "12.3 ms", "4.56 s", "7 min 08 s", "9 h 10 min"
std::string format_seconds(double seconds);
/// "1.50 GiB"
std::string format_bytes(double bytes);
/// "0.123", "45.6", "2345"
std::string three_figures(double value);

}  // namespace inspan::cli
