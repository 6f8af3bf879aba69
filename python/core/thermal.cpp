// Cases and their results, to and from Python's dataclasses, which have the records' own keys.
#include "inspan/thermal.hpp"

#include "module.hpp"

namespace inspan::python {
namespace {

using namespace thermal;

template <class T, template <class...> class Kind>
constexpr bool is_a = false;
template <template <class...> class Kind, class... T>
constexpr bool is_a<Kind<T...>, Kind> = true;

template <class T>
void take(nb::handle given, const char* key, T& value) {
  if (given.is_none()) return;
  const bool is_text = nb::isinstance<nb::str>(given), is_record = nb::hasattr(given, "__dataclass_fields__");
  bool fits = true;
  if constexpr (Record<T>) {
    value.keys([&](const char* name, auto& member) {
      if ((fits = fits && nb::hasattr(given, name))) take(given.attr(name), name, member);
    });
  } else if constexpr (std::same_as<T, std::optional<AnyArray>>) {
    value = nb::cast<Cells&>(given).get();
  } else if constexpr (is_a<T, std::optional>) {
    take(given, key, value.emplace());
  } else if constexpr (is_a<T, std::vector>) {
    if (is_text || !nb::isinstance<nb::iterable>(given)) return take(given, key, value.emplace_back());
    for (const nb::handle item : given) take(item, key, value.emplace_back());
  } else if constexpr (std::same_as<T, Value>) {
    is_record ? take(given, key, value.template emplace<Table>())
    : is_text ? take(given, key, value.template emplace<std::string>())
              : take(given, key, value.template emplace<double>());
  } else {
    fits = nb::try_cast(given, value);
  }
  if (!fits) throw InputError(fmt::format("{} cannot be {}", key, nb::repr(given).c_str()));
}

/// A record becomes a dict of what is given.
template <class T>
nb::object give(T& value) {
  if constexpr (Record<T>) {
    nb::dict keys;
    value.keys([&](const char* name, auto& member) {
      if (value.origin.lines.contains(name)) keys[name] = give(member);
    });
    return keys;
  } else if constexpr (std::same_as<T, AnyArray>) {
    return nb::none();
  } else if constexpr (is_a<T, std::optional>) {
    return value ? give(*value) : nb::none();
  } else if constexpr (is_a<T, std::vector>) {
    nb::list items;
    for (auto& item : value) items.append(give(item));
    return items;
  } else if constexpr (std::same_as<T, Value>) {
    return std::visit([](auto& one) { return give(one); }, value);
  } else {
    return nb::cast(value);
  }
}

nb::tuple readings_of(const Readings& readings) {
  const auto regions = [](const std::vector<thermal::Region>& all) {
    nb::dict named;
    for (const thermal::Region& one : all)
      named[nb::cast(one.name)] = nb::make_tuple(one.mean, one.min, one.max, one.size, one.flow);
    return named;
  };
  return nb::make_tuple(readings.time, readings.probes, regions(readings.parts), regions(readings.sources),
                        regions(readings.boundaries));
}

}  // namespace

Case case_of(nb::handle given) {
  if (std::filesystem::path path; nb::try_cast(given, path)) return read_case(path);
  Case problem;
  take(given, "a case", problem);
  return problem;
}

nb::dict parts_of(const Result& result) {
  nb::list history;
  for (const Readings& readings : result.history) history.append(readings_of(readings));
  const Energy& energy = result.energy;
  nb::dict parts;
  parts["readings"] = readings_of(result);
  parts["history"] = history;
  parts["coarser"] = result.coarser ? nb::object(readings_of(*result.coarser)) : nb::none();
  parts["energy"] = nb::make_tuple(energy.generated, energy.entered, energy.stored, energy.imbalance);
  parts["temperature"] = Cells(result.field.temperature);
  parts["edges"] = result.field.edges;
  parts["report"] = Report(result.report);
  parts["summary"] = describe(result);
  return parts;
}

void bind_thermal(nb::module_& module) {
  module.def("read_case", [](const std::filesystem::path& path) {
    Case problem = read_case(path);
    return give(problem);
  });
}

}  // namespace inspan::python
