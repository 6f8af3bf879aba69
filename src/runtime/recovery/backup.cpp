#include "runtime/recovery/backup.hpp"

#include <cstring>

#include "base/system.hpp"
#include "device/host_copy.hpp"

namespace inspan::runtime {

void Backup::prepare() {
  constexpr std::int64_t worth_a_thread_bytes = 256 << 10;
  const std::lock_guard lock(mutex_);
  if (detached_ || copy_ || bytes_ < worth_a_thread_bytes) return;
  copy_ = system::allocate(bytes_);
  // The other half of the threads are needed to feed the link.
  copier_ = std::jthread([this](const std::stop_token& stop) { copy(stop, (device::copying_threads() + 1) / 2); });
}

void Backup::detach() {
  const std::lock_guard lock(mutex_);
  if (detached_) return;
  if (copy_) {
    copier_.join();
  } else {
    copy_ = system::allocate(bytes_);
    copy({}, device::copying_threads());
  }
  cells_ = std::move(copy_);
  detached_ = true;
}

void Backup::copy_to(std::byte* to) {
  const std::lock_guard lock(mutex_);
  if (cells_) std::memcpy(to, cells_.get(), bytes_);
}

void Backup::copy(const std::stop_token& stop, int threads) {
  constexpr std::int64_t block_bytes = 64 << 20;
  ThreadPool pool(threads);
  for (std::int64_t at = 0; at < bytes_ && !stop.stop_requested(); at += block_bytes) {
    device::copy_on_host(
        pool, {device::Copy::Way::within, copy_.get() + at, cells_.get() + at, std::min(block_bytes, bytes_ - at)});
  }
}

}  // namespace inspan::runtime
