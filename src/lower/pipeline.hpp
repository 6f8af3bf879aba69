#pragma once

#include "lower/pass.hpp"

namespace inspan::lower {

/// Where a class of device finds the neighbours of a row that is being computed.
enum class Neighbours : std::uint8_t {
  all,     ///< Threads compute the whole row together and trade its cells.
  behind,  ///< A loop sweeps the row, so cells ahead exist only in older rows.
};

/// The rows of one stage that later ticks read.
struct DelayLine {
  int length = 0;                 ///< The greatest age that is read.
  bool oldest_behind = false;     ///< Whether that age is read at cells that a sweep has passed.
  std::array<int, 2> rows{};      ///< How far it is read along Y, below and above.
  std::array<int, 2> row_ages{};  ///< The least and greatest age of those reads.

  /// The rows that a sweep keeps. A new row takes the place of the oldest where it can.
  int slots() const { return length + (oldest_behind ? 1 : 0); }
};

/// One step as a stream along Z. At each tick every stage computes one row, `lag` rows behind the newest.
/// Each fused step runs `latency` rows behind the one before, so fusing stages and fusing steps are the same thing.
struct Pipeline {
  std::vector<int> lag;
  std::vector<DelayLine> lines;
  int latency = 0;
  int longest_lag = 0;
  std::array<int, 3> farthest_tap{};  ///< In either direction.

  /// Ticks after the last stored row has entered.
  int tail(int depth) const { return (depth - 1) * latency + longest_lag; }
};

/// Chooses the lags that keep the delay lines shortest. With a `depth` of 1, nothing waits for a next step.
Pipeline make_pipeline(const Pass& pass, Neighbours neighbours, int depth);

/// A set of axes, with bit `1 << axis` for each.
using Axes = unsigned;
inline constexpr Axes all_axes = 7;

/// What one tick of one step computes, as straight-line code.
///
/// Here a tap's first offset is an age in ticks, Op::load is the row that enters a channel, and Op::edge and
/// Op::index hold in `bits` the lag of the row that they speak of.
struct Body {
  ir::Graph graph;
  std::vector<ir::Id> values;  ///< Of each stage.
};

/// The body for cells that may lie in the rim of the axes `edges`, and of no others.
Body make_body(const Pass& pass, const Pipeline& pipeline, Axes edges);

}  // namespace inspan::lower
