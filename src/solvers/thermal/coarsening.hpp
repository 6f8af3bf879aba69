#pragma once

#include "solvers/thermal/kernels.hpp"

namespace inspan::thermal {

/// For each coarse cell along an axis the first of its one or two fine cells, and then the number of those.
using Pairing = std::vector<std::int32_t>;

/// Pairs the neighbouring planes that are well joined beside their other links, on each axis, so that thin cells merge
/// before thick ones do and nothing merges across a poor contact. It leaves at most about half of the cells.
std::array<Pairing, 3> choose_pairs(Runner& run, const Network& fine);

/// The network of the merged cells, in float32.
Network coarsen(Runner& run, const Network& fine, const std::array<Pairing, 3>& pairs);

}  // namespace inspan::thermal
