#include "device/opencl/driver.hpp"
#include "device/opencl/traits.hpp"
#include "inspan/error.hpp"

namespace inspan::device::opencl {
namespace {

// From vendors' extensions.
constexpr cl_device_info nvidia_major = 0x4000;
constexpr cl_device_info nvidia_minor = 0x4001;
constexpr cl_device_info amd_wavefront = 0x4043;
constexpr cl_device_info intel_sub_group_sizes = 0x4108;

class Questions {
 public:
  explicit Questions(cl_device_id device) : device_(device), extensions_(" " + text(CL_DEVICE_EXTENSIONS) + " ") {}

  /// 0 if it does not know.
  template <class T>
  T value(cl_device_info what) const {
    const std::vector<T> values = list<T>(what);
    return values.empty() ? T{} : values.front();
  }
  template <class T>
  std::vector<T> list(cl_device_info what) const {
    return list_of<T>(cl().GetDeviceInfo, device_, what);
  }
  int number(cl_device_info what) const { return static_cast<int>(value<cl_uint>(what)); }
  std::int64_t bytes(cl_device_info what) const { return static_cast<std::int64_t>(value<cl_ulong>(what)); }
  std::string text(cl_device_info what) const { return text_of(cl().GetDeviceInfo, device_, what); }
  bool has(const std::string& extension) const { return extensions_.find(" " + extension + " ") != std::string::npos; }

 private:
  cl_device_id device_;
  std::string extensions_;
};

/// The width to ask for. A compiler may choose another, which the device finds out from the kernel.
int sub_group_lanes(const Questions& ask, bool version_3) {
  constexpr std::size_t roomy = 16;  // Wider sub-groups leave each lane too few registers.
  if (cl().sub_group_info == nullptr ||
      !(ask.has("cl_intel_subgroups") || (version_3 && ask.has("cl_khr_subgroup_shuffle"))))
    return 0;
  const auto sizes = ask.has("cl_intel_required_subgroup_size") ? ask.list<std::size_t>(intel_sub_group_sizes)
                                                                : std::vector<std::size_t>{};
  if (std::ranges::count(sizes, roomy) > 0) return roomy;
  if (ask.has("cl_amd_device_attribute_query")) return ask.number(amd_wavefront);
  const auto preferred = ask.value<std::size_t>(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
  return sizes.empty() && (preferred == 16 || preferred == 32 || preferred == 64) ? static_cast<int>(preferred) : 0;
}

Traits traits_of(cl_device_id device) {
  const Questions ask(device);
  const auto type = ask.value<cl_device_type>(CL_DEVICE_TYPE);
  const auto floats = ask.value<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  const std::string name = ask.text(CL_DEVICE_NAME);
  const bool version_3 = ask.text(CL_DEVICE_VERSION) >= "OpenCL 3";
  const bool gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
  const bool cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
  // Intel counts execution units, of which about eight share their local memory.
  const int grouped = gpu && ask.has("cl_intel_subgroups") ? 8 : 1;
  return {.name = name.substr(0, name.find_last_not_of(' ') + 1),
          .platform = text_of(cl().GetPlatformInfo, ask.value<cl_platform_id>(CL_DEVICE_PLATFORM), CL_PLATFORM_NAME),
          .driver_version = ask.text(CL_DRIVER_VERSION),
          .vendor = ask.value<cl_uint>(CL_DEVICE_VENDOR_ID),
          .kind = gpu   ? Traits::Kind::gpu
                  : cpu ? Traits::Kind::cpu
                        : Traits::Kind::fpga,
          .on_hosts_cores = cpu || name.find("Emulat") != std::string::npos,
          .compiles = ask.number(CL_DEVICE_COMPILER_AVAILABLE) != 0,
          .unified_memory = ask.number(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
          .float64 = ask.has("cl_khr_fp64"),
          .subnormals = (floats & CL_FP_DENORM) != 0,
          .exact_division = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
          .units = std::max(ask.number(CL_DEVICE_MAX_COMPUTE_UNITS) / grouped, 1),
          .hertz = 1e6 * std::max(ask.number(CL_DEVICE_MAX_CLOCK_FREQUENCY), 300),
          .vector_lanes = std::clamp(ask.number(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT), 4, 16),
          .sub_group_lanes = sub_group_lanes(ask, version_3),
          .version_3 = version_3 && !ask.has("cl_intel_subgroups"),
          .ptx_capability =
              ask.has("cl_nv_device_attribute_query") ? 10 * ask.number(nvidia_major) + ask.number(nvidia_minor) : 0,
          .most_threads =
              static_cast<int>(std::min({ask.value<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE),
                                         ask.value<std::size_t>(CL_DEVICE_MAX_WORK_ITEM_SIZES), std::size_t{1024}})),
          .local_bytes = ask.bytes(CL_DEVICE_LOCAL_MEM_SIZE),
          .cache_bytes = ask.bytes(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
          .memory_bytes = ask.bytes(CL_DEVICE_GLOBAL_MEM_SIZE),
          .largest_allocation = ask.bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          .most_argument_bytes = ask.value<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE)};
}

}  // namespace

std::vector<Traits> survey() {
  std::vector<Traits> found;
  std::ranges::transform(all_devices(), std::back_inserter(found), traits_of);
  if (found.empty())
    throw Error(
        "the OpenCL loader finds no device; install the driver for yours, such as intel-opencl-icd or rocm-opencl-icd");
  return found;
}

}  // namespace inspan::device::opencl
