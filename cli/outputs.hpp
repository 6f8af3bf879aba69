#pragma once

#include "item.hpp"

namespace inspan::cli {

/// Throws InputError if an output, the report, the trace, the checkpoint or the comparison would replace an input or
/// another output. With `overwrite`, an item's output may be its own input.
void require_distinct_paths(const std::vector<Item>& items, const JobFlags& flags);

/// Creates a folder and its parents, and at its end removes those of them that stayed empty.
class OutputFolder {
 public:
  /// An empty path asks for nothing. Throws InputError if the folder cannot be created.
  explicit OutputFolder(const Path& path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

 private:
  std::vector<Path> created_;
};

}  // namespace inspan::cli
