#pragma once

#include <set>

#include "emit/printer.hpp"
#include "lower/bricks.hpp"

namespace inspan::emit {

/// The cells of its patch that each thread of a brick shows to the others. In shared memory each such cell has a
/// shelf, with a place for every thread. Steps use two sets of shelves in turn, so that none waits to overwrite one.
struct Shelves {
  Shelves(const lower::Pass& pass, const lower::Schedule& schedule);

  std::vector<std::map<Cell, int>> start;  ///< For each stage, in bytes within a set.
  std::vector<std::set<Cell>> fetched;     ///< For each stage, the cells outside the patch that are read.
  int padding;                             ///< At both ends, for the reads of the outermost threads.
  int set_bytes = 0;

  int bytes() const { return 2 * (set_bytes + padding); }
};

/// A kernel whose blocks each load a brick, take the launch's steps on it in registers, and store it.
/// With a depth of 1 its threads share nothing, and load their neighbours' cells too.
std::string brick_kernel(const lower::Pass& pass, const lower::Schedule& schedule);

}  // namespace inspan::emit
