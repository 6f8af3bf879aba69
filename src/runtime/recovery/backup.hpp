#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace inspan::runtime {

/// Memory for backups. A small block is used again, since a short run would take longer to map one than to fill it.
class BackupMemory {
 public:
  std::shared_ptr<std::byte> get(std::int64_t bytes);

 private:
  std::shared_ptr<std::byte> kept_;
  std::int64_t bytes_ = 0;
};

/// An array's cells as they once were on the host. It starts as a mere reference to the array's own memory, and takes a
/// copy only if that is to change. Any thread may call it.
class Backup {
 public:
  /// Null stands for zeros.
  Backup(std::shared_ptr<std::byte> cells, std::int64_t bytes)
      : cells_(std::move(cells)), bytes_(bytes), detached_(!cells_) {}

  std::int64_t bytes() const { return bytes_; }

  /// Starts the copy, on as few other threads as will have it done in about `seconds`.
  void prepare(BackupMemory& memory, double seconds);
  /// The array's memory may change once this returns.
  void detach();
  /// `to` holds zeros.
  void copy_to(std::byte* to);

 private:
  void hire(double threads);
  void copy(const std::stop_token& stop);

  std::mutex mutex_;
  std::shared_ptr<std::byte> cells_;
  std::int64_t bytes_;
  bool detached_;
  std::shared_ptr<std::byte> copy_;
  std::atomic<std::int64_t> taken_bytes_{0};
  std::vector<std::jthread> copiers_;
};

}  // namespace inspan::runtime
