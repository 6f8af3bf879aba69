#pragma once

#include <cstdint>
#include <functional>

namespace inspan {

/// The cores that this process may use.
int host_cores();

/// Calls `work` for each item below `items`, on up to `threads` threads, or one for each core. They end with the call.
/// If items fail, it throws what the first of them threw.
void in_parallel(std::int64_t items, const std::function<void(std::int64_t item)>& work, int threads = 0);

}  // namespace inspan
