#pragma once

#include "base/processor.hpp"
#include "emit/gpu_kernel.hpp"

// A map's code takes a GPU kernel's Arguments on every device.
namespace inspan::emit {

// Some items and some of their columns, for one of a CPU's threads.
//   rows     for each Row or stored row, a buffer with `most_block_bytes` for each column, and 16 columns to spare
//   pool     for each reduction `pool_bytes`, whose values `flush` takes
//   scanned  gets the values of a scan, and has a block to spare
//   streams  whether stored cells should pass the caches by
INSPAN_SHARED(
    task_type, struct MapTask {
      wide first, end, first_column, end_column;
      char* const* rows;
      char* pool;
      char* scanned;
      unsigned long long* table;
      void (*flush)(struct MapTask*, int slot, int count);
      void* context;
      int fault, streams;
    };)
inline constexpr int most_block_bytes = 128, pool_values = 512, pool_bytes = 8 * pool_values + most_block_bytes;

/// It defines `void run(const Arguments*, MapTask*)`.
std::string cpu_map_source(const lower::Pass& pass, Isa isa);

/// A tiled loop with only two gathers, which run along the own row and along the outer turn's row of a Whole array.
struct Square {
  static std::optional<Square> of(const lower::Pass& pass);

  int outer, inner;
  std::array<ir::Id, 2> operands;
  bool stored;  ///< Whether the outer loop is that of the result's columns.
};

/// How a GPU's threads share a map.
struct GpuMapShape {
  GpuMapShape(const lower::Pass& pass, const lower::Schedule& schedule);

  int patch = 1;  ///< A thread's items.
  int tile = 1;   ///< The turns of a tiled loop's parent that it takes together.
  /// With one, a block takes side() items and as many columns, and the rows of both pass through shared memory.
  std::optional<Square> square;
  int shared_bytes = 0;
  int resident = 1;  ///< Blocks that must fit on a multiprocessor.

  int side() const { return 16 * tile; }

  struct Grid {
    std::int64_t blocks, chunk;  ///< The latter is a thread's columns.
  };
  Grid grid(const lower::Pass& pass, int threads, std::int64_t items, std::int64_t columns, int units,
            int blocks_in_a_unit) const;
};

/// A dialect must come before it.
std::string gpu_map_kernel(const lower::Pass& pass, const lower::Schedule& schedule);

}  // namespace inspan::emit
