#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

// The system's OpenCL loader, which is opened at run time. All calls are OpenCL 1.2's, but for sub-groups.
namespace inspan::device::opencl {

// clang-format off
#define INSPAN_OPENCL_CALLS(EACH) \
  EACH(GetPlatformIDs) EACH(GetPlatformInfo) EACH(GetDeviceIDs) EACH(GetDeviceInfo) \
  EACH(CreateContext) EACH(ReleaseContext) EACH(CreateCommandQueue) EACH(ReleaseCommandQueue) EACH(Flush) EACH(Finish) \
  EACH(CreateBuffer) EACH(ReleaseMemObject) EACH(EnqueueMapBuffer) EACH(EnqueueUnmapMemObject) \
  EACH(EnqueueReadBuffer) EACH(EnqueueWriteBuffer) EACH(EnqueueCopyBuffer) \
  EACH(EnqueueReadBufferRect) EACH(EnqueueWriteBufferRect) \
  EACH(EnqueueMarkerWithWaitList) EACH(WaitForEvents) EACH(GetEventProfilingInfo) EACH(ReleaseEvent) \
  EACH(CreateProgramWithSource) EACH(CreateProgramWithBinary) EACH(BuildProgram) EACH(ReleaseProgram) \
  EACH(GetProgramInfo) EACH(GetProgramBuildInfo) \
  EACH(CreateKernel) EACH(SetKernelArg) EACH(EnqueueNDRangeKernel) EACH(ReleaseKernel)
// clang-format on

struct Driver {
  /// Loads it once. Throws Error with the cause and the remedy.
  static const Driver& get();

#define INSPAN_DECLARE(name) decltype(&cl##name) name = nullptr;  // NOLINT(*-macro-parentheses)
  INSPAN_OPENCL_CALLS(INSPAN_DECLARE)
#undef INSPAN_DECLARE
  /// Null with a loader from before OpenCL 2.1.
  decltype(&clGetKernelSubGroupInfo) sub_group_info = nullptr;
};

inline const Driver& cl() { return Driver::get(); }

/// Throws Error, naming the operation, unless the status is success.
void check(cl_int status, std::string_view operation);

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Calls a function that makes an object and takes the address of its status last.
template <class Make, class Handle, class... Arg>
Owned<Handle> create(std::string_view operation, cl_int (*release)(Handle), Make make, Arg... args) {
  cl_int status = CL_SUCCESS;
  Handle handle = make(args..., &status);
  check(status, operation);
  return {handle, release};
}

/// The list that `ask(args..., bytes, to, bytes_needed)` gives, which is empty if it fails.
template <class T, class Ask, class... Arg>
std::vector<T> list_of(Ask ask, Arg... args) {
  std::size_t bytes = 0;
  if (ask(args..., 0, nullptr, &bytes) != CL_SUCCESS) return {};
  std::vector<T> items(bytes / sizeof(T));  // NOLINT(*-sizeof-expression)
  return ask(args..., bytes, items.data(), nullptr) == CL_SUCCESS ? items : std::vector<T>{};
}
template <class Ask, class... Arg>
std::string text_of(Ask ask, Arg... args) {
  const std::vector<char> text = list_of<char>(ask, args...);
  return {text.begin(), std::ranges::find(text, '\0')};
}

/// Of all platforms, in the loader's order.
std::vector<cl_device_id> all_devices();

/// For each installed driver that cannot be loaded, which the loader passes over in silence: its file and the cause.
std::vector<std::string> broken_drivers();

}  // namespace inspan::device::opencl
