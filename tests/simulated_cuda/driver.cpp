// Stands in for NVIDIA's driver and for NVRTC, so that machines without a GPU test the CUDA device and the GPU
// schedule. It proves their logic, and nothing about a GPU's arithmetic or timing.
#include <fmt/format.h>
#include <ucontext.h>

#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "base/clock.hpp"
#include "base/system.hpp"
#include "device/cuda/driver.hpp"
#include "kernel_shim.hpp"

namespace {

namespace sys = inspan::system;
using inspan::device::cuda::Copy2D;
using inspan::device::cuda::LaunchConfig;

constexpr int warp_size = 32;
constexpr std::size_t stack_bytes = 256 << 10;
constexpr std::size_t memory_bytes = std::size_t{1} << 30;

std::mutex device_mutex;
using Blocks = std::map<const char*, std::size_t>;
Blocks allocations;
Blocks pinned;

bool holds(const Blocks& blocks, const void* address, std::size_t bytes) {
  const auto* first = static_cast<const char*>(address);
  auto found = blocks.upper_bound(first);
  return found != blocks.begin() && first + bytes <= (--found)->first + found->second;
}

/// One block's threads.
struct Block : SimulatedBlock {
  struct Fibre {
    ucontext_t context{};
    std::shared_ptr<std::byte> stack = sys::allocate(stack_bytes);
    std::array<unsigned long long, 2> offered{};
    long shuffles = 0;
    long barriers = 0;
    bool done = false;
  };

  ucontext_t scheduler{};
  std::vector<Fibre> fibres;
  int threads = 0;
  int current = 0;
  void (*kernel)(const void*) = nullptr;
  const void* argument = nullptr;

  /// Yields until all of `count` threads from `first` have reached this one's count, or returned.
  void meet(long Fibre::* counter, int first, int count) {
    const long mine = ++(fibres[current].*counter);
    for (int other = first; other < first + count; ++other) {
      while (fibres[other].*counter < mine && !fibres[other].done) swapcontext(&fibres[current].context, &scheduler);
    }
  }
} block;

unsigned long long shuffle(unsigned long long value, int lanes) {
  const int me = block.current;
  const auto slot = block.fibres[me].shuffles % 2;
  block.fibres[me].offered.at(slot) = value;
  block.meet(&Block::Fibre::shuffles, me - me % warp_size, warp_size);
  const int lane = me % warp_size + lanes;
  return lane < 0 || lane >= warp_size ? value : block.fibres[me + lanes].offered.at(slot);
}

void check(const void* address, unsigned long bytes) {
  if (holds(allocations, address, bytes) && reinterpret_cast<std::uintptr_t>(address) % bytes == 0) return;
  fmt::print(stderr, "a kernel used {} bytes at {}, which is misaligned or not allocated\n", bytes, address);
  std::abort();
}

void run_block() {
  for (int i = 0; i < block.threads; ++i) {
    Block::Fibre& fibre = block.fibres[i];
    fibre.shuffles = fibre.barriers = 0;
    fibre.done = false;
    getcontext(&fibre.context);
    fibre.context.uc_stack = {.ss_sp = fibre.stack.get(), .ss_size = stack_bytes};
    fibre.context.uc_link = &block.scheduler;
    makecontext(
        &fibre.context,
        [] {
          block.kernel(block.argument);
          block.fibres[block.current].done = true;
        },
        0);
  }
  for (bool working = true; std::exchange(working, false);) {
    for (block.current = 0; block.current < block.threads; ++block.current) {
      if (block.fibres[block.current].done) continue;
      block.thread = {block.current % block.size.x, block.current / block.size.x % block.size.y,
                      block.current / block.size.x / block.size.y};
      swapcontext(&block.scheduler, &block.fibres[block.current].context);
      working = true;
    }
  }
}

struct Compilation {
  std::string source;
  std::string output{};
};

int set(auto* to, auto value) {
  *to = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-*): the names and signatures are NVIDIA's
extern "C" {

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return set(version, 12000); }
int cuGetErrorString(int, const char** text) { return set(text, "out of memory"); }
int cuDeviceGetCount(int* count) { return set(count, 1); }
int cuDeviceGet(int* device, int) { return set(device, 0); }
int cuDeviceGetName(char* name, int size, int) { return std::strncpy(name, "Simulated GPU", size) == nullptr; }
int cuDeviceGetAttribute(int* value, int which, int) {
  using namespace inspan::device::cuda;
  static const std::map<int, int> values{{multiprocessors, 2},          {clock_khz, 1980000},
                                         {memory_clock_khz, 40000},     {memory_bus_bits, 5120},
                                         {l2_bytes, 1 << 20},           {capability_major, 9},
                                         {capability_minor, 0},         {registers_per_multiprocessor, 65536},
                                         {float32_to_float64_ratio, 2}, {most_shared_bytes_per_block, 227 << 10}};
  return set(value, values.at(which));
}
int cuDevicePrimaryCtxRetain(void** context, int) { return set(context, &block); }
int cuCtxSetCurrent(void*) { return 0; }
int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return set(free, memory_bytes) + set(total, memory_bytes);
}

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
  constexpr int out_of_memory = 2;
  if (bytes > memory_bytes) return out_of_memory;
  const std::lock_guard lock(device_mutex);
  *memory = std::memset(operator new(bytes, std::align_val_t{256}), 0x5b, bytes);
  allocations[static_cast<char*>(*memory)] = bytes;
  return 0;
}
int cuMemFree_v2(void* memory) {
  const std::lock_guard lock(device_mutex);
  allocations.erase(static_cast<char*>(memory));
  operator delete(memory, std::align_val_t{256});
  return 0;
}
int cuMemHostRegister_v2(void* memory, std::size_t bytes, unsigned) {
  const std::lock_guard lock(device_mutex);
  return pinned.emplace(static_cast<char*>(memory), bytes).second ? 0 : 1;
}
int cuMemHostUnregister(void* memory) {
  const std::lock_guard lock(device_mutex);
  return pinned.erase(static_cast<char*>(memory)) == 1 ? 0 : 1;
}
int cuPointerGetAttribute(int* type, int, const void* address) {
  const std::lock_guard lock(device_mutex);
  return holds(pinned, address, 1) ? set(type, inspan::device::cuda::CopySide::host_memory) : 1;
}
int cuMemHostAlloc(void** memory, std::size_t bytes, unsigned) {
  const int status = cuMemAlloc_v2(memory, bytes);
  return status != 0 ? status : cuMemHostRegister_v2(*memory, bytes, 0);
}
int cuMemFreeHost(void* memory) {
  cuMemHostUnregister(memory);
  return cuMemFree_v2(memory);
}
int cuMemcpyAsync(void* to, const void* from, std::size_t bytes, void*) {
  return std::memcpy(to, from, bytes) == nullptr;
}
int cuMemcpy2DAsync_v2(const Copy2D* copy, void*) {
  const auto row = [](const auto& side, std::size_t i) {
    return static_cast<const char*>(side.memory == side.host_memory ? side.host : side.device) + i * side.pitch;
  };
  for (std::size_t i = 0; i < copy->rows; ++i)
    std::memcpy(const_cast<char*>(row(copy->to, i)), row(copy->from, i), copy->row_bytes);
  return 0;
}

