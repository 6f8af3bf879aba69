#include "device/discovery.hpp"

#include <fmt/format.h>

#include <atomic>
#include <charconv>
#include <sstream>

#include "device/cpu/cpu_device.hpp"
#include "device/cuda/cuda_device.hpp"
#include "device/opencl/opencl_device.hpp"
#include "inspan/devices.hpp"
#include "inspan/error.hpp"

namespace inspan::device {
namespace {

constexpr const char* spellings =
    "the names are cpu, cpu@CORE, cpu@FIRST-LAST, cpu:avx2, cuda:N, opencl:N and interpreter";

std::atomic<bool> started{false};

/// A driver's threads and locks do not survive a fork.
void claim_drivers() {
  static std::atomic<int> owner{0};
  if (int first = 0; !owner.compare_exchange_strong(first, system::process_id()) && first != system::process_id())
    throw Error("this process was forked from one that had started the drivers; spawn it instead");
}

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

/// A name such as "opencl:1:bricks:copies".
class Accelerator {
 public:
  explicit Accelerator(const std::string& name) {
    std::istringstream parts(name.substr(name.find(':') + 1) + ':');
    std::string word;
    std::getline(parts, word, ':');
    ordinal = number(word);
    while (std::getline(parts, word, ':')) words_.insert(word);
    tiles = has("strips") ? Tiles::strips : has("bricks") ? Tiles::bricks : Tiles::by_size;
  }

  bool has(const std::string& word) { return words_.erase(word) > 0; }
  void refuse_other_words() const {
    if (!words_.empty()) throw Error(fmt::format("':{}' means nothing there; {}", *words_.begin(), spellings));
  }

  int ordinal;
  Tiles tiles;

 private:
  std::set<std::string> words_;
};

std::shared_ptr<Device> open_cuda(const std::string& name) {
  claim_drivers();
  const Accelerator wanted(name);
  wanted.refuse_other_words();
  std::shared_ptr<Device> gpu = cuda::open(name, wanted.ordinal, wanted.tiles);
  started = true;
  return gpu;
}

/// The further words make a device pose as another kind, so that one driver can test every path.
std::shared_ptr<Device> open_opencl(const std::string& name, const std::string& binary) {
  using Kind = opencl::Traits::Kind;
  claim_drivers();
  Accelerator wanted(name);
  const std::vector<opencl::Traits> all = opencl::survey();
  if (wanted.ordinal >= count(all))
    throw Error(fmt::format("OpenCL has {} device{}, numbered from 0", all.size(), all.size() == 1 ? "" : "s"));
  opencl::Traits traits = all[wanted.ordinal];
  if (wanted.tiles != Tiles::by_size) {
    traits.kind = Kind::gpu;
  } else if (wanted.has("fpga")) {
    traits.kind = Kind::fpga;
  }
  if (wanted.has("copies")) traits.unified_memory = false;
  if (wanted.has("basic")) {
    traits.exact_division = false;
    traits.sub_group_lanes = traits.ptx_capability = 0;
    traits.most_argument_bytes = 256;
  }
  wanted.refuse_other_words();
  return opencl::open(name, wanted.ordinal, traits, wanted.tiles, traits.kind == Kind::fpga ? binary : "");
}

std::shared_ptr<Device> open_device(const std::string& name, const std::string& fpga_binary = "", const Lot& lot = {}) {
  if (name.starts_with("cuda:")) return open_cuda(name);
  if (name.starts_with("opencl:")) return open_opencl(name, fpga_binary);
  const std::size_t at = name.find('@');
  const std::string kind = name.substr(0, at);
  const std::vector<int> cores = at == std::string::npos ? lot.cores : cores_in(std::string_view(name).substr(at + 1));
  if (kind == "cpu") return open_cpu(name, best_isa(), cores);
  if (kind == "interpreter") return open_cpu(name, Isa::none, cores);
  if (kind != "cpu:avx2") throw Error(spellings);
  if (best_isa() < Isa::avx2) throw Error("this processor has no AVX2");
  return open_cpu(name, Isa::avx2, cores);
}

DeviceStatus status_of(const Device& device, bool in_default_team) {
  const Hardware& hardware = device.hardware();
  return {hardware.name, hardware.description, hardware.memory_bytes, true, in_default_team, hardware.problem};
}

/// The default team's accelerators, and what there is to say of all.
class Census {
 public:
  /// Unless it is `thorough`, it opens only those that join the team.
  Census(bool with_opencl, bool thorough, Turn turn = {}) : thorough_(thorough), turn_(turn) {
    constexpr std::uint32_t nvidia = 0x10de;
    noting_failure("cuda", [&] {
      for (int ordinal = 0, gpus = cuda::device_count(); ordinal < gpus; ++ordinal)
        add(fmt::format("cuda:{}", ordinal), "");
    });
    if (dealt_ > 0) vendors_served_.insert(nvidia);
    if (with_opencl) noting_failure("opencl", [&] { add_opencl(); });
    if (!thorough) return;
    for (const std::string& problem : opencl::broken_drivers())
      statuses.push_back({.name = "opencl", .problem = problem});
  }

