#pragma once

#include "inspan/report.hpp"
#include "inspan/types.hpp"

namespace inspan::cli {

/// One line of `inspan bench`.
struct Timing {
  std::string job;
  Shape shape;
  std::string devices;
  Report report;
  std::map<std::string, double> joules;  ///< Of the chips that took part and have a counter.
};

}  // namespace inspan::cli
