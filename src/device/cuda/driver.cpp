#include "device/cuda/driver.hpp"

#include <fmt/format.h>

#include "base/system.hpp"
#include "inspan/error.hpp"

namespace inspan::device::cuda {
namespace {

/// Kernels use __grid_constant__.
constexpr int oldest_major = 12;

system::Library open_driver() {
  try {
    return system::Library::open("libcuda.so.1");
  } catch (const Error& error) {
    throw Error(fmt::format("no NVIDIA driver ({}); install one if this machine has an NVIDIA GPU", error.what()));
  }
}

Driver load_driver() {
  const system::Library library = open_driver();
  Driver driver{};
  Status (*start)(unsigned) = nullptr;
  Status (*get_version)(int*) = nullptr;
  library.bind(start, "cuInit");
  library.bind(get_version, "cuDriverGetVersion");
  library.bind(driver.error_string, "cuGetErrorString");
  library.bind(driver.device_count, "cuDeviceGetCount");
  library.bind(driver.device, "cuDeviceGet");
  library.bind(driver.device_name, "cuDeviceGetName");
  library.bind(driver.device_attribute, "cuDeviceGetAttribute");
  library.bind(driver.retain_context, "cuDevicePrimaryCtxRetain");
  library.bind(driver.set_context, "cuCtxSetCurrent");
  library.bind(driver.memory_info, "cuMemGetInfo_v2");
  library.bind(driver.allocate, "cuMemAlloc_v2");
  library.bind(driver.free, "cuMemFree_v2");
  library.bind(driver.allocate_pinned, "cuMemHostAlloc");
  library.bind(driver.free_pinned, "cuMemFreeHost");
  library.bind(driver.pin, "cuMemHostRegister_v2");
  library.bind(driver.unpin, "cuMemHostUnregister");
  library.bind(driver.pointer_attribute, "cuPointerGetAttribute");
  library.bind(driver.copy, "cuMemcpyAsync");
  library.bind(driver.copy_2d, "cuMemcpy2DAsync_v2");
  library.bind(driver.create_stream, "cuStreamCreate");
  library.bind(driver.destroy_stream, "cuStreamDestroy_v2");
  library.bind(driver.finish_stream, "cuStreamSynchronize");
  library.bind(driver.finish_context, "cuCtxSynchronize");
  library.bind(driver.stream_wait, "cuStreamWaitEvent");
  library.bind(driver.create_event, "cuEventCreate");
  library.bind(driver.destroy_event, "cuEventDestroy_v2");
  library.bind(driver.record_event, "cuEventRecord");
  library.bind(driver.finish_event, "cuEventSynchronize");
  library.bind(driver.elapsed_ms, "cuEventElapsedTime");
  library.bind(driver.load_module, "cuModuleLoadData");
  library.bind(driver.unload_module, "cuModuleUnload");
  library.bind(driver.module_function, "cuModuleGetFunction");
  library.bind(driver.set_function_attribute, "cuFuncSetAttribute");
  library.bind(driver.resident_blocks, "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  library.bind(driver.launch, "cuLaunchKernelEx");

  const Status started = start(0);
  if (started == no_device) throw Error("the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  driver.check(started, "starting the driver");
  driver.check(get_version(&driver.version), "reading the driver's version");
  if (driver.version < 1000 * oldest_major) {
    throw Error(fmt::format("the NVIDIA driver serves CUDA {}; install one for CUDA {} or later", driver.version / 1000,
                            oldest_major));
  }
  return driver;
}

system::Library open_nvrtc(int newest_major) {
  std::string cause;
  for (int major = newest_major; major >= oldest_major; --major) {
    for (const char* folder : {"", "/usr/local/cuda/lib64/"}) {
      try {
        return system::Library::open(fmt::format("{}libnvrtc.so.{}", folder, major));
      } catch (const Error& error) {
        if (cause.empty()) cause = error.what();
      }
    }
  }
  throw Error(fmt::format(
      "the NVIDIA driver works, but NVRTC is missing ({}); install the CUDA toolkit's NVRTC, version {} or older, "
      "or add its folder to LD_LIBRARY_PATH",
      cause, newest_major));
}

}  // namespace

const Driver& Driver::get() {
  static const Driver driver = load_driver();
  return driver;
}

void Driver::check(Status status, const char* operation) const {
  if (status == 0) return;
  const char* text = nullptr;
  error_string(status, &text);
  throw Error(fmt::format("CUDA failed in {}: {} (error {})", operation, text != nullptr ? text : "unknown", status));
}

Nvrtc::Nvrtc(int driver_version) {
  const system::Library library = open_nvrtc(driver_version / 1000);
  Status (*get_version)(int*, int*) = nullptr;
  library.bind(get_version, "nvrtcVersion");
  library.bind(create_, "nvrtcCreateProgram");
  library.bind(destroy_, "nvrtcDestroyProgram");
  library.bind(compile_, "nvrtcCompileProgram");
  library.bind(log_size_, "nvrtcGetProgramLogSize");
  library.bind(log_, "nvrtcGetProgramLog");
  library.bind(cubin_size_, "nvrtcGetCUBINSize");
  library.bind(cubin_, "nvrtcGetCUBIN");
  int major = 0;
  int minor = 0;
  get_version(&major, &minor);
  version_ = fmt::format("{}.{}", major, minor);
}

std::string Nvrtc::compile(const std::string& source, const std::vector<std::string>& options) const {
  Handle program = nullptr;
  if (create_(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0) throw Error("NVRTC could not start");
  const std::unique_ptr<Handle, decltype(destroy_)> owner(&program, destroy_);
  std::vector<const char*> arguments;
  arguments.reserve(options.size());
  for (const std::string& option : options) arguments.push_back(option.c_str());
  const bool compiled = compile_(program, static_cast<int>(arguments.size()), arguments.data()) == 0;

  std::size_t size = 0;
  (compiled ? cubin_size_ : log_size_)(program, &size);
  std::string result(size, '\0');
  (compiled ? cubin_ : log_)(program, result.data());
  if (!compiled) throw Error(fmt::format("NVRTC {} could not compile a kernel\n{:.2000}", version_, result.c_str()));
  return result;
}

}  // namespace inspan::device::cuda
