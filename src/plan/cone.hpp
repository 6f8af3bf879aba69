#pragma once

#include <span>

#include "plan/partition.hpp"

namespace inspan::plan {

using Passes = std::span<const std::shared_ptr<const lower::Pass>>;

/// How far the passes of a step reach along the axis that is split.
struct Reach {
  Reach(const ir::Trace& trace, Passes all);

  /// The most rows on either side of a chunk that its steps read, as rows of the grid.
  std::int64_t margin(std::int64_t steps) const { return steps * step + fixed; }

  std::vector<std::array<int, 2>> passes;  ///< Each one's, below and above.
  std::int64_t step = 0;
  std::int64_t fixed = 0;  ///< For the read-only fields of a kernel that loads every cell that it reads.
  bool periodic = false;
  /// Rows beyond a periodic end can be read but not computed, since the fields do not all wrap alike.
  bool one_pass_at_a_time = false;
};

/// The rows on which a chunk depends when it takes some steps with no help: fewer after each pass.
class Cone {
 public:
  Cone(Passes passes, const Reach& reach, Range own, std::int64_t steps, std::int64_t grid_rows)
      : passes_(passes), reach_(reach), own_(own), steps_(steps), grid_rows_(grid_rows) {}

  /// What a pass must store in a step, counted from 0. It may lie beyond a periodic end.
  Range computed(std::int64_t step, int pass) const;
  /// What the first step reads of a field's array, and so all that any does.
  Range read(int field, std::int64_t array_rows) const;

 private:
  bool alone() const { return own_.size() == grid_rows_; }

  Passes passes_;
  const Reach& reach_;
  Range own_;
  std::int64_t steps_;
  std::int64_t grid_rows_;
};

}  // namespace inspan::plan
