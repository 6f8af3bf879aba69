#pragma once

#include <string>

#include "base/processor.hpp"
#include "lower/tiles.hpp"

namespace inspan::emit {

// A CPU kernel is one function, `void sweep(const struct Sweep*)`. It takes one row of a strip through the fused
// steps ("levels"), a block of vectors at a time, and meanwhile writes out the row before. The caller walks the tile.
//
// Port, one for each channel:
//   direct, staged  where block 0 of the entering row is: in the array for blocks [direct_lo, direct_hi), else staged
//   ahead           the same for a later row, to prefetch
//   result          where the leaving row goes
//   from, to        `vectors` of the previous result to copy; `to` is aligned
// Sweep:
//   lines           the delay lines of this row of the window
//   at, extent      the position of the entering row's first cell, and the grid's extents
//   careful         whether the row needs the code that serves every case
//   plain           if not, the blocks that meet no rim of X
//   levels          the steps that still matter for this row
//   stream          whether stores should bypass the cache
//   last            as Launch::last
//   hook            if not null, applies sources and probes to `result` after each level of a careful row
// NOLINTBEGIN(*-avoid-c-arrays)
INSPAN_SHARED(
    sweep_types,
    struct Port {
      const char* direct;
      const char* staged;
      const char* ahead;
      int direct_lo;
      int direct_hi;
      char* result;
      const char* from;
      char* to;
      int vectors;
    };
    struct Sweep {
      const struct Port* ports;
      const void* uniforms;
      char* lines;
      long long at[3];
      long long extent[3];
      unsigned tick;
      int x_step;
      int blocks;
      int careful;
      int plain[2];
      int levels[2];
      int stream;
      int last;
      void (*hook)(void* context, int level, int block);
      void* context;
    };)
// NOLINTEND(*-avoid-c-arrays)

/// Where a CPU keeps a strip's delay lines: for each row of the window, each level, each line and each slot, one row.
struct LineLayout {
  LineLayout(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule, Isa isa);

  int lanes;                    ///< Cells in a vector.
  std::vector<int> slots;       ///< Of each stage.
  std::vector<int> start;       ///< Of each stage's first cell within a level, in bytes.
  std::vector<int> slot_bytes;  ///< Of each stage.
  std::int64_t level_bytes = 0;
  std::int64_t row_bytes = 0;
  std::int64_t first_row = 0;  ///< In bytes from the start.
  std::int64_t bytes = 0;
};

int vector_bytes(Isa isa);

/// C with GCC's vector extensions, which needs no headers.
std::string cpu_source(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule,
                       Isa isa);

/// The types and functions that the table of operations names, for vectors of `lanes` cells.
std::string vector_dialect(Isa isa, int widest);

}  // namespace inspan::emit
