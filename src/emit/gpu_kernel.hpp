#pragma once

#include <string>

#include "lower/tiles.hpp"
#include "lower/workload.hpp"

namespace inspan::emit {

using lower::Mark;
using lower::Tile;
using lower::wide;

// A GPU kernel is named `walk`, and each block of threads takes one tile. Its one argument is a GpuLaunch, then the
// GpuArrays of its ArraySlots, then each level's uniforms. Those of a kernel with products lie just before the tiles.
//
// GpuArray:
//   origin        the address of cell (0, 0, 0), which need not be held
//   stride        in bytes along Z and Y; rows start at multiples of 16 bytes and are padded to four cells
//   extent        for an indexed field, where its indices are: in ints from the tiles, with a -1 at both ends
//   held          the positions that may be read
// GpuLaunch:
//   series        for each level, a value for each of the `sites`
//   unwritten     a bit for each field that the launch leaves out
//   backwards     whether bricks are taken from the last
//   accumulators  an ir::Accumulator for each reduction
// In OpenCL a POINTER is an offset into a buffer, which is a further argument.
#define POINTER(T) T*  // NOLINT(*-macro-parentheses)
// NOLINTBEGIN(*-avoid-c-arrays)
INSPAN_SHARED(
    gpu_types,
    struct GpuArray {
      POINTER(char) origin;
      wide stride[2];
      wide extent[3];
      wide held[3][2];
    };
    struct GpuLaunch {
      POINTER(const Tile) tiles;
      POINTER(const Mark) marks;
      POINTER(double) series;
      POINTER(unsigned long long) accumulators;
      wide extent[3];
      int depth;
      int sites;
      wide unwritten;
      wide backwards;
    };)
// NOLINTEND(*-avoid-c-arrays)
#undef POINTER

/// Cells along X that are loaded and stored together, whatever their type. Products leave a thread registers for only
/// one.
int gpu_granule(const lower::Pass& pass);

/// The sets of edges that a schedule has code for, from the cheapest. A tile runs the first that covers its own.
std::vector<lower::Axes> gpu_variants(const lower::Pass& pass, const lower::Schedule& schedule);

/// For a variant, the cells between each side of the grid and a thread's first are a multiple of this many.
lower::Sides gpu_alignment(const lower::Pass& pass, const lower::Schedule& schedule, lower::Axes edges);

/// What a variant does for a cell.
lower::Workload gpu_workload(const lower::Pass& pass, const lower::Pipeline& pipeline, lower::Axes edges);

/// About how many instructions a thread spends on a tick.
double gpu_tick_cost(const lower::Workload& load, const lower::Pass& pass, const lower::Schedule& schedule,
                     bool at_edge);
/// The same for each set of edges.
std::array<double, 8> gpu_tick_costs(const lower::Pass& pass, const lower::Pipeline& pipeline,
                                     const lower::Schedule& schedule);

std::size_t gpu_argument_bytes(const lower::Pass& pass, int depth);

/// Positions on the axes that a team does not split are ints.
inline constexpr std::int64_t gpu_longest_row = 1'000'000'000;
inline constexpr std::size_t gpu_most_argument_bytes = 4096;

/// The fields that a pass loads or stores, each with its place among the kernel's GpuArrays.
struct ArraySlots {
  explicit ArraySlots(const lower::Pass& pass);
  std::vector<int> read;     ///< Fields, in the order of their slots.
  std::vector<int> written;  ///< The same; their slots follow those of `read`.
  int slot(const lower::Channel& channel, bool writing) const;
  int size() const { return count(read) + count(written); }
};

/// Where a block's threads trade the rows of their patches that their neighbours along Y read.
struct Seams {
  Seams(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule);

  struct Line {
    std::vector<int> rows;  ///< Of a patch. Empty if the stage has no seam.
    int age = 0;            ///< At which a row is written.
    int slots = 0;
    int row_bytes = 0;
    int slot_bytes = 0;
    int start = 0;  ///< Within a level.
  };
  std::vector<Line> lines;  ///< For each stage.
  int level_bytes = 0;
  int padding = 0;  ///< At both ends, for the reads of the outermost threads.
  int bytes = 0;
};

/// Where rows wait, in shared memory after the seams, between being asked for and being used. Copies to it take no
/// registers, so enough of them can be under way to keep the memory busy. A slot that has been read also
/// serves a row on its way out.
struct Inbox {
  Inbox(const lower::Pass& pass, const lower::Schedule& schedule);
  std::string slot(const std::string& count) const;

  std::vector<int> start;  ///< For each channel, within a slot.
  int slots = 0;
  int slot_bytes = 0;
};

/// A kernel with products has two shelves for their weights, at the end of its shared memory. Each holds some packs of
/// 16 bytes for each of 12 results.
inline constexpr int gpu_shelf_packs = 9, gpu_shelf_bytes = 12 * gpu_shelf_packs * 16;

int gpu_shared_bytes(const lower::Pass& pass, const lower::Pipeline& pipeline, const lower::Schedule& schedule);
/// The same for strips or bricks.
int gpu_shared_bytes(const lower::Pass& pass, const lower::Schedule& schedule);

/// A kernel whose blocks each walk a strip. A dialect must come before it.
std::string strip_kernel(const lower::Pass& pass, const lower::Schedule& schedule);

/// The kernel for a schedule of strips or bricks, or around hand-written code.
std::string gpu_kernel(const lower::Pass& pass, const lower::Schedule& schedule);

std::string cuda_source(const lower::Pass& pass, const lower::Schedule& schedule);

}  // namespace inspan::emit
