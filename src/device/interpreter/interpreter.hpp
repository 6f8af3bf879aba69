#pragma once

#include "device/cpu/workers.hpp"

namespace inspan::device {

/// Takes one step at a time, applying each operation to a whole tile with a vectorised loop.
std::shared_ptr<Program> make_interpreter(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass);

}  // namespace inspan::device
