#pragma once

#include "device/cpu/workers.hpp"

namespace inspan::device {

/// Runs the code of emit::handwritten_c_source.
std::shared_ptr<Program> load_handwritten(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass,
                                          const system::Library& library);

}  // namespace inspan::device
