#pragma once

#include <optional>
#include <vector>

#include "base/geometry.hpp"

// A streamed run goes over the grid in passes. In a pass, members take chunks of rows. Each loads its chunk with a
// margin, takes the pass's steps on it and stores it. A member has several lanes, so that it can do all three at once.
namespace inspan::plan {

struct Streamer {
  double rate = 0;          ///< Rows times steps a second; 0 if it cannot work.
  double step_seconds = 0;  ///< That a step takes however few the rows.
  int depth = 1;            ///< It is slower with steps that are no multiple of this.
  bool on_host = false;
  bool direct = on_host;  ///< Whether its buffers are as the host's, so that rows need no staging.
  double bytes = 0;       ///< The most for its buffers, unless it is direct.
  double link_bytes_per_s = 0;
  double relayed_bytes_per_s = 0;  ///< Each way by itself, if the host's cores must copy what crosses its link.
  double share = 0;                ///< Of the rows, if the split is fixed.
  bool overlaps_copies = true;
};

/// Bytes are for one row of the grid, summed over the fields.
struct StreamJob {
  std::int64_t rows = 0;
  std::int64_t steps = 0;
  Range pass_steps;  ///< What a pass may take.
  std::int64_t most_chunk_rows = 0;
  /// A margin has `reach` rows for each step, and `slack` more.
  std::int64_t reach = 0;
  std::int64_t slack = 0;
  bool periodic = false;
  bool begun = false;    ///< Some rows are done, so no chunk can be the whole grid.
  bool ordered = false;  ///< Chunks are stored in order.

  double lane_bytes = 0;
  double back_bytes = 0;  ///< Of the second buffers, which a member's lanes share.
  double stored_bytes = 0;
  double in_place_bytes = 0;  ///< Those that are stored over their old values.
  double disk_bytes = 0;      ///< Read from sources, and written to sinks or scratch files.

  double host_bytes = 0;  ///< All that the buffers may take of the host's memory.
  double host_copy_bytes_per_s = 0;

  std::int64_t margin(std::int64_t steps) const { return steps * reach + slack; }
};

/// One member's part in a stream.
struct Portion {
  std::int64_t chunk_rows = 0;   ///< 0 if it is left out.
  std::int64_t buffer_rows = 0;  ///< With the margins.
  int lanes = 0;
  std::int64_t piece_rows = 0;  ///< What it moves at a time through the host's buffers, a source or a sink.
  /// It keeps the rows that a chunk shares with the next, and so loads them once.
  bool carries = false;
  double rows_per_s = 0;
  double share = 0;
  double bytes = 0;  ///< Of its own memory.
};

struct StreamPlan {
  std::int64_t pass_steps = 0;
  std::vector<Portion> portions;  ///< By member.
  double seconds = 0;
  double host_bytes = 0;
  bool fixed_shares = false;
};

/// The plan that finishes soonest, or none if no member has the memory for a chunk. Members that do not pay are left
/// out, unless they have shares.
std::optional<StreamPlan> plan_stream(const StreamJob& job, const std::vector<Streamer>& streamers);

/// The least memory with which a member could stream, all told.
double least_stream_bytes(const StreamJob& job, const Streamer& streamer);

}  // namespace inspan::plan
