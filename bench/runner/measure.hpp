#pragma once

#include <filesystem>

#include "case.hpp"
#include "inspan/team.hpp"

namespace bench {

struct Measurement {
  inspan::Report median;
  double fastest_seconds = 0;
  double slowest_seconds = 0;
  inspan::Plan plan;
};

/// Takes a warm-up run and then `runs` more, each going on from the last with the data on the devices.
/// `hot-spot` and `warm-plate` go through the heat solver instead, and start afresh on the host each time.
Measurement measure(inspan::Team& team, const Case& job, int runs);

/// Runs the case once from its inputs, and writes the cells of all its fields to one raw file.
void dump(inspan::Team& team, const Case& job, const std::filesystem::path& file);

}  // namespace bench
