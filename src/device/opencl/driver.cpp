#include "device/opencl/driver.hpp"

#include <fmt/format.h>

#include <map>
#include <sstream>

#include "base/system.hpp"
#include "inspan/error.hpp"

namespace inspan::device::opencl {
namespace {

system::Library open_loader() {
  try {
    return system::Library::open("libOpenCL.so.1");
  } catch (const Error& error) {
    throw Error(fmt::format(
        "no OpenCL loader ({}); install ocl-icd and a driver to use an Intel or AMD GPU, or an FPGA", error.what()));
  }
}

Driver load_driver() {
  const system::Library library = open_loader();
  Driver driver;
#define INSPAN_BIND(name) library.bind(driver.name, "cl" #name);
  INSPAN_OPENCL_CALLS(INSPAN_BIND)
#undef INSPAN_BIND
  try {
    library.bind(driver.sub_group_info, "clGetKernelSubGroupInfo");
  } catch (const Error&) {  // NOLINT(*-empty-catch): kernels then do without sub-groups
  }
  return driver;
}

template <class Handle, class Ask, class... Arg>
std::vector<Handle> handles(Ask ask, Arg... args) {
  cl_uint number = 0;
  if (ask(args..., 0, nullptr, &number) != CL_SUCCESS) return {};
  std::vector<Handle> found(number);
  return ask(args..., number, found.data(), nullptr) == CL_SUCCESS ? found : std::vector<Handle>{};
}

}  // namespace

const Driver& Driver::get() {
  static const Driver driver = load_driver();
  return driver;
}

void check(cl_int status, std::string_view operation) {
  static const std::map<cl_int, std::string_view> causes{
      {CL_DEVICE_NOT_AVAILABLE, "the device is not available, "},
      {CL_MEM_OBJECT_ALLOCATION_FAILURE, "out of the device's memory, "},
      {CL_OUT_OF_RESOURCES, "out of resources, "},
      {CL_OUT_OF_HOST_MEMORY, "out of the host's memory, "},
      {CL_INVALID_BINARY, "it is no binary for this device, "},
      {CL_INVALID_WORK_GROUP_SIZE, "the work-group is too large, "},
      {CL_INVALID_BUFFER_SIZE, "the buffer is too large, "}};
  if (status != CL_SUCCESS)
    throw Error(fmt::format("OpenCL failed in {}: {}error {}", operation,
                            causes.contains(status) ? causes.at(status) : "", status));
}

/// Some drivers are not ready for two threads to start them.
std::vector<cl_device_id> all_devices() {
  static const std::vector<cl_device_id> all = [] {
    std::vector<cl_device_id> found;
    for (cl_platform_id platform : handles<cl_platform_id>(cl().GetPlatformIDs))
      std::ranges::copy(handles<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL),
                        std::back_inserter(found));
    return found;
  }();
  return all;
}

std::vector<std::string> broken_drivers() {
  std::vector<std::string> problems;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(system::opencl_vendors_folder(), absent)) {
    std::string library;
    std::getline(std::istringstream(system::read_file(entry).value_or("")), library);
    try {
      if (entry.path().extension() == ".icd") system::Library::open(library);
    } catch (const Error& error) {
      problems.push_back(fmt::format("{} names a driver that does not load ({}); reinstall it, or remove that file",
                                     entry.path().string(), error.what()));
    }
  }
  return problems;
}

}  // namespace inspan::device::opencl
