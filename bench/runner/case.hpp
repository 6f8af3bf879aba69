#pragma once

#include <string>
#include <string_view>

#include "inspan/boundary.hpp"

namespace bench {

/// One job to time.
struct Case {
  std::string member;
  inspan::Shape shape;
  inspan::Type type = inspan::Type::float32;
  inspan::Rule rule;
  std::int64_t steps = 96;
  std::int64_t receivers = 0;  ///< With any, the run also has a source.
  bool fast_math = false;
};

/// Reads MEMBER:SHAPE:PRECISION:RULE[:steps=N][:receivers=N][:fast-math]. Throws InputError.
Case parse_case(const std::string& text);

/// Throws InputError unless the text is a whole number above zero.
std::int64_t parse_count(std::string_view text);

}  // namespace bench
