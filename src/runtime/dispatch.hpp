#pragma once

#include "runtime/crew.hpp"

namespace inspan::runtime {

/// Opening a GPU is repaid only by a job that would otherwise take this long.
inline constexpr double worth_an_accelerator_seconds = 0.6;

/// A stretch of a run that one Step serves.
struct Stretch {
  const Shape& shape;
  std::int64_t steps;
  /// Steps like these that the team can expect to take on these arrays, these included.
  double horizon;
};

/// Which members can work on a stretch, and how fast.
struct Readiness {
  std::vector<plan::Runner> runners;
  std::vector<bool> compiled;
};

/// Starts compilers and opens accelerators as far as the work ahead repays it. It waits only if nobody could work
/// otherwise, if the split is fixed, or if told to.
Readiness get_ready(Crew& crew, Step& step, const Stretch& stretch, bool wait);

/// What a row of the grid takes of a device's memory, and what moving to a split costs.
struct Residence {
  double row_bytes = 0;
  std::function<std::int64_t(const Device&)> bytes_on;
  /// What must cross a device's link, now and at the end of the run, for it to work on some rows.
  std::function<std::int64_t(const Device&, Range, bool in_hosts_arrays)> bytes_to_move;
};

/// The first working member that shares the host's memory works in the host's arrays. -1 if there is none.
int first_on_host(const Crew& crew, const plan::Split& split);

double move_seconds(const Crew& crew, const plan::Split& split, const Residence& residence);

/// Bytes of a field's array for each cell of the grid.
double bytes_per_cell(const ir::FieldInfo& field, int rank);

/// Bytes for each row of the grid, with the second buffers that the step needs.
double bytes_per_row(const ir::Trace& trace, const Step& step, const Shape& shape);

/// The most rows that each member can hold.
std::vector<std::int64_t> capacities(const Crew& crew, std::int64_t rows, const Residence& residence);

/// The split under the team's policy, or none if the grid does not fit.
std::optional<plan::Split> choose_split(const Crew& crew, const Step& step, const Stretch& stretch,
                                        const std::vector<plan::Runner>& runners, const Residence& residence);

/// The cells that one member stores on each axis.
Index3 slab_size(const Shape& shape, Range rows);

/// How far a step carries information along the axis that is split.
int split_reach(const Step& step);

}  // namespace inspan::runtime
