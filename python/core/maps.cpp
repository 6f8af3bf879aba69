// The skeletons, as a map's function calls them.
#include "module.hpp"

namespace inspan::python {
namespace {

Expr expr_of(nb::handle given) {
  if (const auto value = to_expr(given)) return *value;
  throw InputError(fmt::format("expected a symbolic value or a number, not {}", nb::repr(given).c_str()));
}

Values values_of(nb::handle given) {
  if (!nb::isinstance<nb::tuple>(given) && !nb::isinstance<nb::list>(given)) return {expr_of(given)};
  Values values;
  for (const nb::handle value : given) values.push_back(expr_of(value));
  return values;
}

/// Carried values pass as a tuple if they started as several.
nb::object like(nb::handle initial, const Values& values) {
  return nb::isinstance<nb::tuple>(initial) || nb::isinstance<nb::list>(initial) ? nb::tuple(nb::cast(values))
                                                                                 : nb::cast(values[0]);
}

auto of_two(nb::callable function) {
  return [function = std::move(function)](Expr a, Expr b) { return expr_of(function(std::move(a), std::move(b))); };
}

Expr cell_of(const AnyWhole& array, nb::handle index) {
  const Values place = values_of(index);
  if (place.empty() || place.size() > 2) throw InputError("a Whole array takes one index or two");
  return place.size() == 1 ? array[place[0]] : array[place[0], place[1]];
}

/// Python would otherwise index for ever.
nb::object no_iteration(nb::handle /*self*/) {
  throw InputError("the size is not known when a map is recorded; use inspan.loop or inspan.column");
}

void bind_arguments(nb::module_& module) {
  nb::class_<AnyRow>(module, "Row", "As an annotation in a map: the item's own row of an array with two axes.")
      .def("__init__",
           [](AnyRow* self, Tracer& tracer, std::string_view type) { new (self) AnyRow(tracer, type_named(type)); })
      .def("__getitem__", [](const AnyRow& self, nb::handle column) { return self[expr_of(column)]; })
      .def("__iter__", no_iteration)
      .def_prop_ro("size", &AnyRow::size);
  nb::class_<AnyWhole>(module, "Whole", "As an annotation in a map: an array of which an item may read any cell.")
      .def("__init__",
           [](AnyWhole* self, Tracer& tracer, std::string_view type) { new (self) AnyWhole(tracer, type_named(type)); })
      .def("__getitem__", cell_of)
      .def("__iter__", no_iteration)
      .def("extent", &AnyWhole::extent, "axis"_a);
  nb::class_<AnySparse>(module, "Sparse", "What a map gets for a scipy.sparse matrix: the item's own row.")
      .def("__init__", [](AnySparse* self, Tracer& tracer,
                          std::string_view type) { new (self) AnySparse(tracer, type_named(type)); })
      .def(
          "sum", [](const AnySparse& self, const nb::callable& term) { return self.sum(of_two(term)); }, "term"_a,
          "Of `term(value, column)`, in order.")
      .def(
          "loop",
          [](const AnySparse& self, nb::handle initial, const nb::callable& body) {
            return like(initial, self.loop(values_of(initial), [&](Expr value, Expr column, const Values& so_far) {
              return values_of(body(std::move(value), std::move(column), like(initial, so_far)));
            }));
          },
          "initial"_a, "body"_a, "`body(value, column, so_far)` gives the next values, for each entry in order.");
}

void bind_pairs(nb::module_& module) {
  nb::class_<Pairs>(module, "Pairs",
                    "A value for each j from `begin` up to `end`, which is stored only if `row()` is returned.")
      .def(
          "__init__",
          [](Pairs* self, nb::handle begin, nb::handle end, const nb::callable& at) {
            new (self) Pairs{expr_of(begin), expr_of(end), [at](Expr j) { return expr_of(at(std::move(j))); }};
          },
          "begin"_a, "end"_a, "at"_a)
      .def(
          "then", [](const Pairs& self, const nb::callable& change) { return self.then(of_two(change)); }, "change"_a,
          "Those of `change(value, j)`.")
      .def(
          "within",
          [](const Pairs& self, nb::handle first, nb::handle last) {
            return self.within(expr_of(first), expr_of(last));
          },
          "first"_a, "last"_a)
      .def("row", &Pairs::row)
      .def("sum", &Pairs::sum, "In the order of j.")
      .def(
          "least",
          [](const Pairs& self, int count) {
            auto [values, indices] = self.least(count);
            return std::pair(values, indices);
          },
          "count"_a = 1, "A list of the least values, rising, and a list of their j.");
  module.def(
      "all_pairs",
      [](const AnyRow& own, const AnyWhole& others, const nb::callable& term) {
        return all_pairs(own, others, of_two(term));
      },
      "own"_a, "others"_a, "term"_a, "For each row j of `others`, the sum over k of `term(own[k], others[j, k])`.");
}

MapResult result_of(nb::handle given) {
  if (nb::isinstance<SideBySide>(given)) return nb::cast<SideBySide>(given);
  if (nb::isinstance<Scan>(given)) return nb::cast<Scan>(given);
  if (nb::isinstance<Keyed>(given)) return nb::cast<Keyed>(given);
  if (nb::isinstance<Reduction>(given)) return nb::cast<Reduction>(given);
  return expr_of(given);
}

}  // namespace

void bind_maps(nb::module_& module) {
  bind_arguments(module);
  bind_pairs(module);
  const nb::class_<SideBySide> cells(module, "SideBySide");
  const nb::class_<Scan> running(module, "Scan");
  const nb::class_<Keyed> keyed(module, "Keyed");
  module.def(
      "loop",
      [](nb::handle begin, nb::handle end, nb::handle initial, const nb::callable& body) {
        return like(initial,
                    loop(expr_of(begin), expr_of(end), values_of(initial), [&](Expr turn, const Values& so_far) {
                      return values_of(body(std::move(turn), like(initial, so_far)));
                    }));
      },
      "begin"_a, "end"_a, "initial"_a, "body"_a,
      "In a map: `body(turn, so_far)` gives the next value, or tuple of values, for each turn in order.");
  module.def(
      "when",
      [](nb::handle condition, nb::handle values, const nb::callable& change) {
        return like(values, when(expr_of(condition), values_of(values),
                                 [&](const Values& old) { return values_of(change(like(values, old))); }));
      },
      "condition"_a, "values"_a, "change"_a,
      "In a map: `change(values)` where the condition holds, and elsewhere the values.");
  module.def(
      "column", [](nb::handle count) { return column(expr_of(count)); }, "count"_a,
      "Each number below `count`. A map's result that depends on it is a row.");
  module.def(
      "side_by_side", [](nb::handle values) { return SideBySide{values_of(values)}; }, "values"_a,
      "A map's result with these values in a row.");
  module.def("scan", scan, "reduction"_a,
             "A map's result: an `inspan.sum`, `min` or `max` of all items up to each one.");
  module.def(
      "reduce_by_key",
      [](nb::handle key, nb::handle bins, const Reduction& reduction) {
        return reduce_by_key(expr_of(key), expr_of(bins), reduction);
      },
      "key"_a, "bins"_a, "reduction"_a,
      "A map's result: an `inspan.sum`, `min` or `max` for each bin. A key of -1 is in none.");
  module.def("finish_map", [](Tracer& tracer, const nb::list& given) {
    std::vector<MapResult> results;
    for (const nb::handle result : given) results.push_back(result_of(result));
    return finish_map(tracer, results);
  });
}

}  // namespace inspan::python
