#pragma once

#include <cstddef>
#include <string>

#include "inspan/report.hpp"

namespace inspan::cli {

/// One line on standard error, which is redrawn in place and never wraps.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  static bool has_terminal();

  void start_item(std::size_t index, std::size_t count);
  void draw(const Progress& progress);
  void erase();

 private:
  std::string label_;
  int drawn_columns_ = 0;
};

}  // namespace inspan::cli
