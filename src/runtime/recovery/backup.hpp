#pragma once

#include <memory>
#include <mutex>
#include <thread>

namespace inspan::runtime {

/// An array's cells as they once were on the host. It starts as a mere reference to the array's own memory, and takes a
/// copy only if that is to change. Any thread may call it.
class Backup {
 public:
  /// Null stands for zeros.
  Backup(std::shared_ptr<std::byte> cells, std::int64_t bytes)
      : cells_(std::move(cells)), bytes_(bytes), detached_(!cells_) {}

  std::int64_t bytes() const { return bytes_; }

  /// Starts the copy on another thread, so that detach() will hardly have to wait.
  void prepare();
  /// The array's memory may change once this returns.
  void detach();
  /// `to` holds zeros.
  void copy_to(std::byte* to);

 private:
  void copy(const std::stop_token& stop, int threads);

  std::mutex mutex_;
  std::shared_ptr<std::byte> cells_;
  std::int64_t bytes_;
  bool detached_;
  std::shared_ptr<std::byte> copy_;
  std::jthread copier_;
};

}  // namespace inspan::runtime
