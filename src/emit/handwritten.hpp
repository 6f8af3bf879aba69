#pragma once

#include "lower/pass.hpp"
#include "lower/schedule.hpp"

// The code that calls a user's own. Theirs comes first, out of the reach of a dialect's macros.
namespace inspan::emit {

/// The type `Grid`, and then one of the user's sources.
std::string handwritten_opening(const lower::Pass& pass, std::string_view source, std::string_view wide);

/// The launch has two Tiles, whose `at` are the corners of its output, and a block for each of the user's tiles.
std::string handwritten_gpu_kernel(const lower::Pass& pass, const lower::Schedule& schedule);

/// The same for one tile, as `void run(const Arguments*, long long tile)`.
std::string handwritten_c_source(const lower::Pass& pass);

/// How many of the user's tiles cover a box.
std::int64_t handwritten_tiles(const lower::Pass& pass, const Box& output);

}  // namespace inspan::emit
