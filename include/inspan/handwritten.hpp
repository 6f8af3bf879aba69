#pragma once

#include "inspan/kernel.hpp"

namespace inspan {

/// A step in the user's own C, CUDA or OpenCL. Equal bits and the grid's edges are then the user's business.
///
/// Each source defines a function `update`, which is called for each tile of the grid: once in C, and by every thread
/// of a block on a GPU. It takes a `Grid`, a pointer for each field to read, one for each field to write, and the
/// params. docs/accelerators.md has an example.
struct Handwritten {
  int rank = 2;
  std::vector<Type> updated{};  ///< The first fields. The step reads them, and must write all cells of its tile.
  std::vector<Type> read{};     ///< The other fields.
  std::vector<Type> params{};
  /// How many rows beyond its tile it reads along axis 0. With 0, a field is written over itself.
  int reach = 1;
  /// The most cells of a tile on each axis. By default 4096 in all.
  Shape tile{};
  int threads = 256;  ///< Of a GPU's block.
  /// A device whose source is empty takes no part.
  std::string c{};
  std::string cuda{};
  std::string opencl{};
};

/// Team::iterate takes its fields and then its params. Throws InputError.
Kernel handwritten(Handwritten code);

}  // namespace inspan
