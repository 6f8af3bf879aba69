#include "device/discovery.hpp"

#include <fmt/format.h>

#include <atomic>
#include <charconv>
#include <sstream>

#include "device/cpu/cpu_device.hpp"
#include "device/cuda/cuda_device.hpp"
#include "inspan/devices.hpp"
#include "inspan/error.hpp"

namespace inspan::device {
namespace {

constexpr const char* spellings = "the names are cpu, cpu@CORE, cpu@FIRST-LAST, cpu:avx2, cuda:N and interpreter";

std::atomic<bool> started{false};

int number(std::string_view text) {
  int value = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < 0) throw Error(spellings);
  return value;
}

std::vector<int> cores_in(std::string_view range) {
  const std::size_t dash = range.find('-');
  const int first = number(range.substr(0, dash));
  const int last = dash == std::string_view::npos ? first : number(range.substr(dash + 1));
  if (last < first) throw Error(spellings);
  const std::vector<int> allowed = system::allowed_cores();
  std::vector<int> cores;
  for (int core = first; core <= last; ++core) {
    if (!std::binary_search(allowed.begin(), allowed.end(), core)) {
      throw Error(fmt::format("this process may not use core {}; it has {}", core, fmt::join(allowed, " ")));
    }
    cores.push_back(core);
  }
  return cores;
}

/// "cuda:0", which may end with ":strips" or ":bricks".
std::shared_ptr<Device> open_gpu(const std::string& name) {
  const std::string_view rest = std::string_view(name).substr(name.find(':') + 1);
  const std::size_t end = std::min(rest.find(':'), rest.size());
  const std::string_view suffix = rest.substr(end);
  const Tiles tiles = suffix == ":strips" ? Tiles::strips : suffix == ":bricks" ? Tiles::bricks : Tiles::by_size;
  if (tiles == Tiles::by_size && !suffix.empty()) throw Error(spellings);
  std::shared_ptr<Device> gpu = cuda::open(name, number(rest.substr(0, end)), tiles);
  started = true;
  return gpu;
}

std::shared_ptr<Device> open_device(const std::string& name) {
  if (name.starts_with("cuda:")) return open_gpu(name);
  const std::size_t at = name.find('@');
  const std::string kind = name.substr(0, at);
  const std::vector<int> cores =
      at == std::string::npos ? std::vector<int>{} : cores_in(std::string_view(name).substr(at + 1));
  if (kind == "cpu") return open_cpu(name, best_isa(), cores);
  if (kind == "interpreter") return open_cpu(name, Isa::none, cores);
  if (kind != "cpu:avx2") throw Error(spellings);
  if (best_isa() < Isa::avx2) throw Error("this processor has no AVX2");
  return open_cpu(name, Isa::avx2, cores);
}

/// Calls `visit(name, device, problem)` for each accelerator, or once for a kind that has none.
template <class Visit>
void each_accelerator(Visit visit) {
  int gpus = 0;
  try {
    gpus = cuda::device_count();
  } catch (const Error& error) {
    visit("cuda", nullptr, error.what());
  }
  for (int ordinal = 0; ordinal < gpus; ++ordinal) {
    const std::string name = fmt::format("cuda:{}", ordinal);
    try {
      visit(name, open_gpu(name), "");
    } catch (const Error& error) {
      visit(name, nullptr, error.what());
    }
  }
}

DeviceStatus status_of(const Device& device, bool in_default_team) {
  const Hardware& hardware = device.hardware();
  return {hardware.name, hardware.description, hardware.memory_bytes, true, in_default_team, hardware.problem};
}

}  // namespace

std::vector<std::shared_ptr<Device>> open_devices(const std::string& names) {
  std::vector<std::shared_ptr<Device>> devices;
  std::istringstream list(names + ',');
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    name.erase(name.find_last_not_of(' ') + 1);
    std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
    try {
      devices.push_back(open_device(name));
    } catch (const Error& error) {
      throw InputError(fmt::format("cannot use the device '{}': {}", name, error.what()));
    }
  }
  return devices;
}

std::vector<std::shared_ptr<Device>> open_accelerators() {
  std::vector<std::shared_ptr<Device>> devices;
  each_accelerator([&](const std::string& /*name*/, std::shared_ptr<Device> device, const char* /*problem*/) {
    if (device) devices.push_back(std::move(device));
  });
  return devices;
}

bool accelerators_have_started() { return started; }

}  // namespace inspan::device

std::vector<inspan::DeviceStatus> inspan::devices() {
  using device::Device;
  std::vector<DeviceStatus> found{device::status_of(*device::open_device("cpu"), true)};
  device::each_accelerator([&](const std::string& name, const std::shared_ptr<Device>& opened, const char* problem) {
    found.push_back(opened ? device::status_of(*opened, true) : DeviceStatus{.name = name, .problem = problem});
  });
  found.push_back(device::status_of(*device::open_device("interpreter"), false));
  return found;
}
