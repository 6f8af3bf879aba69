#pragma once

#include "lower/tiles.hpp"

// A pipeline is one work-item that sweeps its strips a vector at a time, and takes each vector through all fused steps.
// Its delay lines are shift registers on an FPGA, and rings of rows on a CPU. It takes the Arguments of a GPU's kernel,
// and serves any depth up to the schedule's.
namespace inspan::emit {

std::string pipeline_kernel(const lower::Pass& pass, const lower::Schedule& schedule, bool shift_registers);

/// The vectors in one level's delay line of each stage.
std::vector<int> pipeline_lines(const lower::Pass& pass, const lower::Pipeline& pipeline,
                                const lower::Schedule& schedule, bool shift_registers);

/// A kernel's name holds a digest of what it computes, and its schedule. So a binary can be checked by its names alone.
std::string pipeline_name(const lower::Pass& pass, const lower::Schedule& schedule);
/// The schedule in a name, if it is that of a pipeline for this pass.
std::optional<lower::Schedule> pipeline_named(const std::string& name, const lower::Pass& pass);

}  // namespace inspan::emit
