#pragma once

#include "device/cpu/workers.hpp"
#include "emit/map/map.hpp"

namespace inspan::device {

struct MapCode {
  /// Does one task of a launch, given the kernel's Arguments too.
  std::function<void(const Launch& launch, const void* arguments, emit::MapTask& task)> run;
  /// It is slow on a task with fewer.
  std::int64_t least_items = 1;
};

/// Deals a map's items and columns out to a CPU's threads, and finishes its reductions and its scan.
std::shared_ptr<Program> make_host_map(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass,
                                       const Hardware& hardware, MapCode code);

/// Takes a task an operation at a time, for many items at once. It uses no `rows`.
MapCode interpret_map(std::shared_ptr<const lower::Pass> pass);

/// Scans some whole tiles, but for the last of all, as ir::ScanTree says. `values` is spoilt, and has room to end its
/// last tile. `pass_on` is given a function that takes the carry into these tiles to the carry out of them.
void scan_tiles(Reduction::Kind how, Type type, void* values, std::int64_t count, void* out, bool streams,
                const std::function<void(const std::function<void(ir::Bits&)>&)>& pass_on);

}  // namespace inspan::device
