// Temperatures away from the cells' centres follow from the heat that crosses each face.
#include "solvers/thermal/readings.hpp"

#include <cmath>

namespace inspan::thermal {
namespace {

Point point_of(const Mesh& mesh, const Probe& probe) {
  Point point = mesh.centre(Cell{});
  std::ranges::copy(probe.at, point.begin());
  return point;
}

/// The solid cells that touch a point. One on a round surface may be just outside the staircase, and gets the nearest.
std::vector<Cell> cells_at(const Mesh& mesh, const Point& point) {
  Stretch near{{0, 0, 0}, {1, 1, 1}};
  Point rounding{};
  for (int axis = 0; axis < mesh.rank; ++axis) {
    const std::vector<double>& lines = mesh.lines[axis];
    rounding[axis] = 1e-12 * std::max(std::abs(lines.front()), std::abs(lines.back()));
    if (!(point[axis] >= lines.front() - rounding[axis] && point[axis] <= lines.back() + rounding[axis])) return {};
    const std::int64_t next = std::ranges::lower_bound(lines, point[axis]) - lines.begin();
    near.lo[axis] = std::max<std::int64_t>(next - 2, 0), near.hi[axis] = std::min(next + 2, mesh.count[axis]);
  }
  const bool round = std::ranges::any_of(mesh.model.pieces, [&](const Piece& piece) {
    if (piece.axis < 0) return false;
    const int a = (piece.axis + 1) % 3, b = (piece.axis + 2) % 3;
    return std::abs(std::hypot(point[a] - piece.centre[a], point[b] - piece.centre[b]) / piece.radius - 1) < 0.15;
  });
  std::vector<Cell> touching, nearest;
  double least = 1;
  near.each([&](const Cell& at) {
    double apart = 0;
    for (int axis = 0; axis < mesh.rank; ++axis)
      apart += std::max(std::abs(point[axis] - mesh.centres[axis][at[axis]]) - mesh.widths[axis][at[axis]] / 2 -
                            rounding[axis],
                        0.0) /
               mesh.widths[axis][at[axis]];
    if (!mesh.is_solid(mesh.mark_at(at))) return;
    if (apart == 0) touching.push_back(at);
    if (round && apart < least) least = apart, nearest = {at};
  });
  return touching.empty() ? nearest : touching;
}

struct Tally {
  double sum = 0, size = 0, min = infinity, max = -infinity;

  void see(double value) { min = std::min(min, value), max = std::max(max, value); }
  void add(double value, double weight) { sum += value * weight, size += weight, see(value); }
  void add(const Tally& other) {
    sum += other.sum, size += other.size, min = std::min(min, other.min), max = std::max(max, other.max);
  }
  Region region(std::string name, double reference, double flow) const {
    return {std::move(name), reference + sum / size, reference + min, reference + max, size, flow};
  }
};

class Reader {
 public:
  Reader(const Solid& solid, const AnyArray& temperature)
      : solid_(solid), mesh_(solid.mesh), model_(solid.model), cells_(temperature) {}

  /// Each cell is carried to the point along its own slopes, and weighs as well as it conducts.
  double at(const Point& point) const {
    Tally tally;
    for (const Cell& cell : cells_at(mesh_, point)) {
      const std::int64_t i = mesh_.index(cell);
      double value = cells_[i], weight = 0;
      for (int axis = 0; axis < mesh_.rank; ++axis) {
        const double way = (point[axis] - mesh_.centres[axis][cell[axis]]) / (mesh_.widths[axis][cell[axis]] / 2);
        value += std::min(std::abs(way), 1.0) * rise({cell, 2 * axis + (way > 0 ? 1 : 0)}, i, model_.gaps);
        weight += 1 / solid_.resistance(cell, i, axis);
      }
      tally.add(value, weight);
    }
    return solid_.reference + tally.sum / tally.size;
  }

  std::vector<Region> parts() const {
    std::vector<std::vector<Tally>> found(mesh_.bands(), std::vector<Tally>(model_.bodies.size()));
    in_parallel(mesh_.bands(), [&](std::int64_t band) {
      const std::vector<Gap> gaps = model_.gaps;
      mesh_.in_band(band, [&](const Cell& at, std::int64_t i) {
        const int mark = mesh_.marks[i];
        if (!mesh_.is_solid(mark)) return;
        Tally& tally = found[band][mesh_.body_of(mark)];
        tally.add(cells_[i], mesh_.volume(at, mark));
        for (Face face{at, 0}; face.side < 2 * mesh_.rank; ++face.side) {
          const int other = mesh_.mark_beyond(face, i);
          if (other != mark && mesh_.is_solid(other)) tally.see(cells_[i] + rise(face, i, gaps));
        }
      });
    });
    for (const Surface& surface : solid_.surfaces)
      found[0][mesh_.body_of(mesh_.marks[surface.cell])].see(cells_[surface.cell] + rise(surface));
    std::vector<Region> all;
    for (int body = 0; body < std::ssize(model_.bodies); ++body) {
      Tally tally;
      for (const auto& band : found) tally.add(band[body]);
      if (model_.bodies[body].solid) all.push_back(tally.region(model_.bodies[body].name, solid_.reference, 0));
    }
    return all;
  }

