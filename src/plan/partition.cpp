#include "plan/partition.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "lower/footprint.hpp"

namespace inspan::plan {
namespace {

/// The rows that hold the positions `read`, once a rule that is not periodic has been applied.
Range fold_inward(const Boundary& boundary, int axis, Range read, std::int64_t rows) {
  if (read.lo <= -rows || read.hi >= 2 * rows) return {0, rows};
  Range held;
  for (const std::int64_t end : {read.lo, read.hi - 1}) {
    const std::int64_t nearest = std::clamp<std::int64_t>(end, 0, rows - 1);
    const std::int64_t source = lower::source_position(boundary, axis, end, rows);
    held = held | Range{nearest, nearest + 1} | (source < 0 ? Range{} : Range{source, source + 1});
  }
  return held;
}

/// Those that the entries `read` name, and a share of the rest that is never empty.
Range rows_indexed(std::span<const std::int32_t> indices, Range own, Range read, std::int64_t array_rows) {
  const auto border = [&](std::int64_t row) -> std::int64_t {
    return row == 0 ? 0 : std::max(std::ranges::max(indices.first(row)), 0);
  };
  Range rows{border(own.lo), own.hi == std::ssize(indices) ? array_rows : border(own.hi) + 1};
  read = read & Range{0, std::ssize(indices)};
  for (std::int64_t entry = read.lo; entry < read.hi; ++entry) {
    if (indices[entry] >= 0) rows = rows | Range{0, 1}.moved(indices[entry]);
  }
  return rows;
}

}  // namespace

Split split_by(const std::vector<double>& weights, std::int64_t rows, std::int64_t granule) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  Split split;
  double before = 0;
  std::int64_t border = 0;
  for (const double weight : weights) {
    before += weight;
    const std::int64_t nearest =
        std::llround(before / total * static_cast<double>(rows) / static_cast<double>(granule)) * granule;
    const std::int64_t next = before >= total ? rows : std::min(nearest, rows);
    split.push_back({std::exchange(border, next), next});
  }
  return split;
}

int working_members(const Split& split) {
  return static_cast<int>(std::count_if(split.begin(), split.end(), [](Range rows) { return !rows.empty(); }));
}

int leader_of(const Split& split) {
  return static_cast<int>(std::ranges::max_element(split, {}, &Range::size) - split.begin());
}

Range rows_read(const lower::Pass& pass, int field, Range own, int steps, std::int64_t grid_rows,
                std::int64_t array_rows, bool alone, std::span<const std::int32_t> indices) {
  const int axis = split_axis(pass.rank);
  const Range cone = pass.needed(axis, own, steps, grid_rows);
  Range all;
  for (const lower::Channel& channel : pass.channels) {
    const lower::Input& input = channel.input;
    if (channel.entry < 0 || input.field != field) continue;
    if (alone) return {0, array_rows};
    const Range read{lower::scaled_position(input, axis, cone.lo),
                     lower::scaled_position(input, axis, cone.hi - 1) + 1};
    if (!indices.empty()) {
      all = all | rows_indexed(indices, own, read, array_rows);
      continue;
    }
    const auto border = [&](std::int64_t row) {
      return row == grid_rows ? array_rows
                              : std::min(lower::scaled_position({.scale = input.scale}, axis, row), array_rows);
    };
    all = all | Range{border(own.lo), border(own.hi)} |
          (lower::is_periodic(input.boundary, axis) ? read : fold_inward(input.boundary, axis, read, array_rows));
  }
  return all;
}

Range rows_computed(const lower::Pass& pass, Range own, std::int64_t steps_left, std::int64_t grid_rows) {
  const int axis = split_axis(pass.rank);
  const Range cone = pass.needed(axis, own, static_cast<int>(steps_left), grid_rows);
  return pass.periodic[axis] ? cone : cone & Range{0, grid_rows};
}

std::vector<Transfer> transfers(const std::vector<Range>& sources, Range wanted, std::int64_t array_rows) {
  std::vector<Transfer> result;
  for (std::int64_t next = wanted.lo; next < wanted.hi; next += result.back().rows.size()) {
    const std::int64_t row = floor_mod(next, array_rows);
    const auto source = std::find_if(sources.begin(), sources.end(), [&](Range rows) { return rows.contains(row); });
    if (source == sources.end()) throw std::logic_error("a row of an array is valid nowhere");
    result.push_back({static_cast<int>(source - sources.begin()),
                      {row, std::min({source->hi, array_rows, row + wanted.hi - next})},
                      next});
  }
  return result;
}

std::array<Range, 2> missing(Range wanted, Range present) {
  if ((wanted & present).empty()) return {wanted, {}};
  return {Range{wanted.lo, present.lo}, Range{present.hi, wanted.hi}};
}

}  // namespace inspan::plan
