#include "inspan/energy.hpp"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "base/system.hpp"
#include "device/cuda/cuda_device.hpp"
#include "inspan/error.hpp"

namespace inspan {
namespace {

namespace fs = std::filesystem;

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

/// The file counts microjoules.
double joules_in(const fs::path& file) {
  double microjoules = 0;
  return std::istringstream(system::read_file(file).value_or("")) >> microjoules ? 1e-6 * microjoules : unknown;
}

}  // namespace

EnergyMeter::EnergyMeter(const fs::path& powercap) {
  add_packages(powercap);
  try {
    add_gpus();
  } catch (const Error&) {  // NOLINT(*-empty-catch): without a driver there are no counters
  }
  lap();
}

/// AMD's processors use Intel's name too. Other zones are parts of a package, or the same package again.
void EnergyMeter::add_packages(const fs::path& powercap) {
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(powercap, absent)) {
    const fs::path& zone = entry.path();
    if (!zone.filename().string().starts_with("intel-rapl:") ||
        !system::read_file(zone / "name").value_or("").starts_with("package"))
      continue;
    counters_.push_back(
        {"cpu", std::bind_front(joules_in, zone / "energy_uj"), joules_in(zone / "max_energy_range_uj")});
  }
}

/// NVML and CUDA number the GPUs differently, and agree on their addresses.
void EnergyMeter::add_gpus() {
  using device::cuda::Handle;
  int (*start)() = nullptr;
  int (*at_address)(const char*, Handle*) = nullptr;
  int (*millijoules)(Handle, unsigned long long*) = nullptr;
  int (*address_of)(char*, int, int) = nullptr;
  const auto nvml = system::Library::open("libnvidia-ml.so.1");
  nvml.bind(start, "nvmlInit_v2");
  nvml.bind(at_address, "nvmlDeviceGetHandleByPciBusId_v2");
  nvml.bind(millijoules, "nvmlDeviceGetTotalEnergyConsumption");
  system::Library::open("libcuda.so.1").bind(address_of, "cuDeviceGetPCIBusId");
  const int gpus = start() == 0 ? device::cuda::device_count() : 0;
  for (int ordinal = 0; ordinal < gpus; ++ordinal) {
    int device = 0;
    std::array<char, 32> address{};
    Handle gpu = nullptr;
    if (device::cuda::Driver::get().device(&device, ordinal) != 0 ||
        address_of(address.data(), address.size(), device) != 0 || at_address(address.data(), &gpu) != 0)
      continue;
    counters_.push_back({fmt::format("cuda:{}", ordinal), [=] {
                           unsigned long long total = 0;
                           return millijoules(gpu, &total) == 0 ? 1e-3 * static_cast<double>(total) : unknown;
                         }});
  }
}

std::map<std::string, double> EnergyMeter::lap() {
  std::map<std::string, double> used;
  for (Counter& counter : counters_) {
    const double before = std::exchange(counter.last, counter.joules());
    used[counter.device] += counter.last - before + (counter.last < before ? counter.wraps_at : 0);
  }
  std::erase_if(used, [](const auto& entry) { return std::isnan(entry.second) || entry.second < 0; });
  return used;
}

}  // namespace inspan
