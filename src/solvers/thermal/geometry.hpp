#pragma once

#include "solvers/thermal/model.hpp"

namespace inspan::thermal {

/// Sets the rank, the voxels, and the pieces but for their bodies.
void read_geometry(Model& model);
/// Sets the domain to what the solids span, and cuts the pieces to it.
void find_domain(Model& model);
/// With `planes`, an extent may be one number.
Box box_of(const Model& model, const Origin& origin, const std::array<Extent, 3>& extents, bool planes);

}  // namespace inspan::thermal
