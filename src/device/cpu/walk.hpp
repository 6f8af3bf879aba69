#pragma once

#include "device/device.hpp"
#include "emit/cpu_kernel.hpp"
#include "lower/window.hpp"

namespace inspan::device {

/// What the tiles of one launch on a CPU have in common.
struct Course {
  const lower::Pass& pass;
  const lower::Pipeline& pipeline;
  const Launch& launch;
  const lower::Window& window;
  emit::LineLayout layout;
  int lanes;
  bool stream;  ///< Whether stores bypass the cache.
  void (*sweep)(emit::Sweep*);

  /// That each thread needs.
  std::int64_t scratch_bytes() const;
};

/// Computes one tile. `marks` is its first.
void walk(const Course& course, const lower::Tile& tile, const lower::Mark* marks, std::byte* scratch,
          ir::Accumulator* totals);

}  // namespace inspan::device
