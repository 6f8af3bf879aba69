#pragma once

#include "solvers/thermal/cells.hpp"
#include "solvers/thermal/lines.hpp"

namespace inspan::thermal {

/// Cells from `lo` up to `hi`, without it.
struct Stretch {
  Cell lo, hi;

  void each(const auto& visit) const {
    for (Cell at = lo; at[2] < hi[2]; ++at[2]) {
      for (at[1] = lo[1]; at[1] < hi[1]; ++at[1]) {
        for (at[0] = lo[0]; at[0] < hi[0]; ++at[0]) visit(at);
      }
    }
  }
};

/// One side of a cell: 2 * axis for the low one, and one more for the high one.
struct Face {
  Cell cell;
  int side;

  int axis() const { return side / 2; }
  int way() const { return side % 2 == 0 ? -1 : 1; }
  Cell beyond() const {
    Cell next = cell;
    next[axis()] += way();
    return next;
  }
};

/// The grid, and which piece each cell belongs to. A cylinder is a staircase, whose areas and volume are corrected.
class Mesh : public Layout {
 public:
  /// Throws InputError if a part has no cell.
  Mesh(const Model& model, Lines given);

  const Model& model;
  Lines lines;
  std::array<std::vector<double>, 3> widths, centres;
  /// For each cell, its piece counted from 1, or 0 outside them all.
  std::vector<std::uint16_t> marks;

  int mark_at(const Cell& at) const {
    const auto within = [&](int axis) { return at[axis] >= 0 && at[axis] < count[axis]; };
    return within(0) && within(1) && within(2) ? marks[index(at)] : 0;
  }
  int mark_beyond(const Face& face, std::int64_t index) const {
    const std::int64_t next = face.cell[face.axis()] + face.way();
    return next < 0 || next == count[face.axis()] ? 0 : marks[index + face.way() * stride(face.axis())];
  }
  /// -1 for mark 0.
  int body_of(int mark) const { return kinds_[mark].body; }
  bool is_solid(int mark) const { return kinds_[mark].solid; }

  Point centre(const Cell& at) const { return {centres[0][at[0]], centres[1][at[1]], centres[2][at[2]]}; }
  Point centre(const Face& face) const;
  double volume(const Cell& at, int mark) const {
    return widths[0][at[0]] * widths[1][at[1]] * widths[2][at[2]] * kinds_[mark].swell;
  }
  /// Through which a cell conducts along an axis.
  double section(const Cell& at, int axis, int mark) const {
    return flat_area(at, axis) * (kinds_[mark].axis == axis ? kinds_[mark].swell : 1);
  }
  /// Of the true surface that a face between two pieces stands for.
  double area(const Face& face) const;

  /// The cells whose centres lie in a box.
  Stretch cells_in(const Box& box) const;

 private:
  struct Kind {
    int body = -1;
    bool solid = false;
    int axis = -1;
    double swell = 1;  ///< The true volume of its body over that of the cells.
    /// A cylinder's perimeter over what its faces give, and what its cells lack of its section for each metre of that.
    double stretch = 1, lack = 0;
  };

  double flat_area(const Cell& at, int axis) const {
    const int a = (axis + 1) % 3, b = (axis + 2) % 3;
    return widths[a][at[a]] * widths[b][at[b]];
  }
  bool covers(const Piece& piece, const Cell& at) const;
  void paint(int mark);
  double slant(const Piece& cylinder, const Face& face) const;
  double slant_of_voxels(const Face& face) const;
  void measure_cylinder(int mark);
  void correct_volumes();

  std::vector<Kind> kinds_;
  std::array<std::vector<std::int64_t>, 3> voxel_of_;
};

}  // namespace inspan::thermal
