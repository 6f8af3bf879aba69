#pragma once

#include <set>

#include "device/device.hpp"
#include "emit/opencl_dialect.hpp"

namespace inspan::device::opencl {

/// What a device says of itself. The defaults are a modest GPU's. All decisions about a device are made from these.
struct Traits {
  using Kind = emit::OpenCl::Kind;

  std::string name{};
  std::string platform{};
  std::string driver_version{};
  std::uint32_t vendor = 0;
  Kind kind = Kind::gpu;
  bool on_hosts_cores = false;  ///< A CPU's driver, an emulator or a simulator.
  bool compiles = true;
  bool unified_memory = false;
  bool float64 = true;
  bool subnormals = true;
  bool exact_division = true;

  int units = 16;
  double hertz = 1.5e9;
  int vector_lanes = 16;
  int sub_group_lanes = 0;  ///< 0 if they cannot shuffle.
  bool version_3 = false;   ///< Whether its sub-groups need that version of the language.
  int ptx_capability = 0;   ///< Of an NVIDIA GPU: 10 * major + minor.
  int most_threads = 256;
  std::int64_t local_bytes = 32 << 10;
  std::int64_t cache_bytes = 2 << 20;
  std::int64_t memory_bytes = std::int64_t{4} << 30;
  std::int64_t largest_allocation = std::int64_t{1} << 30;
  std::size_t most_argument_bytes = 1024;

  emit::OpenCl dialect() const;
  /// Its rates are nominal. `host` is the CPU, whose memory or cores it may share.
  Hardware hardware(const Hardware& host) const;
  std::string options(const lower::Pass& pass, const lower::Schedule& schedule) const;

  /// Why it cannot run a pass with equal bits; empty if it can.
  std::string refusal(const lower::Pass& pass) const;
  /// Why the default team leaves it out, if the GPUs of some vendors are in it already; empty if it does not.
  std::string exclusion(const std::set<std::uint32_t>& vendors_served) const;
};

/// Throws Error, with the cause and the remedy, if OpenCL cannot be used.
std::vector<Traits> survey();

}  // namespace inspan::device::opencl
