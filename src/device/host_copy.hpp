#pragma once

#include "base/thread_pool.hpp"
#include "device/device.hpp"

namespace inspan::device {

/// A copy, cut into smaller ones that together do the same.
class Slices {
 public:
  Slices(const Copy& copy, std::int64_t most_bytes);

  std::int64_t size() const { return across_ * down_; }
  Copy operator[](std::int64_t i) const;

 private:
  Copy copy_;
  std::int64_t across_;  ///< Slices of one row.
  std::int64_t down_;
};

/// Both sides are in the host's memory. One core is several times slower than the memory.
void copy_on_host(ThreadPool& pool, const Copy& copy);

/// How many threads it takes to copy as fast as the host can, and how fast that is, roughly.
int copying_threads();
double host_copy_bytes_per_s();

}  // namespace inspan::device
