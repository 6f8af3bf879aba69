#pragma once

#include "emit/gpu_common.hpp"

namespace inspan::emit {

/// A pipeline, while it is printed. In its text `tick`, `row` and `column` place the entering vector in the tile, `x`
/// and `y` in the grid, and `c<channel>` is the vector that passes from level to level.
struct PipelineWalk {
  Text& text;
  const lower::Pass& pass;
  const lower::Pipeline& pipeline;
  const lower::Schedule& schedule;
  bool shifts;

  int pitch() const { return schedule.width / schedule.cells; }
  /// The tick at which a row entered that is `lag` behind at the present level.
  std::string row(int lag) const { return fmt::format("(tick - level * {} - {})", pipeline.latency, lag); }
  /// Of the vector's first cell, in the row that entered at some tick.
  std::string position(int axis, std::string_view tick) const;
};

/// Once for the kernel, and once for each tick.
void declare_lines(const PipelineWalk& walk);
void turn_rings(const PipelineWalk& walk);

/// All levels, for a vector that may lie in the rims of `edges`.
void print_levels(const PipelineWalk& walk, lower::Axes edges);

}  // namespace inspan::emit
