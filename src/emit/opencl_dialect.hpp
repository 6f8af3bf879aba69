#pragma once

#include "emit/gpu_kernel.hpp"

namespace inspan::emit {

/// What the code for an OpenCL device may use.
struct OpenCl {
  enum class Kind : std::uint8_t {
    gpu,   ///< Strips and bricks, in work-groups with one axis.
    cpu,   ///< A pipeline for each tile, whose delay lines are rings.
    fpga,  ///< One pipeline for all tiles, whose delay lines are shift registers.
  };
  /// How threads read their neighbours' registers. With `ptx` they also fetch rows asynchronously, if the schedule
  /// asks.
  enum class Shuffles : std::uint8_t { local_memory, sub_groups, ptx };

  Kind kind = Kind::gpu;
  Shuffles shuffles = Shuffles::local_memory;
  int lanes = 0;               ///< Of a sub-group.
  bool exact_division = true;  ///< Of float32, and its square root. If not, they go through float64.
  std::size_t most_argument_bytes = 1024;

  /// Whether the kernel takes its Arguments as they are, and not in a buffer.
  bool passes_by_value(const lower::Pass& pass, const lower::Schedule& schedule) const;
};

/// The kernel takes its Arguments; a block's threads along X and Y and the number of tiles, as ints; and the buffers
/// of the tiles, the series, the accumulators and the ArraySlots. The sources of several pipelines may be joined.
std::string opencl_source(const lower::Pass& pass, const lower::Schedule& schedule, OpenCl dialect);
std::string opencl_kernel_name(const lower::Pass& pass, const lower::Schedule& schedule, const OpenCl& dialect);

/// The local memory that a kernel takes beside its seams, inbox and shelves.
int opencl_spare_bytes(const lower::Pass& pass, const lower::Schedule& schedule, bool shuffles);

/// Reductions, sources and probes. They use integers alone, and atomics of 32 bits, as many GPUs have no more.
extern const std::string_view opencl_totals;

}  // namespace inspan::emit
