// The conductances between cells, and when each part of the network has to be made again.
#include "solvers/thermal/solid.hpp"

#include <cmath>

namespace inspan::thermal {

Solid::Solid(Mesh& mesh, Type type)
    : mesh(mesh), model(mesh.model), network(mesh, type, model.is_transient()), load(network.zeros()) {
  if (model.conduction_uses("Ttxyz")) varying_k_.resize(mesh.size() * mesh.rank);
  for (const Body& body : varying_k_.empty() ? model.bodies : std::vector<Body>())
    k_.push_back({body.k[0](0), body.k[1](0), body.k[2](0)});
  find_surfaces();
  place_heaters();
  if (!network.capacity) return;
  const Writing capacity(*network.capacity);
  mesh.each([&](const Cell& at, std::int64_t i) {
    const int mark = mesh.marks[i];
    if (mesh.is_solid(mark)) capacity.set(i, model.bodies[mesh.body_of(mark)].capacity * mesh.volume(at, mark));
  });
}

void Solid::update_conductivity(double time, const Reading& temperature) {
  in_parallel(mesh.bands(), [&](std::int64_t band) {
    const std::vector<Body> bodies = model.bodies;
    mesh.in_band(band, [&](const Cell& at, std::int64_t i) {
      for (int axis = 0; axis < mesh.rank && mesh.is_solid(mesh.marks[i]); ++axis) {
        const Function& k = bodies[mesh.body_of(mesh.marks[i])].k[axis];
        varying_k_[i * mesh.rank + axis] = k(time, mesh.centre(at), k.uses("T") ? reference + temperature[i] : 0);
      }
    });
  });
}

void Solid::connect(double time) {
  std::vector<Writing> conductances(network.conductances.begin(), network.conductances.end());
  std::vector<std::vector<bool>> met(mesh.bands(), std::vector<bool>(model.gaps.size()));
  in_parallel(mesh.bands(), [&](std::int64_t band) {
    const std::vector<Gap> gaps = model.gaps;
    mesh.in_band(band, [&](const Cell& at, std::int64_t i) {
      const int mark = mesh.marks[i];
      for (Face face{at, 1}; face.side < 2 * mesh.rank; face.side += 2) {
        const int axis = face.axis(), other = mesh.mark_beyond(face, i);
        if (!mesh.is_solid(mark) || !mesh.is_solid(other)) {
          conductances[axis].set(i, 0);
          continue;
        }
        double series = resistance(at, i, axis) + resistance(face.beyond(), i + mesh.stride(axis), axis);
        const std::array bodies{std::min(mesh.body_of(mark), mesh.body_of(other)),
                                std::max(mesh.body_of(mark), mesh.body_of(other))};
        const auto gap = mark == other ? gaps.end() : std::ranges::find(gaps, bodies, &Gap::bodies);
        if (gap != gaps.end()) {
          series += gap->resistance(time, mesh.centre(face)) / mesh.area(face);
          met[band][gap - gaps.begin()] = true;
        }
        conductances[axis].set(i, 1 / series);
      }
    });
  });
  for (std::size_t g = 0; g < model.gaps.size() && !connected_; ++g) {
    const Gap& gap = model.gaps[g];
    if (std::ranges::none_of(met, [&](const auto& band) { return band[g]; }))
      refuse(gap.origin, "parts", "'{}' and '{}' do not touch", model.bodies[gap.bodies[0]].name,
             model.bodies[gap.bodies[1]].name);
  }
  connected_ = true;
}

bool Solid::update(double time, const AnyArray& temperature, bool steady) {
  const bool changes = !loaded_ || !model.has_fixed_operator();
  const auto in_time = [](const Function* function) { return function->uses("t"); };
  if (!changes && (loaded_ == std::pair(time, steady) || std::ranges::none_of(model.functions(), in_time)))
    return false;
  const Reading cells = model.is_linear() ? Reading() : Reading(temperature);
  if (!loaded_ || model.conduction_uses("Tt")) {
    if (!varying_k_.empty()) update_conductivity(time, cells);
    connect(time);
  }
  linearise(time, [&](std::int64_t i) { return cells[i]; });
  const Writing loads(load), leaks = changes ? Writing(network.leak) : Writing();
  for (const Surface& surface : surfaces) {
    loads.set(surface.cell, 0);
    if (changes) leaks.set(surface.cell, 0);
  }
  heat(time, steady, &loads);
  for (const Surface& surface : surfaces) {
    loads.add(surface.cell, surface.load);
    if (changes) leaks.add(surface.cell, surface.leak);
  }
  loaded_ = {time, steady};
  return changes;
}

double Solid::even_temperature() {
  // Radiation has no slope at absolute zero, so the search starts from a room's temperature.
  reference = 300 - model.kelvin;
  for (auto surface = surfaces.rbegin(); surface != surfaces.rend() && model.conduction_uses("T"); ++surface) {
    const Condition& condition = model.conditions[surface->condition];
    const Function& outside = condition.temperature.given() ? condition.temperature : condition.ambient;
    if (outside.given()) reference = outside(0, mesh.centre(Face{mesh.cell(surface->cell), surface->side}));
  }
  const AnyArray even = network.zeros();
  if (!varying_k_.empty()) update_conductivity(0, Reading(even));
  heat(0, true, nullptr);
  for (int turn = 0; turn < (model.radiates() ? 200 : 2); ++turn) {
    linearise(0, [](std::int64_t) { return 0.0; });
    double entering = std::ranges::fold_left(watts, 0.0, std::plus()), leak = 0;
    for (const Surface& surface : surfaces) entering += surface.load, leak += surface.leak;
    const double rise = leak > 0 ? entering / leak : 0, absolute = reference + model.kelvin;
    reference += model.radiates() ? std::clamp(rise, -absolute / 2, absolute) : rise;
    if (std::abs(rise) < 1e-9 * absolute) break;
  }
  loaded_.reset();
  return reference;
}

double Solid::remove_islands() {
  // 1 for a solid cell that no boundary is known to hold.
  const auto loose = std::make_unique_for_overwrite<char[]>(mesh.size());  // NOLINT(*-avoid-c-arrays)
  mesh.each([&](const Cell& /*at*/, std::int64_t i) { loose[i] = mesh.is_solid(mesh.marks[i]) ? 1 : 0; });
  const std::string_view cells(loose.get(), mesh.size());
  const auto next = [&](char state, std::int64_t first, std::int64_t end) {
    return static_cast<std::int64_t>(std::min<std::size_t>(cells.substr(0, end).find(state, first), end));
  };
  std::vector<std::int64_t> front;
  for (const Surface& surface : surfaces) {
    if (surface.leak > 0) front.push_back(surface.cell);
  }
  if (front.empty())
    refuse(model.given.origin, "",
           "heat has no way to leave, so there is no steady state; give a boundary a temperature, h or an emissivity");
  // Whole runs of a row at a time, which keeps the front short and the memory in order.
  while (!front.empty()) {
    std::int64_t first = front.back();
    front.pop_back();
    if (loose[first] == 0) continue;
    const Cell at = mesh.cell(first);
    const std::int64_t row = first - at[0], end = next(0, first, row + mesh.count[0]);
    while (first > row && loose[first - 1] != 0) --first;
    std::fill(&loose[first], &loose[end], 0);
    for (Face face{at, 2}; face.side < 2 * mesh.rank; ++face.side) {
      const std::int64_t beyond = face.beyond()[face.axis()], shift = face.way() * mesh.stride(face.axis());
      if (beyond < 0 || beyond == mesh.count[face.axis()]) continue;
      for (std::int64_t i = first + shift; (i = next(1, i, end + shift)) < end + shift; i = next(0, i, end + shift))
        front.push_back(i);
    }
  }
  const Reading loads(load);
  double volume = 0;
  for (std::int64_t i = 0; (i = next(1, i, mesh.size())) < mesh.size(); ++i) {
    const int mark = std::exchange(mesh.marks[i], 0);
    const Body& body = model.bodies[mesh.body_of(mark)];
    if (!model.pieces[mark - 1].labels || loads[i] != 0 || model.is_transient()) {
      refuse(body.origin, "",
             "heat has no way to leave '{}' at ({:g}), so there is no steady state; let it touch a boundary or another "
             "part",
             body.name, fmt::join(std::span<const double>(mesh.centre(mesh.cell(i))).first(mesh.rank), ", "));
    }
    volume += mesh.volume(mesh.cell(i), mark);
  }
  std::erase_if(surfaces, [&](const Surface& surface) { return loose[surface.cell] != 0; });
  if (volume > 0) loaded_.reset();
  return volume;
}

}  // namespace inspan::thermal
