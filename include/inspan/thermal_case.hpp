#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "inspan/array.hpp"

/// A problem of heat conduction, in SI units and the case's unit of temperature. docs/cases.md defines each key.
///
/// Every record lists its keys in `keys`, from which a case file and Python's classes are read.
namespace inspan::thermal {

/// Where a case file says something, for messages. It is empty in a case that a program has built.
struct Origin {
  std::string file{};
  std::map<std::string, int, std::less<>> lines{};  ///< Of each key, and of the record itself under "".

  /// "case.toml:12: ", or nothing.
  std::string of(std::string_view key) const;
};

/// Values at rising times or temperatures, between which it is linear. Beyond its ends it keeps their values.
struct Table {
  std::vector<double> time{};  ///< A time that comes twice is a jump.
  std::vector<double> temperature{};
  std::vector<double> values{};
  /// In place of those, a file whose first column is the time, or for a conductivity the temperature.
  std::filesystem::path file{};
  std::string column{};  ///< The heading of the values, if the file has several columns of them.
  bool hold = false;     ///< Each value lasts until the next.
  Origin origin{};

  void keys(auto&& key) {
    key("time", time), key("temperature", temperature), key("values", values);
    key("file", file), key("column", column), key("hold", hold);
  }
};

/// A number, a formula such as "100 * sin(pi * t / 40)", or a table.
using Value = std::variant<double, std::string, Table>;
using MaybeValue = std::optional<Value>;

/// The two ends on an axis, one number for a plane, or none for everywhere.
using Extent = std::vector<double>;

struct Material {
  std::string name{};
  std::vector<Value> k{};  ///< One, or one for each of x, y and z.
  std::optional<double> density{};
  std::optional<double> heat_capacity{};
  Origin origin{};

  void keys(auto&& key) {
    key("name", name), key("k", k), key("density", density), key("heat_capacity", heat_capacity);
  }
};

/// A box, a cylinder, or voxels of the labels. It replaces the earlier parts where it overlaps them.
struct Part {
  std::string name{};
  std::string material{};  ///< A material's name, or "void".
  Extent x{}, y{}, z{};
  /// A cylinder lies along the axis that has an extent, or else z, and has its centre on the other two.
  std::vector<double> centre{};
  std::optional<double> radius{};
  Extent label{};  ///< One value of the labels, or the lowest and the highest.
  Origin origin{};

  void keys(auto&& key) {
    key("name", name), key("material", material), key("x", x), key("y", y), key("z", z);
    key("centre", centre), key("radius", radius), key("label", label);
  }
};

/// An image or a volume from which parts take their voxels. Its axes are z, y and x.
struct Labels {
  std::filesystem::path file{};
  std::vector<double> spacing{};    ///< One, or one for each of x, y and z. By default it is the file's.
  std::vector<double> corner{};     ///< Of the first voxel.
  std::optional<AnyArray> cells{};  ///< In place of the file, as float32.
  Origin origin{};

  void keys(auto&& key) { key("file", file), key("spacing", spacing), key("corner", corner), key("cells", cells); }
};

struct Contact {
  std::vector<std::string> parts{};
  MaybeValue resistance{};  ///< In m² K/W.
  Origin origin{};

  void keys(auto&& key) { key("parts", parts), key("resistance", resistance); }
};

/// Heat that is set free in a part, in a box, or in what they share.
struct Source {
  std::string name{};
  std::string part{};
  Extent x{}, y{}, z{};
  MaybeValue power{};
  MaybeValue power_density{};
  /// HotSpot's .flp and .ptrace, with the seconds that each line of the latter lasts.
  std::filesystem::path floorplan{}, trace{};
  std::optional<double> interval{};
  Origin origin{};

