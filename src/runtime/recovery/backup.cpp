#include "runtime/recovery/backup.hpp"

#include <cstring>

#include "base/system.hpp"
#include "device/host_copy.hpp"

namespace inspan::runtime {
namespace {

constexpr std::int64_t block_bytes = 2 << 20;

}  // namespace

std::shared_ptr<std::byte> BackupMemory::get(std::int64_t bytes) {
  constexpr std::int64_t most_kept_bytes = 128 << 20;
  if (bytes > most_kept_bytes || kept_.use_count() > 1) return system::allocate(bytes);
  if (bytes > bytes_) kept_ = system::allocate(bytes_ = bytes);
  return kept_;
}

void Backup::prepare(BackupMemory& memory, double seconds) {
  constexpr double new_bytes_per_s = 2e9;
  const std::lock_guard lock(mutex_);
  if (detached_ || copy_ || bytes_ < block_bytes) return;
  copy_ = memory.get(bytes_);
  // The other half of the threads are needed to feed the link.
  hire(std::min(static_cast<double>(bytes_) / new_bytes_per_s / seconds, device::copying_threads() / 2.0));
}

void Backup::detach() {
  const std::lock_guard lock(mutex_);
  if (detached_) return;
  if (!copy_) copy_ = system::allocate(bytes_);
  if (bytes_ - taken_bytes_ > 4 * block_bytes) hire(device::copying_threads() - 1);
  copy({});
  for (std::jthread& copier : copiers_) copier.join();
  copiers_.clear();
  cells_ = std::move(copy_);
  detached_ = true;
}

void Backup::copy_to(std::byte* to) {
  const std::lock_guard lock(mutex_);
  if (cells_) std::memcpy(to, cells_.get(), bytes_);
}

void Backup::hire(double threads) {
  const auto worth_starting = static_cast<double>(ceil_div(bytes_ - taken_bytes_, 2 * block_bytes));
  while (count(copiers_) < std::min(threads, worth_starting))
    copiers_.emplace_back([this](const std::stop_token& stop) { copy(stop); });
}

void Backup::copy(const std::stop_token& stop) {
  for (std::int64_t at = 0; !stop.stop_requested() && (at = taken_bytes_.fetch_add(block_bytes)) < bytes_;)
    std::memcpy(copy_.get() + at, cells_.get() + at, std::min(block_bytes, bytes_ - at));
}

}  // namespace inspan::runtime
