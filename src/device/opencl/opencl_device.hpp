#pragma once

#include <filesystem>

#include "device/opencl/context.hpp"
#include "device/opencl/traits.hpp"

namespace inspan::device::opencl {

/// `traits` are those of survey() at `ordinal`, or lesser ones. An FPGA runs the kernels of `binary`, if that is given.
/// Throws Error.
std::shared_ptr<Device> open(std::string name, int ordinal, Traits traits, Tiles tiles,
                             const std::filesystem::path& binary = {});

/// Runs the code of emit::opencl_source. With `at_once`, a launch returns when it is done.
std::shared_ptr<Program> load_program(std::shared_ptr<Context> context, std::shared_ptr<const lower::Pass> pass,
                                      const lower::Schedule& schedule, const emit::OpenCl& dialect,
                                      Owned<cl_kernel> kernel, int units, bool at_once);

}  // namespace inspan::device::opencl
