#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// The parts of NVIDIA's driver and of NVRTC that are used. Both are loaded at run time, so no toolkit is needed to
// build.
namespace inspan::device::cuda {

using Status = int;
using Handle = void*;  ///< A context, stream, event, module, function or program.

enum Attribute : int {
  multiprocessors = 16,
  clock_khz = 13,
  memory_clock_khz = 36,
  memory_bus_bits = 37,
  l2_bytes = 38,
  capability_major = 75,
  capability_minor = 76,
  registers_per_multiprocessor = 82,
  float32_to_float64_ratio = 87,
  most_shared_bytes_per_block = 97,
};
inline constexpr int most_dynamic_shared_bytes = 8;  ///< An attribute of a function.
inline constexpr int memory_type = 2;  ///< An attribute of a pointer, which memory unknown to the driver lacks.
inline constexpr Status no_device = 100;

/// One side of CUDA_MEMCPY2D.
struct CopySide {
  static constexpr int host_memory = 1;
  static constexpr int device_memory = 2;
  std::size_t x = 0;
  std::size_t y = 0;
  int memory = 0;
  const void* host = nullptr;
  const void* device = nullptr;
  void* array = nullptr;
  std::size_t pitch = 0;
};
struct Copy2D {
  CopySide from;
  CopySide to;
  std::size_t row_bytes = 0;
  std::size_t rows = 0;
};

/// The CUlaunchAttribute that lets a kernel start before the one before it has ended.
struct EarlyStart {
  int id = 6;
  alignas(8) std::array<int, 16> value{1};
};
struct LaunchConfig {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned shared_bytes;
  Handle stream;
  const EarlyStart* attributes;
  unsigned attribute_count;
};

struct Driver {
  /// Loads and starts it once. Throws Error with the cause and the remedy.
  static const Driver& get();
  /// Throws Error, naming the operation, unless the status is success.
  void check(Status status, const char* operation) const;

  int version = 0;  ///< 1000 * major + 10 * minor
  Status (*error_string)(Status, const char**);
  Status (*device_count)(int*);
  Status (*device)(int*, int);
  Status (*device_name)(char*, int, int);
  Status (*device_attribute)(int*, Attribute, int);
  Status (*retain_context)(Handle*, int);
  Status (*set_context)(Handle);
  Status (*memory_info)(std::size_t* free, std::size_t* total);
  Status (*allocate)(void**, std::size_t);
  Status (*free)(void*);
  Status (*allocate_pinned)(void**, std::size_t, unsigned);
  Status (*free_pinned)(void*);
  Status (*pin)(void*, std::size_t, unsigned);
  Status (*unpin)(void*);
  Status (*pointer_attribute)(void* value, int, const void*);
  Status (*copy)(void*, const void*, std::size_t, Handle stream);
  Status (*copy_2d)(const Copy2D*, Handle stream);
  Status (*create_stream)(Handle*, unsigned);
  Status (*destroy_stream)(Handle);
  Status (*finish_stream)(Handle);
  Status (*finish_context)();
  Status (*stream_wait)(Handle stream, Handle event, unsigned);
  Status (*create_event)(Handle*, unsigned);
  Status (*destroy_event)(Handle);
  Status (*record_event)(Handle event, Handle stream);
  Status (*finish_event)(Handle);
  Status (*elapsed_ms)(float*, Handle start, Handle end);
  Status (*load_module)(Handle*, const void*);
  Status (*unload_module)(Handle);
  Status (*module_function)(Handle*, Handle, const char*);
  Status (*set_function_attribute)(Handle, int, int);
  Status (*resident_blocks)(int*, Handle, int threads, std::size_t shared_bytes);
  Status (*launch)(const LaunchConfig*, Handle, void** arguments, void**);
};

class Nvrtc {
 public:
  /// The newest that a driver of this version can run the code of. Throws Error with the cause and the remedy.
  explicit Nvrtc(int driver_version);

  const std::string& version() const { return version_; }
  /// Returns a cubin. Throws Error with the compiler's log.
  std::string compile(const std::string& source, const std::vector<std::string>& options) const;

 private:
  std::string version_;
  Status (*create_)(Handle*, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
  Status (*destroy_)(Handle*) = nullptr;
  Status (*compile_)(Handle, int, const char* const*) = nullptr;
  Status (*log_size_)(Handle, std::size_t*) = nullptr;
  Status (*log_)(Handle, char*) = nullptr;
  Status (*cubin_size_)(Handle, std::size_t*) = nullptr;
  Status (*cubin_)(Handle, char*) = nullptr;
};

}  // namespace inspan::device::cuda
