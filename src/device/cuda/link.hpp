#pragma once

#include "device/cuda/cuda_device.hpp"
#include "device/host_copy.hpp"

namespace inspan::device::cuda {

/// Copies between the host and a GPU. The driver takes pageable memory through buffers of its own with one core, at a
/// fraction of the link's rate. Here several cores fill or empty one pinned buffer while the link serves the other.
class Link {
 public:
  explicit Link(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

  void copy(Queue queue, const Copy& copy);

  /// Of an upload from pinned memory.
  double measure_bytes_per_s();
  /// From pageable memory. The two halves of the relay overlap, but not perfectly.
  static double relayed_bytes_per_s(double pinned_bytes_per_s) {
    return 0.7 * std::min(pinned_bytes_per_s, host_copy_bytes_per_s());
  }

 private:
  struct Buffer {
    std::shared_ptr<std::byte> memory;
    std::shared_ptr<Event> free_after;
  };
  /// One direction's buffers.
  struct Relay {
    std::mutex turn;
    std::array<Buffer, 2> buffers;
  };

  /// Waits until the link has done with it.
  std::byte* take(Buffer& buffer) const;
  void enqueue(Queue queue, const Copy& copy) const;
  void upload(Queue queue, const Slices& slices);
  void download(Queue queue, const Slices& slices);

  std::shared_ptr<const Context> context_;
  Relay up_;
  Relay down_;
  ThreadPool copiers_{copying_threads()};
};

}  // namespace inspan::device::cuda
