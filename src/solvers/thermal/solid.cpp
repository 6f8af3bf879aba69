// The conductances between cells, and when each part of the network has to be made again.
#include "solvers/thermal/solid.hpp"

#include <cmath>

namespace inspan::thermal {

Solid::Solid(Mesh& mesh, Type type, Ranks ranks)
    : mesh(mesh),
      model(mesh.model),
      network(mesh, type, model.is_transient()),
      load(network.zeros()),
      ranks_(std::move(ranks)) {
  if (model.conduction_uses("Ttxyz")) varying_k_.resize(mesh.size() * mesh.rank);
  for (const Body& body : varying_k_.empty() ? model.bodies : std::vector<Body>())
    k_.push_back({body.k[0](0), body.k[1](0), body.k[2](0)});
  find_surfaces();
  place_heaters();
  if (!network.capacity) return;
  Filling capacity(ranks_, *network.capacity);
  mesh.each([&](const Cell& at, std::int64_t i) {
    const int mark = mesh.marks[i];
    if (mesh.is_solid(mark)) capacity.set(i, model.bodies[mesh.body_of(mark)].capacity * mesh.volume(at, mark));
  });
  capacity.finish();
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

double Solid::link(const Cell& at, std::int64_t index, int axis, const std::vector<Gap>& gaps, std::size_t* gap) const {
  const Face face{at, 2 * axis + 1};
  const int mark = mesh.marks[index], other = mesh.marks[index + mesh.stride(axis)];
  const double series = resistance(at, index, axis) + resistance(face.beyond(), index + mesh.stride(axis), axis);
  if (mark == other) return 1 / series;
  const std::array bodies{std::min(mesh.body_of(mark), mesh.body_of(other)),
                          std::max(mesh.body_of(mark), mesh.body_of(other))};
  const auto found = std::ranges::find(gaps, bodies, &Gap::bodies);
  if (found == gaps.end()) return 1 / series;
  if (gap != nullptr) *gap = found - gaps.begin();
  return 1 / (series + found->resistance(connected_at_.value(), mesh.centre(face)) / mesh.area(face));
}

void Solid::connect(double time) {
  const bool first = !std::exchange(connected_at_, time);
  std::vector<Filling> conductances;
  conductances.reserve(mesh.rank);
  for (const AnyArray& array : network.conductances) conductances.emplace_back(ranks_, array);
  std::vector met(mesh.bands(), std::vector<char>(model.gaps.size()));
  in_parallel(mesh.bands(), [&](std::int64_t band) {
    const std::vector<Gap> gaps = model.gaps;
    mesh.in_band(band, [&](const Cell& at, std::int64_t i) {
      for (int axis = 0; axis < mesh.rank && conductances[0].has(i); ++axis) {
        std::size_t gap = gaps.size();
        const bool joined = mesh.is_solid(mesh.marks[i]) && mesh.is_solid(mesh.mark_beyond({at, 2 * axis + 1}, i));
        conductances[axis].set(i, joined ? link(at, i, axis, gaps, &gap) : 0);
        if (gap < gaps.size()) met[band][gap] = 1;
      }
    });
  });
  for (Filling& filling : conductances) filling.finish();
  for (std::size_t g = 0; g < model.gaps.size() && first; ++g) {
    const Gap& gap = model.gaps[g];
    const int here = std::ranges::any_of(met, [&](const auto& band) { return band[g] != 0; }) ? 1 : 0;
    if (std::ranges::max(ranks_.gather(here)) == 0)
      refuse(gap.origin, "parts", "'{}' and '{}' do not touch", model.bodies[gap.bodies[0]].name,
             model.bodies[gap.bodies[1]].name);
  }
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
  Filling loads(ranks_, load);
  for (const Surface& surface : surfaces) loads.set(surface.cell, 0);
  heat(time, steady, &loads);
  for (const Surface& surface : surfaces) loads.add(surface.cell, surface.load);
  loads.finish();
  if (changes) {
    Filling leaks(ranks_, network.leak);
    for (const Surface& surface : surfaces) leaks.set(surface.cell, 0);
    for (const Surface& surface : surfaces) leaks.add(surface.cell, surface.leak);
    leaks.finish();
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
  if (next(1, 0, mesh.size()) == mesh.size()) return 0;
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
