#pragma once

#include <string>

#include "base/processor.hpp"
#include "lower/tiles.hpp"

namespace inspan::emit {

// A CPU kernel is one function, `void sweep(struct Sweep*)`. It takes some rows of a strip through the fused steps
// ("levels"), a block of vectors at a time, and writes out each row during the next. The rows follow one another on Y
// in 3D, and else are ticks. It leaves the structures at the row after the last. The caller walks the tile.
//
// Port, one for each channel:
//   direct, staged  where block 0 of the entering row is: in the array for blocks [direct_lo, direct_hi), else staged
//   step, ahead     bytes from a row of the array to the next, and to the one to prefetch
//   wrap            if not 0, the length of a periodic row, which then gives the other blocks too
//   result, other   where the leaving row goes, in turns
//   out             where the window's first cell of the leaving row is in its array, or null if it is not stored
//   out_step, later as step and ahead
//   stored          the bytes of the row that the tile stores
//   seam            each end moves on to the start of a cache line, but not past this
//   from, to        `vectors` of the last result to copy, after `head` bytes and before `tail` more; `to` is aligned
// Sweep:
//   lines           the delay lines, as in LineLayout
//   at, extent      the position of the entering row's first cell, and the grid's extents
//   row             of the window
//   careful         the blocks that need the code that serves every case
//   plain           of the others, those that meet no rim of X
//   levels          the steps that still matter at this tick
//   row_levels      for each row of the window, the end of those that matter there
//   stream          whether stores should bypass the cache
//   last            as Launch::last
//   hook            if not null, applies sources and probes to `result` after each level of a careful block
// NOLINTBEGIN(*-avoid-c-arrays)
INSPAN_SHARED(
    sweep_types,
    struct Port {
      const char* direct;
      const char* staged;
      long long step;
      long long ahead;
      long long wrap;
      int direct_lo;
      int direct_hi;
      char* result;
      char* other;
      char* out;
      long long out_step;
      long long later;
      int stored[2];
      int seam[2];
      const char* from;
      char* to;
      int head;
      int vectors;
      int tail;
    };
    struct Sweep {
      struct Port* ports;
      const void* uniforms;
      char* lines;
      long long block_cells;
      long long row_cells;
      long long slot_bytes;
      long long at[3];
      long long extent[3];
      unsigned tick;
      int row;
      int rows;
      int x_step;
      int blocks;
      int careful[2];
      int plain[2];
      int levels[2];
      const int* row_levels;
      int stream;
      int last;
      void (*hook)(void* context, int level, int block);
      void* context;
    };)
// NOLINTEND(*-avoid-c-arrays)

/// Where a CPU keeps a strip's delay lines. A slot holds, for each row of the window, each block and each level, that
/// block's cells. A sweep so reads each slot straight through, which L2 serves nearly as fast as L1.
struct LineLayout {
  /// `window` has the launch's own depth, width and height.
  LineLayout(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& window, int lanes);

  std::int64_t block_cells;  ///< From one block to the next.
  std::int64_t row_cells;
  std::int64_t slot_bytes;  ///< For cells of four bytes. Wider ones take two slots.
  std::int64_t first_slot;  ///< In bytes from the start.
  std::int64_t bytes;
};

int vector_bytes(Isa isa);

/// The code depends only on `cells` and `unroll` of the schedule. It is C with GCC's vector extensions, which needs no
/// headers.
std::string cpu_source(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule,
                       Isa isa);

/// The types and functions that the table of operations names, for vectors of `lanes` cells.
std::string vector_dialect(Isa isa, int widest);

/// The functions that take rows in through a Port, and put them out.
std::string port_functions(Isa isa);

}  // namespace inspan::emit
