// Which faces have a condition, and the heat that each of them passes.
#include <cmath>

#include "solvers/thermal/solid.hpp"

namespace inspan::thermal {
namespace {

constexpr double stefan_boltzmann = 5.670374419e-8;

/// The flux into a surface at the temperature T is `at_zero - slope * T`.
struct Line {
  double at_zero, slope;
};

/// Adds the tangent of the radiation, at the temperature at which the surface balances. `zero` is the absolute
/// temperature that the others are counted from, and `film` conducts to the cell.
Line with_radiation(Line line, double emissivity, double surroundings, double zero, double cell, double film) {
  const double factor = emissivity * stefan_boltzmann, outside = surroundings + zero;
  double surface = std::max(cell, surroundings);
  Line tangent = line;
  for (int turn = 0; turn < 200; ++turn) {
    const double absolute = std::max(surface + zero, 1e-3);
    const double slope = 4 * factor * absolute * absolute * absolute;
    const double flux =
        factor * (surroundings - surface) * (outside + absolute) * (outside * outside + absolute * absolute);
    tangent = {line.at_zero + flux + slope * surface, line.slope + slope};
    const double next = (tangent.at_zero + film * cell) / (tangent.slope + film);
    if (std::abs(next - std::exchange(surface, next)) <= 1e-9 * absolute) break;
  }
  return tangent;
}

}  // namespace

int Solid::condition_on(const Face& face, int mark, int beyond) const {
  const Point point = mesh.centre(face);
  for (auto c = static_cast<int>(model.conditions.size()); c-- > 0;) {
    const Condition& condition = model.conditions[c];
    bool passes = (condition.sides >> face.side & 1) != 0 &&
                  (condition.body < 0 || condition.body == mesh.body_of(mark)) &&
                  (condition.facing < 0 || condition.facing == mesh.body_of(beyond));
    for (int axis = 0; axis < mesh.rank && passes; ++axis) {
      const Span &span = condition.box[axis], &all = model.domain[axis];
      const double rounding = 1e-12 * std::max(std::abs(all.lo), std::abs(all.hi));
      passes = point[axis] >= span.lo - rounding && point[axis] <= span.hi + rounding &&
               (span.length() > 0 || axis == face.axis());
    }
    if (passes) return c;
  }
  return -1;
}

void Solid::find_surfaces() {
  std::vector<std::vector<Surface>> found(mesh.bands());
  in_parallel(mesh.bands(), [&](std::int64_t band) {
    mesh.in_band(band, [&](const Cell& at, std::int64_t i) {
      for (Face face{at, 0}; mesh.is_solid(mesh.marks[i]) && face.side < 2 * mesh.rank; ++face.side) {
        const int beyond = mesh.mark_beyond(face, i);
        const int condition = mesh.is_solid(beyond) ? -1 : condition_on(face, mesh.marks[i], beyond);
        if (condition >= 0)
          found[band].push_back({i, static_cast<std::uint8_t>(face.side), condition, mesh.area(face)});
      }
    });
  });
  for (const auto& some : found) surfaces.append_range(some);
  areas_.resize(model.conditions.size());
  for (const Surface& surface : surfaces) areas_[surface.condition] += surface.area;
  for (std::size_t c = 0; c < areas_.size(); ++c) {
    const Condition& condition = model.conditions[c];
    if (areas_[c] == 0)
      refuse(condition.origin, "",
             "boundary '{}' has no surface: no outer face of a solid is there, or later boundaries take them all",
             condition.name);
  }
}

void Solid::linearise(double time, const std::function<double(std::int64_t)>& temperature) {
  constexpr std::size_t batch = 1 << 14;
  in_parallel(static_cast<std::int64_t>((surfaces.size() + batch - 1) / batch), [&](std::int64_t item) {
    const std::vector<Condition> conditions = model.conditions;
    for (Surface& surface :
         std::span(surfaces).subspan(item * batch, std::min(batch, surfaces.size() - item * batch))) {
      const Condition& condition = conditions[surface.condition];
      const Face face{mesh.cell(surface.cell), surface.side};
      const Point at = mesh.centre(face);
      surface.conductance = 1 / resistance(face.cell, surface.cell, face.axis());
      if (condition.temperature.given()) {
        surface.leak = surface.conductance;
        surface.load = surface.conductance * (condition.temperature(time, at) - reference);
        continue;
      }
      const double h = condition.h(time, at), film = surface.conductance / surface.area;
      Line line{condition.flux(time, at) + condition.power(time) / areas_[surface.condition] +
                    h * (condition.ambient(time, at) - reference),
                h};
      if (condition.emissivity.given()) {
        line = with_radiation(line, condition.emissivity(time, at), condition.surroundings(time, at) - reference,
                              reference + model.kelvin, temperature(surface.cell), film);
      }
      const double passed = surface.conductance / (film + line.slope);
      surface.load = passed * line.at_zero;
      surface.leak = passed * line.slope;
    }
  });
}

}  // namespace inspan::thermal
