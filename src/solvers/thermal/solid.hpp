#pragma once

#include "solvers/thermal/mesh.hpp"
#include "solvers/thermal/network.hpp"

namespace inspan::thermal {

/// A face that has a condition. The heat that enters through it is load - leak * T, for its cell's T.
struct Surface {
  std::int64_t cell;
  std::uint8_t side;
  int condition;
  double area;
  double conductance = 0;  ///< From the cell's centre.
  double load = 0, leak = 0;
};

/// A case as finite volumes: the network and its loads, at one time and about one field of temperatures.
/// Temperatures in arrays are counted from `reference`, so that small differences survive on a large one.
class Solid {
 public:
  /// Throws InputError at a boundary, a contact or a source that meets nothing.
  Solid(Mesh& mesh, Type type, Ranks ranks);

  Mesh& mesh;
  const Model& model;
  Network network;
  AnyArray load;
  double reference = 0;
  std::vector<Surface> surfaces;  ///< In the order of their cells and sides.
  std::vector<double> watts;      ///< From each heater.
  std::vector<Stretch> heated;    ///< The cells that each of them touches.

  /// Makes the network and the loads those of this time, and linear about these temperatures. Traces give their means
  /// to a `steady` state. Returns whether the network has changed.
  bool update(double time, const AnyArray& temperature, bool steady);
  /// The one temperature at which as much heat would leave as enters at time 0.
  double even_temperature();
  /// Takes the cells out of the mesh that no boundary holds, if they are voxels and have no source. Otherwise such
  /// cells have no steady state, and it throws InputError. Returns their volume.
  double remove_islands();

  /// From a cell's centre to its faces on an axis.
  double resistance(const Cell& at, std::int64_t index, int axis) const {
    const int mark = mesh.marks[index];
    const double k = varying_k_.empty() ? k_[mesh.body_of(mark)][axis] : varying_k_[index * mesh.rank + axis];
    return mesh.widths[axis][at[axis]] / (2 * k * mesh.section(at, axis, mark));
  }
  /// The conductance from a solid cell to the next on an axis, which is solid too. `gaps` is a thread's own copy of the
  /// model's, and `gap` gets the place of any that lies between them.
  double link(const Cell& at, std::int64_t index, int axis, const std::vector<Gap>& gaps,
              std::size_t* gap = nullptr) const;
  /// The share of a cell's volume that a heater covers.
  double overlap(int heater, const Cell& at) const;

 private:
  void find_surfaces();
  int condition_on(const Face& face, int mark, int beyond) const;
  void place_heaters();
  void update_conductivity(double time, const Reading& temperature);
  void connect(double time);
  /// `temperature` gives that of a cell.
  void linearise(double time, const std::function<double(std::int64_t)>& temperature);
  void heat(double time, bool steady, const Filling* into);

  Ranks ranks_;
  std::vector<Point> k_;
  std::vector<double> varying_k_;
  std::vector<double> areas_;    ///< Of each condition.
  std::vector<Box> boxes_;       ///< Of each heater.
  std::vector<double> volumes_;  ///< The same.
  std::optional<double> connected_at_;
  std::optional<std::pair<double, bool>> loaded_;
};

}  // namespace inspan::thermal