  std::vector<Region> sources() const {
    std::vector<Region> all;
    for (int h = 0; h < std::ssize(model_.heaters); ++h) {
      const Heater& heater = model_.heaters[h];
      Tally tally;
      solid_.heated[h].each([&](const Cell& at) {
        const std::int64_t i = mesh_.index(at);
        if (const double share = solid_.overlap(h, at); share > 0)
          tally.add(cells_[i], share * mesh_.volume(at, mesh_.marks[i]));
      });
      all.push_back(tally.region(heater.block ? heater.name + "/" + heater.block->name : heater.name, solid_.reference,
                                 solid_.watts[h]));
    }
    return all;
  }

  std::vector<Region> boundaries() const {
    std::vector<Tally> tallies(model_.conditions.size());
    std::vector<double> flows(tallies.size());
    for (const Surface& surface : solid_.surfaces) {
      tallies[surface.condition].add(cells_[surface.cell] + rise(surface), surface.area);
      flows[surface.condition] += flow(surface);
    }
    std::vector<Region> all;
    for (std::size_t c = 0; c < tallies.size(); ++c)
      all.push_back(tallies[c].region(model_.conditions[c].name, solid_.reference, flows[c]));
    return all;
  }

 private:
  double flow(const Surface& surface) const { return surface.load - surface.leak * cells_[surface.cell]; }
  double rise(const Surface& surface) const { return flow(surface) / surface.conductance; }

  /// From a cell's centre to its own side of a face.
  double rise(const Face& face, std::int64_t i, const std::vector<Gap>& gaps) const {
    const int axis = face.axis();
    if (mesh_.is_solid(mesh_.mark_beyond(face, i))) {
      const std::int64_t next = i + face.way() * mesh_.stride(axis);
      return solid_.link(next < i ? face.beyond() : face.cell, std::min(i, next), axis, gaps) *
             (cells_[next] - cells_[i]) * solid_.resistance(face.cell, i, axis);
    }
    const auto place = [](const Surface& surface) { return 6 * surface.cell + surface.side; };
    const auto surface = std::ranges::lower_bound(solid_.surfaces, 6 * i + face.side, {}, place);
    return surface != solid_.surfaces.end() && place(*surface) == 6 * i + face.side ? rise(*surface) : 0;
  }

  const Solid& solid_;
  const Mesh& mesh_;
  const Model& model_;
  Reading cells_;
};

}  // namespace

void check_probes(const Mesh& mesh) {
  for (const Probe& probe : mesh.model.given.probes) {
    if (cells_at(mesh, point_of(mesh, probe)).empty())
      refuse(probe.origin, "at", "probe '{}' at ({}) is not in a solid", probe.name, fmt::join(probe.at, ", "));
  }
}

Readings take_readings(const Solid& solid, const AnyArray& temperature, double time) {
  const Reader reader(solid, temperature);
  Readings readings{time, {}, reader.parts(), reader.sources(), reader.boundaries()};
  for (const Probe& probe : solid.model.given.probes)
    readings.probes.emplace_back(probe.name, reader.at(point_of(solid.mesh, probe)));
  return readings;
}

Field field_of(const Solid& solid, const AnyArray& temperature, const AnyArray& cells) {
  const Mesh& mesh = solid.mesh;
  Field field{{mesh.lines.begin(), mesh.lines.begin() + mesh.rank},
              cells,
              std::vector<std::uint16_t>(mesh.size()),
              solid.model.unit};
  std::vector<std::uint16_t> numbers;
  for (std::uint16_t solids = 0; const Body& body : solid.model.bodies) numbers.push_back(body.solid ? ++solids : 0);
  const Writing to(cells);
  const Reading from(temperature);
  mesh.each([&](const Cell&, std::int64_t i) {
    const bool is_solid = mesh.is_solid(mesh.marks[i]);
    to.set(i, is_solid ? solid.reference + from[i] : std::numeric_limits<double>::quiet_NaN());
    if (is_solid) field.parts[i] = numbers[mesh.body_of(mesh.marks[i])];
  });
  return field;
}

}  // namespace inspan::thermal
