#pragma once

#include "inspan/thermal.hpp"
#include "solvers/thermal/solid.hpp"

namespace inspan::thermal {

/// Throws InputError at a probe that is not in a solid.
void check_probes(const Mesh& mesh);

/// The solid must be up to date for these temperatures.
Readings take_readings(const Solid& solid, const AnyArray& temperature, double time);

/// Into `cells`, which may be `temperature`.
Field field_of(const Solid& solid, const AnyArray& temperature, const AnyArray& cells);

}  // namespace inspan::thermal
