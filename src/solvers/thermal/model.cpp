#include "solvers/thermal/model.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "solvers/thermal/geometry.hpp"

namespace inspan::thermal {
namespace {

constexpr double most_readings = 1e6;

/// Names appear in reports, as keys.
std::string unique_name(std::set<std::string>& taken, const Origin& origin, std::string name, std::string_view kind) {
  if (name.empty()) name = fmt::format("{} {}", kind, taken.size() + 1);
  if (!taken.insert(name).second) refuse(origin, "name", "there is a {} named '{}' already", kind, name);
  return name;
}

class Builder {
 public:
  explicit Builder(Model& model) : model_(model), given_(model.given) {}

  void build() {
    read_unit();
    model_.residual = checked(given_.origin, "residual", given_.residual.value_or(1e-8),
                              {1e-15, 1e-2, "a number from 1e-15 to 0.01"});
    if (given_.time) read_time(*given_.time);
    read_geometry(model_);
    std::set<std::string> materials, sources, boundaries, probes;
    for (const Material& material : given_.materials) {
      if (material.name.empty() || material.name == "void")
        refuse(material.origin, "name", "a material needs a name, other than 'void'");
      unique_name(materials, material.origin, material.name, "material");
    }
    for (const auto [part, piece] : std::views::zip(given_.parts, model_.pieces)) piece.body = add_body(part);
    find_domain(model_);
    for (const Contact& contact : given_.contacts) add_gap(contact);
    for (const Source& source : given_.sources)
      add_heaters(source, unique_name(sources, source.origin, source.name, "source"));
    for (const Boundary& boundary : given_.boundaries)
      add_condition(boundary, unique_name(boundaries, boundary.origin, boundary.name, "boundary"));
    for (Probe& probe : model_.given.probes) {
      probe.name = unique_name(probes, probe.origin, probe.name, "probe");
      if (std::ssize(probe.at) != model_.rank)
        refuse(probe.origin, "at", "probe '{}' needs at = [...] with {} coordinates, and has {}", probe.name,
               model_.rank, probe.at.size());
    }
  }

 private:
  void read_unit() {
    const std::vector<std::string> units{"K", "kelvin", "C", "celsius", "°C", "degC"};
    const std::size_t unit = place_of(given_.temperature_unit, units);
    if (unit == units.size())
      refuse(given_.origin, "temperature_unit", R"(a case must say temperature_unit = "K" or "C"{})",
             given_.temperature_unit.empty() ? "" : ", not '" + given_.temperature_unit + "'");
    model_.unit = unit < 2 ? "K" : "C";
    model_.kelvin = unit < 2 ? 0 : 273.15;
  }

  /// A linear case may be shifted at will, so only radiation needs an absolute temperature.
  Limits temperatures(bool absolute = false) const {
    return {absolute ? -model_.kelvin : -1e100, 1e100,
            absolute ? "a temperature above absolute zero" : "a finite temperature"};
  }

  void read_time(const Time& time) {
    model_.end = checked(time.origin, "end", time.end, positive);
    model_.every = checked(time.origin, "every", time.every.value_or(model_.end / 50), positive);
    if (model_.end / model_.every > most_readings)
      refuse(time.origin, "every", "that makes {:g} readings, and the limit is {:g}", model_.end / model_.every,
             most_readings);
    if (time.tolerance) model_.tolerance = checked(time.origin, "tolerance", time.tolerance, positive);
    if (!time.initial) refuse(time.origin, "", R"(a transient needs its initial temperature, or initial = "steady")");
    const auto* word = std::get_if<std::string>(&*time.initial);
    if (word == nullptr || place_of(*word, {"steady"}) != 0)
      model_.initial = function(time.origin, "initial", time.initial, temperatures().in("xyz"));
  }

  Function function(const Origin& origin, std::string_view key, const MaybeValue& value, const Limits& limits) {
    const auto* table = value ? std::get_if<Table>(&*value) : nullptr;
    if (table != nullptr && !table->file.empty()) model_.files.push_back(table->file);
    return {origin, key, value, limits};
  }

