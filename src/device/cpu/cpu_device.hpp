#pragma once

#include "device/cpu/workers.hpp"

namespace inspan::device {

/// The given cores, or with none all that the process may use. With Isa::none, or with no C compiler, it interprets.
std::shared_ptr<Device> open_cpu(std::string name, Isa isa, std::vector<int> cores);

/// Runs the code of emit::cpu_source.
std::shared_ptr<Program> make_sweeper(std::shared_ptr<Workers> workers, std::shared_ptr<const lower::Pass> pass,
                                      const lower::Schedule& schedule, const Hardware& hardware, system::Library code);

}  // namespace inspan::device
