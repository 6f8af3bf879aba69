#pragma once

#include <functional>

#include "item.hpp"

namespace inspan::cli {

/// What a command does with each item.
struct Solver {
  /// Throws InputError at a bad setting, or an item that cannot fit in memory.
  std::function<Plan(Team&, const Item&)> explain;
  /// The shape and type of the item's output, if that is an image.
  std::function<ImageInfo(const Item&)> result;
  /// Reads, computes and writes.
  std::function<Report(Team&, const Item&, const Checkpoint&)> solve;
};

/// Checks every item and every output path before it computes anything. Then it solves the items in turn, or only
/// explains them, and tells the user. `folder`, if not empty, holds the outputs and is created if need be.
void run_job(const JobFlags& flags, std::vector<Item> items, const Solver& solver, const Path& folder = {});

}  // namespace inspan::cli
