#include "inspan/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "base/system.hpp"

namespace inspan {

int host_cores() {
  static const std::optional<int> quota = system::core_quota();
  const auto allowed = static_cast<int>(system::allowed_cores().size());
  return std::max(1, std::min(allowed, quota.value_or(allowed)));
}

void in_parallel(std::int64_t items, const std::function<void(std::int64_t)>& work, int threads) {
  if (items == 1) return work(0);
  std::atomic<std::int64_t> next = 0;
  std::mutex mutex;
  std::int64_t failed = items;
  std::exception_ptr failure;
  const auto take_items = [&] {
    for (std::int64_t item = next++; item < items; item = next++) {
      try {
        work(item);
      } catch (...) {
        next = items;
        const std::scoped_lock lock(mutex);
        if (item < failed) failed = item, failure = std::current_exception();
      }
    }
  };
  {
    const std::int64_t count = std::min<std::int64_t>(items, threads > 0 ? threads : host_cores());
    std::vector<std::jthread> helpers;
    while (std::ssize(helpers) + 1 < count) helpers.emplace_back(take_items);
    take_items();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace inspan
