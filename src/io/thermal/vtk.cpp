#include <fmt/format.h>

#include <pugixml.hpp>
#include <ranges>
#include <sstream>

#include "inspan/output_file.hpp"
#include "io/text.hpp"
#include "io/thermal/outputs.hpp"

namespace inspan::thermal {

void write_vtk(const Path& path, const Field& field) {
  constexpr std::uint8_t hidden = 32;
  const std::vector<std::uint8_t> ghosts(
      std::from_range,
      field.parts | std::views::transform([](int part) -> std::uint8_t { return part == 0 ? hidden : 0; }));
  std::vector<std::vector<double>> edges = field.edges;
  edges.resize(3, {0});

  std::vector<std::span<const std::byte>> arrays;
  std::size_t offset = 0;
  const auto declare = [&](std::string_view name, std::string_view type, std::span<const std::byte> bytes) {
    return fmt::format("<DataArray Name=\"{}\" type=\"{}\" format=\"appended\" offset=\"{}\"/>\n", name, type,
                       std::exchange(offset, offset + sizeof(std::uint64_t) + arrays.emplace_back(bytes).size()));
  };
  const AnyArray& cells = field.temperature;
  std::string text = fmt::format(R"(<?xml version="1.0"?>
<VTKFile type="RectilinearGrid" version="1.0" byte_order="LittleEndian" header_type="UInt64">
<RectilinearGrid WholeExtent="0 {0} 0 {1} 0 {2}">
<Piece Extent="0 {0} 0 {1} 0 {2}">
<CellData Scalars="temperature">
)",
                                 edges[0].size() - 1, edges[1].size() - 1, edges[2].size() - 1);
  text += declare("temperature", cells.type() == Type::float64 ? "Float64" : "Float32",
                  {static_cast<const std::byte*>(cells.read_bytes()), field.parts.size() * size_of(cells.type())});
  text += declare("part", "UInt16", std::as_bytes(std::span(field.parts)));
  text += declare("vtkGhostType", "UInt8", std::as_bytes(std::span(ghosts)));
  text += "</CellData>\n<Coordinates>\n";
  for (int axis = 0; axis < 3; ++axis)
    text += declare(std::string(1, "xyz"[axis]), "Float64", std::as_bytes(std::span(edges[axis])));
  text += "</Coordinates>\n</Piece>\n</RectilinearGrid>\n<AppendedData encoding=\"raw\">\n_";

  OutputFile file(path);
  file.write(io::bytes_of(text));
  for (const std::span<const std::byte> bytes : arrays) {
    const std::uint64_t size = bytes.size();
    file.write(std::as_bytes(std::span(&size, 1)));
    file.write(bytes);
  }
  file.write(io::bytes_of("\n</AppendedData>\n</VTKFile>\n"));
  file.commit();
}

void write_collection(const Path& path, const std::vector<std::pair<double, Path>>& files) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("VTKFile");
  root.append_attribute("type") = "Collection";
  root.append_attribute("version") = "1.0";
  pugi::xml_node collection = root.append_child("Collection");
  for (const auto& [time, file] : files) {
    pugi::xml_node entry = collection.append_child("DataSet");
    entry.append_attribute("timestep") = fmt::format("{:.12g}", time).c_str();
    entry.append_attribute("file") = file.filename().c_str();
  }
  std::ostringstream text;
  document.save(text);
  OutputFile file(path);
  file.write(io::bytes_of(text.view()));
  file.commit();
}

}  // namespace inspan::thermal
