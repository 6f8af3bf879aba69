#include <fmt/format.h>

#include "device/cpu/cpu_device.hpp"
#include "device/opencl/traits.hpp"
#include "inspan/emit.hpp"
#include "inspan/error.hpp"
#include "plan/model.hpp"
#include "runtime/job.hpp"

namespace inspan {
namespace {

using device::opencl::Traits;
using Passes = std::vector<std::shared_ptr<const lower::Pass>>;

/// A kernel with reductions has other code for the steps before its last.
Passes passes_of(const std::vector<Kernel>& kernels, int rank, const EmitOptions& options) {
  Passes all;
  for (const Kernel& kernel : kernels) {
    const ir::Trace& trace = *kernel.trace();
    runtime::check_rank(trace, rank);
    if (trace.handwritten) throw InputError("emit: a hand-written kernel is its own source");
    if (trace.routine) throw InputError("emit: it is for stencils; Team::source gives a map's code");
    const bool direct = !lower::StreamingLimits(trace, rank).can_stream(internal_extent(Shape(rank, 1024)));
    for (const bool reductions : {false, true}) {
      if (reductions && runtime::reduction_kinds(trace).empty()) break;
      std::ranges::copy(lower::lower_step(trace, {rank, options.fast_math, reductions, options.points, direct}),
                        std::back_inserter(all));
    }
  }
  return all;
}

Traits traits_of(Target target) {
  if (target == Target::cuda) return {.units = 132, .hertz = 1.98e9, .ptx_capability = 90, .most_threads = 1024};
  return {.kind = target == Target::fpga ? Traits::Kind::fpga : Traits::Kind::gpu};
}

device::Hardware hardware_of(const EmitOptions& options, const device::Hardware& host, int passes) {
  device::Hardware hardware = options.target == Target::c ? host : traits_of(options.target).hardware(host);
  if (options.target == Target::cuda) hardware.cache_bytes[1] = hardware.threads.shared_bytes = 227 << 10;
  hardware.name = name_of(options.target);
  if (options.target != Target::fpga) return hardware;
  hardware.cache_bytes[0] = options.on_chip_bytes / passes;
  hardware.multipliers = options.multipliers / passes;
  hardware.name = fmt::format("an FPGA's {} bytes and {} multipliers", hardware.cache_bytes[0], hardware.multipliers);
  return hardware;
}

}  // namespace

std::string_view name_of(Target target) {
  return std::array{"c", "cuda", "opencl", "fpga"}.at(static_cast<std::size_t>(target));
}

Emitted emit_source(const std::vector<Kernel>& kernels, int rank, const EmitOptions& options) {
  if (options.fused_steps < 0) throw InputError(fmt::format("fused_steps is {}; give 0 or more", options.fused_steps));
  const Passes passes = passes_of(kernels, rank, options);
  const auto cpu = device::open_cpu("cpu", best_isa(), {});
  const device::Hardware hardware = hardware_of(options, cpu->hardware(), std::max(count(passes), 1));
  if (hardware.style == device::Style::interpreted)
    throw InputError("emit: there is no C for this machine: " + hardware.problem);
  Emitted emitted;
  std::set<std::string> texts;
  for (const auto& pass : passes) {
    const auto model = plan::Model::make(*pass, hardware);
    lower::Schedule schedule;
    try {
      schedule = model->choose(options.fused_steps);
    } catch (const Error& error) {
      throw InputError(error.what());
    }
    const std::string text = options.target == Target::c ? cpu->source(*pass, schedule)
                             : options.target == Target::cuda
                                 ? emit::cuda_source(*pass, schedule)
                                 : emit::opencl_source(*pass, schedule, traits_of(options.target).dialect());
    if (!texts.insert(text).second) continue;
    const plan::Fabric fabric = options.target == Target::fpga ? plan::fabric_of(*pass, schedule) : plan::Fabric{};
    emitted.kernels.push_back({schedule.depth, model->describe(schedule), fabric.memory_bytes, fabric.multipliers});
    emitted.source += text;
  }
  return emitted;
}

}  // namespace inspan
