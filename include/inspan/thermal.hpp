#pragma once

#include <array>

#include "inspan/team.hpp"
#include "inspan/thermal_case.hpp"

namespace inspan::thermal {

/// A part, a source, a block of a floorplan or a boundary. A part's extremes are those of its surfaces too.
struct Region {
  std::string name;
  double mean = 0, min = 0, max = 0;
  double size = 0;  ///< Its volume, or a boundary's area.
  /// The watts that enter the solid through a boundary, or from a source.
  double flow = 0;
};

/// What the solid is like at one time.
struct Readings {
  double time = 0;
  std::vector<std::pair<std::string, double>> probes{};
  std::vector<Region> parts{}, sources{}, boundaries{};
};

/// In watts, or for a transient in joules since its start.
struct Energy {
  double generated = 0;
  double entered = 0;  ///< Through all boundaries, less what left.
  double stored = 0;
  /// generated + entered - stored, over the heat that has moved.
  double imbalance = 0;
};

struct Field {
  /// The cells' edges along x, y and z, for the axes that the case has.
  std::vector<std::vector<double>> edges;
  /// With the axes z, y and x, and NaN where there is no solid.
  AnyArray temperature;
  std::vector<std::uint16_t> parts;  ///< For each cell, its place among Readings::parts counted from 1, or 0.
  std::string unit;
};

struct Result : Readings {
  Field field;
  Energy energy{};
  std::vector<Readings> history{};    ///< Of a transient, from its start.
  std::optional<Readings> coarser{};  ///< With Options::refine, the answer on the case's own grid.
  /// Its parameters are `cells`, `method`, `iterations`, and `residual` or `steps`, `stages` and `tolerance`.
  Report report{};
};

struct Options {
  Type precision = Type::float64;
  /// Solves the case, and again with every cell halved on each axis.
  bool refine = false;
  /// By their endings: the field as .npy or .vtr, a series of them as .pvd, a heat map as .png, the history as .csv.
  std::vector<std::filesystem::path> outputs{};
  /// The plane of a 3D heat map, such as "z=0.001". By default it is the widest that has the hottest cell.
  std::string slice{};
};

/// Throws InputError at a mistake in the case, before any work, and Error if the solver does not converge.
Result solve(Team& team, const Case& problem, const Options& options = {});

/// What solve() would work on.
struct Outline {
  Shape shape;
  Plan plan;  ///< For a steady state of 20 iterations, or a transient of 50 steps.
  std::vector<std::filesystem::path> read, written;
};
Outline explain(Team& team, const Case& problem, const Options& options = {});

/// The summary that the command prints, in whole lines.
std::string describe(const Result& result);

/// Writes the outputs of one case. Each file appears whole or not at all, and a series' index comes last.
class Writer {
 public:
  /// Throws InputError at a wrong ending or slice, or a file that cannot be created or does not suit the case.
  Writer(Options options, const std::vector<std::vector<double>>& edges, std::int64_t times);

  std::vector<std::filesystem::path> files() const;
  bool wants_series() const;
  void add_to_series(double time, const Field& field);
  void finish(const Result& result) const;

 private:
  Options options_;
  std::int64_t times_;
  std::vector<double> series_;
  std::optional<std::pair<int, double>> slice_;
};

}  // namespace inspan::thermal