  int add_body(const Part& part) {
    const auto materials = given_.materials | std::views::transform(&Material::name) | std::ranges::to<std::vector>();
    const std::size_t place = place_of(part.material, materials);
    const bool solid = place < materials.size();
    if (part.material.empty()) refuse(part.origin, "", R"(a part needs a material, or material = "void")");
    if (!solid && place_of(part.material, {"void"}) != 0) {
      std::vector<std::string> names = materials;
      names.emplace_back("void");
      refuse(part.origin, "material", "there is no material '{}'{}", part.material, nearest_name(part.material, names));
    }
    const std::string name = part.name.empty() ? part.material : part.name;
    const auto [entry, is_new] = known_.try_emplace(name, static_cast<int>(model_.bodies.size()), place);
    if (entry->second.second != place) refuse(part.origin, "name", "the parts named '{}' must have one material", name);
    if (!is_new) return entry->second.first;
    Body& body = model_.bodies.emplace_back(Body{.name = name, .solid = solid, .origin = part.origin});
    if (solid) read_material(given_.materials[place], body);
    return entry->second.first;
  }

  void read_material(const Material& material, Body& body) {
    const std::vector<Value>& k = material.k;
    if (k.size() != 1 && (std::ssize(k) < model_.rank || k.size() > 3))
      refuse(material.origin, "k", "material '{}' needs a conductivity k, or one for each axis", material.name);
    for (int axis = 0; axis < model_.rank; ++axis)
      body.k[axis] = function(material.origin, "k", k[k.size() == 1 ? 0 : axis], positive.in("Ttxyz"));
    if (model_.is_transient()) {
      body.capacity = checked(material.origin, "density", material.density, positive) *
                      checked(material.origin, "heat_capacity", material.heat_capacity, positive);
    }
  }

  /// -1 for no name.
  int body_named(const Origin& origin, std::string_view key, const std::string& name, bool solid = true) const {
    if (name.empty()) return -1;
    const auto names = model_.bodies | std::views::transform(&Body::name) | std::ranges::to<std::vector>();
    const std::size_t place = place_of(name, names);
    if (place == names.size()) refuse(origin, key, "there is no part '{}'{}", name, nearest_name(name, names));
    if (model_.bodies[place].solid != solid) refuse(origin, key, "'{}' is {} void", name, solid ? "a" : "not a");
    return static_cast<int>(place);
  }

  void add_gap(const Contact& contact) {
    const Origin& origin = contact.origin;
    if (contact.parts.size() != 2 || !contact.resistance)
      refuse(origin, "parts", "a contact needs two parts and a resistance");
    const int a = body_named(origin, "parts", contact.parts[0]), b = body_named(origin, "parts", contact.parts[1]);
    const std::array bodies{std::min(a, b), std::max(a, b)};
    if (a == b || bodies[0] < 0 || std::ranges::contains(model_.gaps, bodies, &Gap::bodies))
      refuse(origin, "parts", "a contact needs two different parts, between which there is no other");
    model_.gaps.push_back({bodies, function(origin, "resistance", contact.resistance, not_negative), origin});
  }

  void add_heaters(const Source& source, const std::string& name) {
    const Origin& origin = source.origin;
    Heater heater{.name = name,
                  .body = body_named(origin, "part", source.part),
                  .box = box_of(model_, origin, {source.x, source.y, source.z}, false),
                  .origin = origin};
    const bool has_plan = !source.floorplan.empty();
    if (int{source.power.has_value()} + int{source.power_density.has_value()} + int{has_plan} != 1)
      refuse(origin, "", "a source needs one of power, power_density and floorplan");
    if (has_plan == source.trace.empty() || has_plan != source.interval.has_value())
      refuse(origin, "", "floorplan, trace and interval go together");
    if (has_plan) return add_blocks(source, heater);
    heater.in_watts = source.power.has_value();
    heater.value = source.power ? function(origin, "power", source.power, Limits().in("t"))
                                : function(origin, "power_density", source.power_density, {});
    model_.heaters.push_back(heater);
  }

  void add_blocks(const Source& source, Heater heater) {
    const Origin& origin = source.origin;
    if (model_.rank < 2) refuse(origin, "floorplan", "a floorplan needs the axes x and y");
    const double interval = checked(origin, "interval", source.interval, positive);
    const Columns trace = read_columns(source.trace);
    const auto lines = static_cast<double>(trace.rows.size());
    if (model_.end > interval * lines * (1 + 1e-9))
      refuse(origin, "interval", "the trace has {} lines and lasts {:g} s, but the case goes on to {:g} s", lines,
             interval * lines, model_.end);
    model_.files.insert(model_.files.end(), {source.floorplan, source.trace});
    // A trace may serve several layers, each with a floorplan of its own.
    for (const Block& block : read_floorplan(source.floorplan)) {
      const std::size_t column = place_of(block.name, trace.names);
      if (column == trace.names.size())
        refuse(origin, "trace", "{} has no column for the block '{}'{}", source.trace.string(), block.name,
               nearest_name(block.name, trace.names));
      Table table{.hold = true};
      heater.mean = 0;
      for (const auto& row : trace.rows) {
        table.time.push_back(interval * static_cast<double>(table.time.size()));
        *heater.mean += table.values.emplace_back(row[column]) / lines;
      }
      heater.block = block;
      heater.value = Function(origin, "trace", table, {});
      model_.heaters.push_back(heater);
    }
  }

