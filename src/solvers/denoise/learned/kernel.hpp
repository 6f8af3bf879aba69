#pragma once

#include "solvers/denoise/learned/weights.hpp"
#include "solvers/denoise/space.hpp"

namespace inspan::solvers::learned {

/// One step, in units of the noise. Its arguments are the phases of the result, those of the input, and
/// Weights::tables.
const Kernel& step_kernel(Type type, const Design& design);

/// Starts the result as the input, where that lies. It takes so many phases of each.
const Kernel& copy_kernel(Type type, int fields);

/// Gives each unknown cell the mean of its known neighbours, if it has any. Its arguments are the grid, and 1 or 0 for
/// each cell. It works along the last `axes` axes.
const Kernel& extension_kernel(Type type, int rank, int axes);

/// The steps' fluxes saturate, so where the input is flat they chatter, by up to a tenth of the noise. This goes back
/// toward the input where that varies by under a twentieth of the noise. It takes one colour's phases, and the input's.
const Kernel& calming_kernel(Type type, int rank);

}  // namespace inspan::solvers::learned
