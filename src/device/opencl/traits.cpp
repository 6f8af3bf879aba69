#include "device/opencl/traits.hpp"

#include <fmt/format.h>

#include <bit>

#include "inspan/emit.hpp"

namespace inspan::device::opencl {
namespace {

using Shuffles = emit::OpenCl::Shuffles;

constexpr std::int64_t register_bytes = 256 << 10;
constexpr const char* to_allow = "so it would not give equal bits; --fast-math allows that";

bool divides(const lower::Pass& pass) {
  for (ir::Id id = 0; id < pass.graph.size(); ++id) {
    const ir::Node& node = pass.graph[id];
    if (node.type == Type::float32 && (node.op == ir::Op::div || node.op == ir::Op::sqrt)) return true;
  }
  return false;
}

void describe_gpu(const Traits& traits, Hardware& hardware) {
  constexpr double operations_for_a_byte = 12;
  const Shuffles shuffles = traits.dialect().shuffles;
  const bool ptx = shuffles == Shuffles::ptx;
  const int most =
      ptx ? traits.most_threads : static_cast<int>(std::bit_floor(std::min<unsigned>(traits.most_threads, 256)));
  const int lanes = ptx ? 32 : std::min(shuffles == Shuffles::sub_groups ? traits.sub_group_lanes : 64, most);
  hardware.style = Style::warps;
  hardware.row_alignment = 4;
  hardware.threads = {lanes, shuffles != Shuffles::local_memory, ptx, most, ptx ? 255 : 128, traits.local_bytes};
  // NVIDIA tells only what one block may have.
  const bool for_servers = ptx && traits.ptx_capability % 10 == 0;
  hardware.cache_bytes = {register_bytes, ptx ? (for_servers ? 160 : 99) << 10 : traits.local_bytes,
                          std::max<std::int64_t>(traits.cache_bytes, 1 << 20)};
  hardware.issue = (ptx && traits.ptx_capability > 80 ? 128.0 : 64.0) / lanes;
  hardware.float64_issue = hardware.issue / (for_servers ? 2 : 16);
  hardware.memory_bytes_per_s = traits.units * lanes * hardware.issue * traits.hertz / operations_for_a_byte;
}

/// A mid-range card. OpenCL does not tell an FPGA's size or its link.
void describe_fpga(Hardware& hardware) {
  hardware.style = Style::shift_registers;
  hardware.row_alignment = hardware.threads.lanes = 16;
  hardware.units = 1;
  hardware.cache_bytes = {EmitOptions{}.on_chip_bytes};
  hardware.multipliers = EmitOptions{}.multipliers;
  hardware.hertz = 300e6;
  hardware.memory_bytes_per_s = 34e9;
  hardware.link_bytes_per_s = hardware.pinned_bytes_per_s = 3e9;
}

}  // namespace

emit::OpenCl Traits::dialect() const {
  constexpr int fetching_capability = 80;
  const Shuffles shuffles = kind != Kind::gpu                       ? Shuffles::local_memory
                            : ptx_capability >= fetching_capability ? Shuffles::ptx
                            : sub_group_lanes > 0                   ? Shuffles::sub_groups
                                                                    : Shuffles::local_memory;
  return {kind, shuffles, sub_group_lanes, exact_division || !float64, most_argument_bytes};
}

Hardware Traits::hardware(const Hardware& host) const {
  const bool shared = unified_memory && kind != Kind::fpga;
  Hardware hardware{
      .description = fmt::format("{}, {} compute unit{}, through {}", name, units, units == 1 ? "" : "s", platform),
      .host_memory = shared,
      .pools = shared,
      .units = units,
      .memory_bytes = memory_bytes,
      .largest_allocation = largest_allocation,
      .hertz = hertz,
      .link_bytes_per_s = 10e9,
      .launch_seconds = shared ? 30e-6 : 6e-6,
      .pinned_bytes_per_s = 12e9,
      .driver_bytes = 400 << 20};
  if (kind == Kind::gpu) describe_gpu(*this, hardware);
  if (kind == Kind::fpga) describe_fpga(hardware);
  if (kind == Kind::cpu) {
    hardware.style = Style::rings;
    // Two of the processor's vectors at a time hide some of each other's latency.
    hardware.row_alignment = hardware.threads.lanes = std::min(2 * vector_lanes, 16);
    hardware.cache_bytes = host.cache_bytes;
  }
  if (kind != Kind::gpu && on_hosts_cores) {
    hardware.hertz = host.hertz;
    hardware.issue = host.issue * vector_lanes / hardware.threads.lanes;
    hardware.multipliers = std::numeric_limits<int>::max();
  }
  if (shared || kind == Kind::cpu) hardware.memory_bytes_per_s = host.memory_bytes_per_s;
  return hardware;
}

std::string Traits::options(const lower::Pass& pass, const lower::Schedule& schedule) const {
  const Shuffles shuffles = dialect().shuffles;
  std::string text = shuffles == Shuffles::sub_groups && version_3 ? "-cl-std=CL3.0 -w" : "-cl-std=CL1.2 -w";
  if (pass.fast_math) text += " -cl-mad-enable -cl-denorms-are-zero";
  if (!pass.fast_math && exact_division) text += " -cl-fp32-correctly-rounded-divide-sqrt";
  if (shuffles != Shuffles::ptx || pass.routine) return text;
  const std::int64_t registers =
      register_bytes / 4 / round_up(std::int64_t{schedule.threads()} * schedule.resident, 128);
  return text + fmt::format(" -cl-nv-maxrregcount={}", std::min<std::int64_t>(round_down(registers, 8), 255));
}

std::string Traits::refusal(const lower::Pass& pass) const {
  if (pass.uses(Type::float64) && !float64) return "it has no float64; use float32, or another device";
  if (pass.handwritten) {
    if (pass.handwritten->opencl.empty()) return "the hand-written kernel has no OpenCL source";
    const int most = kind == Kind::fpga ? 1 : most_threads;
    return pass.handwritten->threads > most ? fmt::format("its work-groups have at most {} threads", most) : "";
  }
  if (pass.fast_math) return "";
  if (pass.uses(Type::float32) && !subnormals) return fmt::format("it flushes subnormals, {}", to_allow);
  if (divides(pass) && !exact_division && !float64) return fmt::format("it does not divide exactly, {}", to_allow);
  return "";
}

std::string Traits::exclusion(const std::set<std::uint32_t>& vendors_served) const {
  if (on_hosts_cores) return "it runs on the CPU's own cores";
  if (kind == Kind::fpga) return "an FPGA works only where it is named, with a binary for the job";
  if (!compiles) return "its driver has no compiler";
  if (vendors_served.contains(vendor)) return "another driver serves the same GPU";
  if (!subnormals) return "it flushes subnormals, so it would not give equal bits";
  if (!exact_division && !float64) return "it does not divide exactly, so it would not give equal bits";
  return "";
}

}  // namespace inspan::device::opencl
