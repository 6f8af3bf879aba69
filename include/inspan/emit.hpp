#pragma once

#include "inspan/kernel.hpp"

namespace inspan {

enum class Target : std::uint8_t {
  c,       ///< For this machine's processor.
  cuda,    ///< For a Hopper GPU.
  opencl,  ///< For any GPU with OpenCL 1.2.
  fpga,    ///< OpenCL for an FPGA's compiler.
};

std::string_view name_of(Target target);

struct EmitOptions {
  Target target = Target::fpga;
  bool fast_math = false;
  /// The most steps to fuse. 0 leaves it to the cost model.
  int fused_steps = 0;
  /// Whether it is for runs with sources or probes, and not for those without.
  bool points = false;
  /// What all the kernels together may take of an FPGA. The defaults are about half of a mid-range card.
  std::int64_t on_chip_bytes = 3'000'000;
  int multipliers = 1000;
};

/// One of the kernels in a source. For an FPGA, with an estimate of what it takes beside its logic.
struct EmittedKernel {
  int fused_steps = 0;
  std::string strip;
  std::int64_t on_chip_bytes = 0;
  int multipliers = 0;  ///< Blocks that make one float32 sum, product or fma in a cycle.
};

struct Emitted {
  /// For an FPGA this is one program. For the other targets each kernel's text is compiled by itself.
  std::string source;
  std::vector<EmittedKernel> kernels;
};

/// The code for kernels on grids with `rank` axes, whatever their size and params. It needs no device.
/// A binary of an FPGA's source goes into TeamOptions::fpga_binary. Throws InputError if a kernel cannot fit.
Emitted emit_source(const std::vector<Kernel>& kernels, int rank, const EmitOptions& options = {});

}  // namespace inspan
