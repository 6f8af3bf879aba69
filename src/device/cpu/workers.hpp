#pragma once

#include "base/system.hpp"
#include "base/thread_pool.hpp"
#include "device/device.hpp"

namespace inspan::device {

/// A CPU device's threads and their scratch memory, which its programs share.
class Workers {
 public:
  Workers(int threads, std::vector<int> cores) : pool_(threads, std::move(cores)), scratch_(threads) {}

  /// How many threads repay waking, for about this many operations on single cells.
  int useful(const Launch& launch, double operations) const;

  /// What a thread has to itself. Its accumulators are merged into the launch's.
  struct Own {
    int worker;
    std::byte* scratch;
    ir::Accumulator* accumulators;
  };
  /// Calls `work` for each item, in the pass's floating-point mode.
  void run(const lower::Pass& pass, const Launch& launch, std::int64_t items, int threads, std::int64_t scratch_bytes,
           const std::function<void(std::int64_t, const Own&)>& work);

  void copy(const Copy& copy);

 private:
  ThreadPool pool_;
  std::vector<std::shared_ptr<std::byte>> scratch_;
  std::int64_t scratch_bytes_ = 0;
};

/// Fetches the cells `columns` of the row (z, y) of a channel's input, under its boundary rules.
void gather(const lower::Channel& channel, const View& view, std::int64_t z, std::int64_t y, Range columns,
            std::byte* to);

/// Adds a source's sample to a cell, or records the cell as a probe's sample.
void apply_site(Type type, bool adds, std::byte* cell, double& sample);

}  // namespace inspan::device