  void keys(auto&& key) {
    key("name", name), key("part", part), key("x", x), key("y", y), key("z", z);
    key("power", power), key("power_density", power_density);
    key("floorplan", floorplan), key("trace", trace), key("interval", interval);
  }
};

/// A condition on the surfaces that pass all its filters and that no later boundary takes. Others are insulated.
struct Boundary {
  std::string name{};
  std::string part{};
  std::string facing{};              ///< A void.
  std::vector<std::string> sides{};  ///< The ways that they look, such as "z+".
  Extent x{}, y{}, z{};
  MaybeValue temperature{};
  MaybeValue flux{}, power{};  ///< Into the solid.
  MaybeValue h{}, emissivity{}, ambient{};
  MaybeValue surroundings{};  ///< What it radiates to, if not `ambient`.
  Origin origin{};

  void keys(auto&& key) {
    key("name", name), key("part", part), key("facing", facing), key("sides", sides), key("x", x), key("y", y),
        key("z", z);
    key("temperature", temperature), key("flux", flux), key("power", power), key("h", h);
    key("emissivity", emissivity), key("ambient", ambient), key("surroundings", surroundings);
  }
};

struct Probe {
  std::string name{};
  std::vector<double> at{};
  Origin origin{};

  void keys(auto&& key) { key("name", name), key("at", at); }
};

/// Its lines always follow the parts' faces, so it may have more cells than are asked for.
struct Grid {
  std::vector<double> cells{};    ///< About this many in all, or this many on each of x, y and z.
  std::vector<double> spacing{};  ///< In place of that, the widest cell: one, or one for each axis.
  std::optional<bool> graded{};   ///< Whether cells shrink toward the faces. By default they do, without a spacing.
  Origin origin{};

  void keys(auto&& key) { key("cells", cells), key("spacing", spacing), key("graded", graded); }
};

struct Time {
  std::optional<double> end{};
  MaybeValue initial{};  ///< A temperature, a formula in x, y and z, or "steady".
  std::optional<double> every{};
  std::optional<double> tolerance{};  ///< In kelvin.
  Origin origin{};

  void keys(auto&& key) { key("end", end), key("initial", initial), key("every", every), key("tolerance", tolerance); }
};

struct Case {
  std::string title{};
  std::string temperature_unit{};  ///< "K" or "C".
  std::optional<double> depth{};   ///< Of a 2D case.
  std::optional<double> area{};    ///< Of a 1D case.
  std::optional<double> residual{};
  std::vector<Material> materials{};
  std::optional<Labels> labels{};
  std::vector<Part> parts{};
  std::vector<Contact> contacts{};
  std::vector<Source> sources{};
  std::vector<Boundary> boundaries{};
  std::vector<Probe> probes{};
  Grid grid{};
  std::optional<Time> time{};  ///< Without it the case is steady.
  Origin origin{};

  void keys(auto&& key) {
    key("title", title), key("temperature_unit", temperature_unit), key("depth", depth), key("area", area);
    key("residual", residual), key("materials", materials), key("labels", labels), key("parts", parts);
    key("contacts", contacts), key("sources", sources), key("boundaries", boundaries), key("probes", probes);
    key("grid", grid), key("time", time);
  }
};

template <class T>
concept Record = requires(T record) { record.origin; };

/// Reads a TOML file, and takes its paths from its folder. Throws InputError, with the line, at a key or a type that is
/// wrong; solving it finds the other mistakes.
Case read_case(const std::filesystem::path& path);

/// Numbers as a spreadsheet saves them, under the last line of text before them.
struct Columns {
  std::vector<std::string> names{};
  std::vector<std::vector<double>> rows{};
};
Columns read_columns(const std::filesystem::path& path);

/// A unit of a floorplan.
struct Block {
  std::string name;
  double width, height, x, y;
};
std::vector<Block> read_floorplan(const std::filesystem::path& path);

/// Where a name is among others, in any letter case if no spelling is exact; their number if it is not there.
std::size_t place_of(std::string_view name, const std::vector<std::string>& names);
/// "; did you mean 'steel'?", or nothing if there are no names.
std::string nearest_name(std::string_view given, const std::vector<std::string>& names);

}  // namespace inspan::thermal
