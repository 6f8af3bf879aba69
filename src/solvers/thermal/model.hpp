#pragma once

#include "solvers/thermal/function.hpp"

namespace inspan::thermal {

struct Span {
  double lo = -infinity, hi = infinity;
  double length() const { return hi - lo; }
  bool is_bounded() const { return lo > -infinity; }
};
using Box = std::array<Span, 3>;

/// All the parts of one name.
struct Body {
  std::string name;
  bool solid = false;
  std::array<Function, 3> k{};
  double capacity = 0;  ///< Of a cubic metre.
  Origin origin{};
};

/// What one part covers.
struct Piece {
  int body = 0;
  Box box{};
  int axis = -1;  ///< Of a cylinder.
  double radius = 0;
  Point centre{};
  std::optional<Span> labels{};
};

struct Gap {
  std::array<int, 2> bodies;
  Function resistance;
  Origin origin;
};

/// A source, or one block of a floorplan, whose box is then counted from the corner of what the source covers.
struct Heater {
  std::string name;
  int body = -1;
  Box box{};
  std::optional<Block> block{};
  Function value{};
  bool in_watts = true;
  /// What a steady state gets of a trace.
  std::optional<double> mean{};
  Origin origin{};
};

struct Condition {
  std::string name;
  int body = -1, facing = -1;
  unsigned sides = 0;  ///< Bit 2 * axis for the low side, and the next for the high one.
  Box box{};
  Function temperature{}, flux{}, power{}, h{}, emissivity{}, ambient{}, surroundings{};
  Origin origin{};

  std::array<const Function*, 7> functions() const {
    return {&temperature, &flux, &power, &h, &emissivity, &ambient, &surroundings};
  }
};

struct Voxels {
  Array<float> cells;
  std::array<std::int64_t, 3> count{1, 1, 1};
  Point spacing{1, 1, 1};
  Box box{};
};

/// A case with its names looked up, its files read and its values checked.
struct Model {
  /// Throws InputError.
  explicit Model(const Case& problem);

  Case given;
  int rank = 1;
  std::string unit;
  double kelvin = 0;  ///< The absolute temperature at the unit's zero.
  Box domain{};
  std::optional<Voxels> voxels{};
  std::vector<Body> bodies{};
  std::vector<Piece> pieces{};
  std::vector<Gap> gaps{};
  std::vector<Heater> heaters{};
  std::vector<Condition> conditions{};
  std::vector<std::filesystem::path> files{};

  double residual = 0;
  /// Of a transient. `every` divides the time between its readings.
  double end = 0, every = 0;
  std::optional<double> tolerance{};
  Function initial{};  ///< Not given if it starts from the steady state.

  bool is_transient() const { return end > 0; }
  bool radiates() const;
  /// Whether a conductivity or a contact's resistance depends on any of these variables.
  bool conduction_uses(std::string_view variables) const;
  bool is_linear() const { return !radiates() && !conduction_uses("T"); }
  /// Whether only the loads change with time, and not how the solid answers them.
  bool has_fixed_operator() const;
  std::vector<const Function*> functions() const;
  /// Its own box, or else its part's.
  Box box_around(const Heater& heater) const;
  /// Of the readings, from 0 to the end.
  std::vector<double> times() const;
};

}  // namespace inspan::thermal
