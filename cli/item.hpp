#pragma once

#include <vector>

#include "arguments.hpp"

namespace inspan::cli {

/// One input of a job, and what became of it.
struct Item {
  Path input{};   ///< Empty for a built-in field.
  Path output{};  ///< Empty if the result is not kept.
  ImageInfo info{};
  /// The other files that it reads and writes.
  std::vector<Path> also_read{};
  std::vector<Path> also_written{};
  std::string remark{};                 ///< On how it was read.
  std::vector<std::string> not_kept{};  ///< By the output's format.
  Plan plan{};
  Report report{};
  /// Of a case file, once it is solved. Copies of the item share it.
  std::shared_ptr<std::optional<thermal::Result>> answer{};
  bool skipped = false;  ///< It was finished before the checkpoint.
};

/// The sum of the items' reports, with the parameters that all of them share.
Report total_report(const std::vector<Item>& items);
Plan total_plan(const std::vector<Item>& items);

}  // namespace inspan::cli
