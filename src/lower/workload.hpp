#pragma once

#include "lower/pipeline.hpp"

namespace inspan::lower {

/// What one step asks of a device for one cell.
struct Workload {
  /// `edges` is as for make_body. Only a GPU takes the approximations that fast maths allows.
  Workload() = default;
  Workload(const Pass& pass, const Pipeline& pipeline, Axes edges, bool approximate);

  double operations = 0;          ///< In additions.
  double float64_operations = 0;  ///< Those of them that are on 64-bit values.
  int products = 0;               ///< Those that multiply.
  double depth = 0;               ///< The longest chain of them.
  int links = 0;                  ///< The same, with each operation as one.
  int live_bytes = 0;             ///< The most that is held between two operations.
  int rows_read = 0;              ///< Different rows of delay lines.
  int rows_beside = 0;            ///< Those of them that lie at other positions on Y.
  int shifts = 0;                 ///< Different reads that are displaced along X.
  int shifted_cells = 0;          ///< For each row read, how far it is displaced to both sides.
  int lines = 0;
  int line_bytes = 0;  ///< Of all their rows.
  int carried_bytes = 0;
  int read_bytes = 0;  ///< From memory, for a whole pass.
  int written_bytes = 0;
  /// What a launch of one step spares: reading these in the overlap, and writing those at all.
  int undisplaced_bytes = 0;
  int copied_bytes = 0;

  /// Of a launch that stores `cells` and walks over `covered`.
  double memory_bytes(double cells, double covered, int steps) const {
    const double spared = steps == 1 ? (covered - cells) * undisplaced_bytes + cells * copied_bytes : 0;
    return covered * read_bytes + cells * written_bytes - spared;
  }
};

}  // namespace inspan::lower
