#pragma once

#include "inspan/ranks.hpp"

/// Several if tests/mpirun started this program.
inline const inspan::Ranks& launched() {
  static const inspan::Ranks ranks = inspan::Ranks::launched();
  return ranks;
}