  std::vector<std::shared_ptr<Device>> members;
  std::vector<DeviceStatus> statuses;

 private:
  void noting_failure(const std::string& name, const std::function<void()>& action) {
    try {
      claim_drivers();
      action();
    } catch (const Error& error) {
      statuses.push_back({.name = name, .problem = error.what()});
    }
  }

  void add(const std::string& name, const std::string& exclusion) {
    if (!exclusion.empty() && !thorough_) return;
    if (exclusion.empty() && dealt_ % turn_.count != turn_.place) return void(++dealt_);
    noting_failure(name, [&] {
      const std::shared_ptr<Device> device = open_device(name);
      statuses.push_back(status_of(*device, exclusion.empty()));
      if (exclusion.empty()) return ++dealt_, members.push_back(device);
      statuses.back().problem = exclusion;
    });
  }

  /// A vendor's GPUs come from the first driver that serves any.
  void add_opencl() {
    const std::vector<opencl::Traits> all = opencl::survey();
    std::set<std::uint32_t> in_platform;
    for (int ordinal = 0; ordinal < count(all); ++ordinal) {
      if (ordinal > 0 && all[ordinal].platform != all[ordinal - 1].platform) vendors_served_.merge(in_platform);
      const int before = dealt_;
      add(fmt::format("opencl:{}", ordinal), all[ordinal].exclusion(vendors_served_));
      if (dealt_ > before) in_platform.insert(all[ordinal].vendor);
    }
  }

  bool thorough_;
  Turn turn_;
  int dealt_ = 0;  ///< To all ranks.
  std::set<std::uint32_t> vendors_served_;
};

}  // namespace

std::vector<std::shared_ptr<Device>> open_devices(const std::string& names, const std::string& fpga_binary,
                                                  const Lot& lot) {
  std::vector<std::shared_ptr<Device>> devices;
  std::istringstream list(names + ',');
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    name.erase(name.find_last_not_of(' ') + 1);
    std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
    try {
      devices.push_back(open_device(name, fpga_binary, lot));
    } catch (const Error& error) {
      throw InputError(fmt::format("cannot use the device '{}': {}", name, error.what()));
    }
  }
  const auto is_fpga = [](const auto& device) { return device->hardware().style == Style::shift_registers; };
  if (!fpga_binary.empty() && std::ranges::none_of(devices, is_fpga))
    throw InputError(fmt::format("{} is for an FPGA, but the devices ({}) name none", fpga_binary, names));
  return devices;
}

std::vector<std::shared_ptr<Device>> open_accelerators(bool with_opencl, Turn turn) {
  return Census(with_opencl, false, turn).members;
}

bool accelerators_have_started() { return started; }

}  // namespace inspan::device

std::vector<inspan::DeviceStatus> inspan::devices() {
  std::vector<DeviceStatus> found{device::status_of(*device::open_device("cpu"), true)};
  std::ranges::copy(device::Census(true, true).statuses, std::back_inserter(found));
  found.push_back(device::status_of(*device::open_device("interpreter"), false));
  return found;
}