int cuStreamCreate(void** stream, unsigned) { return set(stream, &block); }
int cuStreamDestroy_v2(void*) { return 0; }
int cuCtxSynchronize() { return 0; }
int cuStreamSynchronize(void*) { return 0; }
int cuStreamWaitEvent(void*, void*, unsigned) { return 0; }
int cuEventCreate(double** event, unsigned) { return set(event, new double); }
int cuEventDestroy_v2(const double* event) { return delete event, 0; }
int cuEventRecord(double* event, void*) { return set(event, inspan::now()); }
int cuEventSynchronize(void*) { return 0; }
int cuEventElapsedTime(float* ms, const double* start, const double* end) {
  return set(ms, static_cast<float>(1e3 * (*end - *start)));
}

int cuModuleLoadData(sys::Library** module, const char* image) {
  std::size_t size = 0;
  std::memcpy(&size, image, sizeof size);
  return set(module, new sys::Library(sys::Library::from_bytes({image + sizeof size, size})));
}
int cuModuleUnload(const sys::Library* module) { return delete module, 0; }
int cuModuleGetFunction(void** function, void* module, const char*) { return set(function, module); }
int cuFuncSetAttribute(void*, int, int) { return 0; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void*, int, std::size_t) { return set(blocks, 2); }

int cuLaunchKernelEx(const LaunchConfig* config, const sys::Library* module, void** arguments, void**) {
  const auto [x, y, z] = config->threads;
  const unsigned blocks = config->blocks[0];
  const std::lock_guard lock(device_mutex);
  const auto shared = sys::allocate(config->shared_bytes);
  SimulatedBlock** link = nullptr;
  module->bind(link, "simulated");
  module->bind(block.kernel, "enter");
  *link = &block;
  static_cast<SimulatedBlock&>(block) = {{},
                                         {},
                                         {x, y, z},
                                         {blocks},
                                         reinterpret_cast<char*>(shared.get()),
                                         shuffle,
                                         [] { block.meet(&Block::Fibre::barriers, 0, block.threads); },
                                         check};
  block.threads = static_cast<int>(x * y * z);
  block.argument = arguments[0];
  block.fibres.resize(std::max<std::size_t>(block.fibres.size(), block.threads));
  for (block.block.x = 0; block.block.x < blocks; ++block.block.x) run_block();
  return 0;
}

int nvrtcVersion(int* major, int* minor) { return set(major, 0) + set(minor, 1); }
int nvrtcCreateProgram(Compilation** program, const char* source, const char*, int, const void*, const void*) {
  return set(program, new Compilation{source});
}
int nvrtcDestroyProgram(Compilation** program) { return delete *program, 0; }
int nvrtcCompileProgram(Compilation* program, int, const void*) {
  const auto folder = sys::temporary_folder(std::filesystem::temp_directory_path());
  sys::write_file(*folder / "k.cpp", program->source + R"(extern "C" void enter(const Arguments* a) { walk(*a); })");
  const bool built = sys::run_program(
      {HOST_COMPILER, "-std=c++17", "-O0", "-w", "-ffp-contract=off", "-shared", "-fPIC", "-fno-gnu-unique",
       "-DSIMULATED_KERNEL", "-include", KERNEL_SHIM, *folder / "k.cpp", "-o", *folder / "k.so"},
      *folder / "log");
  program->output = sys::read_file(*folder / (built ? "k.so" : "log")).value_or("");
  const std::size_t size = program->output.size();
  if (built) program->output.insert(0, reinterpret_cast<const char*>(&size), sizeof size);
  return built ? 0 : 1;
}
int nvrtcGetCUBINSize(const Compilation* program, std::size_t* size) { return set(size, program->output.size()); }
int nvrtcGetCUBIN(const Compilation* program, char* to) { return program->output.copy(to, program->output.size()), 0; }
int nvrtcGetProgramLogSize(const Compilation* program, std::size_t* size) { return nvrtcGetCUBINSize(program, size); }
int nvrtcGetProgramLog(const Compilation* program, char* to) { return nvrtcGetCUBIN(program, to); }
}
// NOLINTEND(readability-*)
