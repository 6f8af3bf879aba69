#pragma once

#include <vector>

#include "lower/pass.hpp"

namespace inspan::plan {

/// The rows that each member of a team computes, in order. An idle member has none.
using Split = std::vector<Range>;

/// Borders fall on multiples of `granule`.
Split split_by(const std::vector<double>& weights, std::int64_t rows, std::int64_t granule = 1);

int working_members(const Split& split);
/// The first member with the most rows.
int leader_of(const Split& split);

/// The rows of a field's array that `steps` steps of a pass read to compute the rows `own` of a grid with
/// `grid_rows`; empty if the pass does not read the field. Over all members they cover the array.
///
/// A member that is not `alone` holds the rows beyond a periodic end as rows of their own, so the result may
/// reach outside the array.
Range rows_read(const lower::Pass& pass, int field, Range own, int steps, std::int64_t grid_rows,
                std::int64_t array_rows, bool alone, std::span<const std::int32_t> indices = {});

/// The rows that a member of a team stores so that `steps_left` more steps can give it the rows `own`.
Range rows_computed(const lower::Pass& pass, Range own, std::int64_t steps_left, std::int64_t grid_rows);

/// Rows of an array, and where their holder keeps them: elsewhere if they lie beyond a periodic end.
struct Transfer {
  int from = 0;
  Range rows;
  std::int64_t held_at = 0;
};

/// Where to get the rows `wanted`, given the rows that each source has. The earliest source that has a row gives it.
std::vector<Transfer> transfers(const std::vector<Range>& sources, Range wanted, std::int64_t array_rows);

/// The parts of `wanted` below and above `present`.
std::array<Range, 2> missing(Range wanted, Range present);

}  // namespace inspan::plan
