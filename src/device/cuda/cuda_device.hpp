#pragma once

#include <deque>

#include "device/cuda/driver.hpp"
#include "device/device.hpp"

namespace inspan::device::cuda {

/// Both throw Error, with the cause and the remedy, if CUDA cannot be used.
int device_count();
std::shared_ptr<Device> open(std::string name, int ordinal, Tiles tiles = Tiles::by_size);

/// What NVRTC needs to keep equal bits, or with `fast_math` to give them up.
std::vector<std::string> compiler_options(int capability, bool fast_math);

/// A GPU's primary context, which is shared with other libraries in the process, and this device's streams.
class Context : public std::enable_shared_from_this<Context> {
 public:
  explicit Context(int ordinal);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Makes the context current, calls a function of the driver and checks its status.
  template <class Function, class... Arg>
  void call(const char* operation, Function Driver::* function, Arg... args) const {
    driver_.check(driver_.set_context(context_), operation);
    driver_.check((driver_.*function)(args...), operation);
  }

  /// Takes ownership of a handle of this context.
  std::shared_ptr<void> own(Handle handle, Status (*Driver::*release)(Handle)) const;
  std::shared_ptr<std::byte> allocate(std::int64_t bytes, Memory kind) const;
  std::shared_ptr<void> pin(std::byte* memory, std::int64_t bytes) const;
  bool is_pinned(const std::byte* memory, std::int64_t bytes) const;
  std::shared_ptr<Event> record(Queue queue) const;

  int attribute(Attribute which) const;
  std::string name() const;
  Handle stream(Queue queue) const { return streams_.at(static_cast<std::size_t>(queue)); }

 private:
  void* take_spare(std::int64_t bytes) const;
  void keep_spare(void* memory, std::int64_t bytes) const;
  void free_spares(std::int64_t kept_bytes) const;

  const Driver& driver_ = Driver::get();
  int device_ = 0;
  Handle context_ = nullptr;
  std::array<Handle, 3> streams_{};
  /// Small blocks that have been let go, oldest first. The driver takes longer over one than a small job does.
  mutable std::deque<std::pair<void*, std::int64_t>> spares_;
  mutable std::int64_t spare_bytes_ = 0;
  mutable std::mutex sparing_;
};

/// Runs the code of emit::cuda_source.
std::shared_ptr<Program> load_program(std::shared_ptr<const Context> context, std::shared_ptr<const lower::Pass> pass,
                                      const lower::Schedule& schedule, const std::string& cubin);

}  // namespace inspan::device::cuda
