#pragma once

#include <list>

#include "device/device.hpp"
#include "device/opencl/driver.hpp"

namespace inspan::device::opencl {

/// One device's context, queue and buffers. Any thread may call it.
///
/// There is one queue, since OpenCL leaves it undefined what two make of one buffer. A buffer has no address, so each
/// is given one: that of the host's memory which it wraps, or else one that no process can have.
class Context : public std::enable_shared_from_this<Context> {
 public:
  explicit Context(cl_device_id device);

  cl_device_id device() const { return device_; }
  cl_command_queue queue() const { return queue_.get(); }

  /// Throws Error at once if the device has no room.
  std::shared_ptr<std::byte> allocate(std::int64_t bytes);
  /// For kernels to read. It does not wait for the queue.
  std::shared_ptr<std::byte> hold(std::span<const std::byte> content);
  /// The same memory, with a buffer over it for as long as the result lasts.
  std::shared_ptr<std::byte> wrap(std::shared_ptr<std::byte> memory, std::int64_t bytes);
  /// Host memory that the driver has pinned.
  std::shared_ptr<std::byte> staging(std::int64_t bytes);
  std::int64_t allocated_bytes() const;

  struct Place {
    cl_mem buffer = nullptr;
    std::size_t offset = 0;
  };
  Place find(const void* address) const;

  /// Whether the device and the host see each other's writes to wrapped memory, with no copy.
  bool is_coherent();

  void copy(const Copy& copy) const;
  std::shared_ptr<Event> record() const;
  void finish() const { check(cl().Finish(queue()), "running a kernel or a copy"); }

  /// Both throw Error with the compiler's log.
  Owned<cl_program> compile(const std::string& source, const std::string& options) const;
  Owned<cl_program> load(std::string_view binary, const std::string& options) const;

 private:
  struct Entry {
    Range addresses;
    std::int64_t offset;  ///< Of the first, in the buffer.
    Owned<cl_mem> buffer;
  };
  struct Release;

  Owned<cl_mem> buffer(cl_mem_flags flags, std::int64_t bytes, const void* host) const;
  std::shared_ptr<std::byte> enter(Entry entry, std::shared_ptr<std::byte> wrapped);
  std::shared_ptr<std::byte> enter(Owned<cl_mem> buffer, std::int64_t bytes);
  Owned<cl_program> build(Owned<cl_program> program, const std::string& options) const;

  cl_device_id device_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;
};

/// What Context::load takes.
std::string binary_of(cl_program program);

}  // namespace inspan::device::opencl