  void add_condition(const Boundary& given, const std::string& name) {
    const Origin& origin = given.origin;
    const bool loses = given.h || given.emissivity;
    if (given.temperature.has_value() == (loses || given.flux || given.power))
      refuse(origin, "", "boundary '{}' needs a temperature, or else any of flux, power, h and emissivity", name);
    if (given.surroundings && !given.emissivity) refuse(origin, "surroundings", "surroundings go with an emissivity");
    if (given.ambient.has_value() != (given.h || (given.emissivity && !given.surroundings)))
      refuse(origin, "ambient", "ambient goes with h, or with an emissivity that has no surroundings");
    const Limits outside = temperatures(given.emissivity.has_value());
    Condition& condition = model_.conditions.emplace_back(
        Condition{.name = name,
                  .body = body_named(origin, "part", given.part),
                  .facing = body_named(origin, "facing", given.facing, false),
                  .box = box_of(model_, origin, {given.x, given.y, given.z}, true),
                  .temperature = function(origin, "temperature", given.temperature, outside),
                  .flux = function(origin, "flux", given.flux, {}),
                  .power = function(origin, "power", given.power, Limits().in("t")),
                  .h = function(origin, "h", given.h, not_negative),
                  .emissivity = function(origin, "emissivity", given.emissivity, {0, 1, "a number from 0 to 1"}),
                  .ambient = function(origin, "ambient", given.ambient, outside),
                  .origin = origin});
    condition.surroundings =
        given.surroundings ? function(origin, "surroundings", given.surroundings, outside) : condition.ambient;
    std::vector<std::string> sides{"x-", "x+", "y-", "y+", "z-", "z+"};
    sides.resize(std::size_t{2} * model_.rank);
    for (const std::string& side : given.sides) {
      if (place_of(side, sides) == sides.size())
        refuse(origin, "sides", "there is no side '{}'; give {}", side, fmt::join(sides, ", "));
      condition.sides |= 1U << place_of(side, sides);
    }
    if (given.sides.empty()) condition.sides = ~0U;
  }

  Model& model_;
  const Case& given_;
  /// For each name, its body and its material.
  std::map<std::string, std::pair<int, std::size_t>> known_;
};

}  // namespace

Model::Model(const Case& problem) : given(problem) { Builder(*this).build(); }

bool Model::radiates() const {
  return std::ranges::any_of(conditions, [](const Condition& condition) { return condition.emissivity.given(); });
}

bool Model::conduction_uses(std::string_view variables) const {
  const auto uses = [&](const Function& function) { return function.uses(variables); };
  return std::ranges::any_of(bodies, [&](const Body& body) { return std::ranges::any_of(body.k, uses); }) ||
         std::ranges::any_of(gaps, uses, &Gap::resistance);
}

bool Model::has_fixed_operator() const {
  return is_linear() && !conduction_uses("t") &&
         std::ranges::none_of(conditions, [](const Condition& condition) { return condition.h.uses("t"); });
}

std::vector<const Function*> Model::functions() const {
  std::vector<const Function*> all;
  for (const Body& body : bodies) all.insert(all.end(), {body.k.data(), &body.k[1], &body.k[2]});
  for (const Gap& gap : gaps) all.push_back(&gap.resistance);
  for (const Heater& heater : heaters) all.push_back(&heater.value);
  for (const Condition& condition : conditions) all.append_range(condition.functions());
  return all;
}

Box Model::box_around(const Heater& heater) const {
  Box box = heater.box;
  for (int axis = 0; axis < 3; ++axis) {
    Span part{infinity, -infinity};
    for (const Piece& piece : pieces) {
      if (heater.body < 0 || piece.body == heater.body)
        part = {std::min(part.lo, piece.box[axis].lo), std::max(part.hi, piece.box[axis].hi)};
    }
    if (!box[axis].is_bounded()) box[axis] = part;
  }
  return box;
}

std::vector<double> Model::times() const {
  if (!is_transient()) return {};
  std::vector<double> all;
  for (int i = 0; i * every < end * (1 - 1e-9); ++i) all.push_back(i * every);
  all.push_back(end);
  return all;
}

}  // namespace inspan::thermal
