#pragma once

#include <string>
#include <vector>

#include "inspan/summary.hpp"
#include "inspan/types.hpp"

namespace inspan::cli {

// The values of flags. Each throws InputError, saying what it expected.

/// A decimal whole number, zero or more.
std::int64_t parse_count(std::string_view text);
/// A finite number.
double parse_number(std::string_view text);
/// "0.3,0.7"
std::vector<double> parse_numbers(std::string_view text);
/// "7,8"
std::vector<std::int64_t> parse_counts(std::string_view text);
/// "20x3x480x640"
Shape parse_shape(std::string_view text);
/// The same, with 1 to 3 axes.
Shape parse_size(std::string_view text);
/// Anything but nothing, which is what an unset shell variable gives.
std::string parse_text(std::string_view text);

}  // namespace inspan::cli
