#pragma once

#include "inspan/shared_writer.hpp"
#include "solvers/denoise/denoiser.hpp"

namespace inspan::solvers {

/// Takes several ranks through the tiles together. Each reads and writes an equal share of a tile's rows, and the team
/// moves the work from there.
void tour_in_shares(Team& team, const Job& job, Denoiser& denoiser, const ImageStore& input, const Tiling& tiling,
                    SharedWriter& output);

}  // namespace inspan::solvers
