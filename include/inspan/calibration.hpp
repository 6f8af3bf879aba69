#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace inspan {

/// Where a volume lies in a scanner, on axes that point right, anterior and superior.
struct Pose {
  using Vector = std::array<double, 3>;

  Vector origin{};                     ///< The centre of the first cell, in the spacing's unit.
  std::array<Vector, 3> directions{};  ///< Unit vectors along z, y and x.

  bool operator==(const Pose&) const = default;
};

/// What an image's cells and samples stand for. Its arrays are for the axes z, y and x. A length of 0 is not known.
struct Calibration {
  std::array<double, 3> spacing{};
  std::string unit{};  ///< Of the spacing, such as "mm" or "µm".
  double frame_seconds = 0;
  std::optional<Pose> pose{};
  /// A crop starts at this cell of the grid that the pose and the file's metadata describe.
  std::array<std::int64_t, 3> first_cell{};
  std::int64_t first_frame = 0;
  /// A sample s stands for slope * s + intercept.
  double slope = 1;
  double intercept = 0;
  /// The size at which to print a picture. It is kept, but is no spacing.
  std::array<double, 3> dots_per_inch{};
  /// How to turn a picture for display: Exif's code, from 1 to 8.
  int orientation = 1;

  bool has_spacing() const { return spacing != std::array<double, 3>{}; }
  bool has_scaling() const { return slope != 1 || intercept != 0; }
  bool operator==(const Calibration&) const = default;
};

/// Of a unit of length such as "mm" or "micron", or 0 if it is not known.
double metres_in(std::string_view unit);

}  // namespace inspan
