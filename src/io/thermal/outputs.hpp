#pragma once

#include "inspan/thermal.hpp"

namespace inspan::thermal {

using Path = std::filesystem::path;

/// VTK's XML rectilinear grid, in which cells without a solid are hidden.
void write_vtk(const Path& path, const Field& field);
/// ParaView's index of such files, which lie beside it.
void write_collection(const Path& path, const std::vector<std::pair<double, Path>>& files);
/// `slice` is an axis and a position on it.
void write_heat_map(const Path& path, const Field& field, std::optional<std::pair<int, double>> slice);

}  // namespace inspan::thermal
