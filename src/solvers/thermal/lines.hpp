#pragma once

#include "solvers/thermal/model.hpp"

namespace inspan::thermal {

/// The cells' edges along x, y and z.
using Lines = std::array<std::vector<double>, 3>;

/// Lines through every face that the case names, and `refinement` times as many cells between them as it asks for.
/// Throws InputError, before it allocates, if the grid could not fit in memory.
Lines lay_lines(const Model& model, int refinement, double memory_bytes);

/// With the axes z, y and x, for those that the case has.
Shape shape_of(const Lines& lines, int rank);

/// About what the solver holds for each cell.
inline double bytes_per_cell(const Model& model) { return model.is_transient() ? 290 : 145; }

}  // namespace inspan::thermal
