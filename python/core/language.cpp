// The kernel language. Where Python's operators mean something else than C++'s, they keep Python's meaning.
#include <algorithm>
#include <cmath>

#include "module.hpp"

namespace inspan::python {
namespace {

/// An Expr, or a number as a literal.
struct Operand {
  std::optional<Expr> value;
  operator const Expr&() const { return *value; }  // NOLINT(*-unchecked-optional-access)
};

}  // namespace

std::optional<Expr> to_expr(nb::handle given) {
  if (nb::isinstance<Expr>(given)) return nb::cast<Expr>(given);
  if (nb::isinstance<nb::bool_>(given)) return Expr(nb::cast<bool>(given));
  if (nb::cast<int>(nb::getattr(given, "ndim", nb::int_(0))) > 0)
    throw InputError("a kernel cannot use an array from outside it; pass the array as an argument");
  if (nb::hasattr(given, "item")) return to_expr(given.attr("item")());
  if (std::int64_t whole = 0; nb::isinstance<nb::int_>(given) && nb::try_cast(given, whole))
    return std::in_range<int>(whole) ? Expr(static_cast<int>(whole)) : Expr(whole);
  if (double real = 0; nb::try_cast(given, real)) return Expr(real);
  return {};
}

}  // namespace inspan::python

template <>
struct nanobind::detail::type_caster<inspan::python::Operand> {
  NB_TYPE_CASTER(inspan::python::Operand, make_caster<inspan::Expr>::Name + const_name(" | float"))

  /// It may throw, since no other overload could take an array.
  bool from_python(handle given, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) {
    value.value = inspan::python::to_expr(given);
    return value.value.has_value();
  }
};

namespace inspan::python {
namespace {

using Unary = Expr (*)(const Expr&);
using Binary = Expr (*)(const Expr&, const Expr&);

bool are_integers(const Expr& a, const Expr& b) { return !is_float(a.type()) && !is_float(b.type()); }

/// 1.0 makes an integer floating, and yields to the float that it meets next.
Expr divide(const Expr& a, const Expr& b) { return (are_integers(a, b) ? a * 1.0 : a) / b; }

/// Whether a quotient that was truncated lies above the true one.
Expr was_rounded_up(const Expr& a, const Expr& b) { return a % b != 0 && (a < 0) != (b < 0); }
Expr floor_divide(const Expr& a, const Expr& b) {
  return are_integers(a, b) ? a / b - was_rounded_up(a, b) : floor(a / b);
}
Expr modulo(const Expr& a, const Expr& b) {
  return are_integers(a, b) ? a % b + select(was_rounded_up(a, b), b, 0) : a - b * floor(a / b);
}

/// Small whole powers are products, and a half is the root.
Expr power(const Expr& base, double exponent) {
  constexpr double most_factors = 64;
  if (exponent == 0.5) return sqrt(base);
  if (exponent != std::floor(exponent) || std::abs(exponent) > most_factors) return pow(base, exponent);
  if (exponent < 0) return divide(1, power(base, -exponent));
  if (exponent < 2) return exponent == 0 ? cast(1, base.type()) : base;
  const Expr even = square(power(base, std::floor(exponent / 2)));
  return std::fmod(exponent, 2) == 0 ? even : even * base;
}

std::vector<int> offsets_of(const nb::args& given) {
  std::vector<int> offsets;
  if (!nb::try_cast(given, offsets, true) || offsets.empty())
    throw InputError(fmt::format("a shift takes a whole number for each axis, not {}", nb::repr(given).c_str()));
  return offsets;
}

void bind_operators(nb::class_<Expr>& type) {
  for (const auto& [name, apply] : std::initializer_list<std::pair<std::string, Binary>>{
           {"add", operator+}, {"sub", operator-}, {"mul", operator*}, {"truediv", divide}, {"floordiv", floor_divide},
           {"mod", modulo}, {"and", operator&}, {"or", operator|}, {"xor", operator^}, {"lshift", operator<<},
           {"rshift", operator>>}}) {
    type.def(("__" + name + "__").c_str(), [f = apply](const Expr& a, const Operand& b) { return f(a, b); },
             nb::is_operator());
    type.def(("__r" + name + "__").c_str(), [f = apply](const Expr& a, const Operand& b) { return f(b, a); },
             nb::is_operator());
  }
  for (const auto& [name, apply] : std::initializer_list<std::pair<const char*, Binary>>{
           {"__lt__", operator<}, {"__le__", operator<=}, {"__gt__", operator>}, {"__ge__", operator>=}})
    type.def(name, [f = apply](const Expr& a, const Operand& b) { return f(a, b); }, nb::is_operator());
  // An object's own return a bool, and only Any may override that.
  type.def(
          "__eq__", [](const Expr& a, const Operand& b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> typing.Any"))
      .def(
          "__ne__", [](const Expr& a, const Operand& b) { return a != b; }, nb::is_operator(),
          nb::sig("def __ne__(self, other: object, /) -> typing.Any"));
  type.def(
          "__pow__", [](const Expr& a, const Expr& b) { return pow(a, b); }, nb::is_operator())
      .def("__pow__", power, nb::is_operator())
      .def(
          "__rpow__", [](const Expr& a, const Operand& b) { return pow(b, a); }, nb::is_operator())
      .def("__neg__", [](const Expr& a) { return -a; })
      .def("__pos__", [](const Expr& a) { return a; })
      .def("__invert__", [](const Expr& a) { return ~a; })
      .def("__abs__", [](const Expr& a) { return abs(a); });
}

void bind_mistakes(nb::class_<Expr>& type) {
  type.def("__bool__", [](const Expr&) -> bool {
    throw InputError(
        "a kernel cannot branch on a symbolic value; write inspan.select(condition, a, b) for if, & | ~ for and, or, "
        "not, and inspan.min and inspan.max for Python's own");
  });
  type.def("__float__", [](const Expr&) -> double {
    throw InputError(
        "a symbolic value is not a number, as float() and the math module need; use inspan.exp, inspan.sqrt, "
        "inspan.cast and their like");
  });
  type.def("__index__", [](const Expr&) -> int {
    throw InputError(
        "a loop or a shift needs a number that is known when the kernel is recorded; make it a global or a closure's, "
        "not an argument");
  });
  type.def("__getitem__", [](const Expr&, nb::handle) -> Expr {
    throw InputError("a kernel shifts with round brackets; write u(1, 0) for the next row");
  });
}

void bind_functions(nb::module_& module) {
  for (const auto& [name, apply, doc] : std::initializer_list<std::tuple<const char*, Unary, const char*>>{
           {"abs", abs, "The absolute value."},
           {"sqrt", sqrt, "The square root, exactly rounded."},
           {"square", square, "x * x"},
           {"exp", exp, "e to the x. Results below the smallest normal number may be zero."},
           {"exp2", exp2, "2 to the x. Results below the smallest normal number may be zero."},
           {"log", log, "The natural logarithm."},
           {"log2", log2, "The logarithm to base 2."},
           {"cbrt", cbrt, "The cube root, which keeps the sign."},
           {"sin", sin, "The sine of radians."},
           {"cos", cos, "The cosine of radians."},
           {"tanh", tanh, "The hyperbolic tangent."},
           {"rint", rint, "The nearest whole number, ties to even."},
           {"floor", floor, "The greatest whole number that is not above x."},
           {"fast_reciprocal", fast_reciprocal, "1 / x of a normal number, a few last bits off."},
           {"fast_rsqrt", fast_rsqrt, "1 / sqrt(x) of a normal number, a few last bits off."}})
    module.def(name, [f = apply](const Operand& x) { return f(x); }, "x"_a, doc);
  for (const auto& [name, apply, doc] : std::initializer_list<std::tuple<const char*, Binary, const char*>>{
           {"min", min, "The lesser; `a` if neither is."},
           {"max", max, "The greater; `a` if neither is."},
           {"pow", pow, "`a` to the power `b`."},
           {"copysign", copysign, "The magnitude of `a` with the sign of `b`."}})
    module.def(name, [f = apply](const Operand& a, const Operand& b) { return f(a, b); }, "a"_a, "b"_a, doc);

  using X = const Operand&;
  module.def(
      "select", [](X c, X a, X b) { return select(c, a, b); }, "condition"_a, "if_true"_a, "if_false"_a,
      "A kernel's `if`.");
  module.def("fma", [](X a, X b, X c) { return fma(a, b, c); }, "a"_a, "b"_a, "c"_a, "a * b + c, rounded once.");
  module.def(
      "clamp", [](X x, X low, X high) { return clamp(x, low, high); }, "x"_a, "low"_a, "high"_a,
      "min(max(x, low), high)");
  module.def("cast", [](X x, std::string_view type) { return cast(x, type_named(type)); });
  module.def("bit_cast", [](X x, std::string_view type) { return bit_cast(x, type_named(type)); });
  module.def("index", inspan::index, "axis"_a, "The cell's position on the whole grid. It wraps on a periodic axis.");
  module.def("extent", extent, "axis"_a, "The whole grid's length along an axis.");
  module.def("step", step, "The number of the step, counted from `first_step`.");
  module.def(
      "child", [](const Expr& fine, const nb::args& offsets) { return child(fine, offsets_of(offsets)); },
      nb::sig("def child(fine: Expr, /, *offsets: int) -> Expr"));

  const nb::class_<Reduction> reduction(module, "Reduction",
                                        "One value for the whole grid, which a kernel may return.");
  module.def("sum", [](X x) { return sum(x); }, "x"_a, "The exact sum over the grid, rounded once to float64.");
  module.def("min", [](X x) { return min(x); }, "x"_a, "The least value on the grid.");
  module.def("max", [](X x) { return max(x); }, "x"_a, "The greatest value on the grid.");
}

std::vector<Type> types_named(const std::vector<std::string>& names) {
  std::vector<Type> types(names.size());
  std::ranges::transform(names, types.begin(), type_named);
  return types;
}

void bind_kernels(nb::module_& module) {
  nb::class_<Rule>(module, "Rule")
      .def_ro_static("clamp", &Boundary::clamp)
      .def_ro_static("mirror", &Boundary::mirror)
      .def_ro_static("periodic", &Boundary::periodic)
      .def_static("constant", Boundary::constant)
      .def_static("fixed", [](int width) { return Boundary::fixed(width); });
  nb::class_<Boundary>(module, "Boundary")
      .def(nb::init<Rule>())
      .def("on_axis", [](const Boundary& self, int axis, Rule low, Rule high) { return self.with(axis, low, high); });
  nb::class_<Kernel>(module, "Kernel").def("__str__", &Kernel::to_string);
  nb::class_<Tracer>(module, "Tracer")
      .def(nb::init<>())
      .def("field",
           [](Tracer& self, std::string_view type, const Boundary& boundary, std::string_view scale) {
             return self.field(type_named(type), boundary,
                               scale == "Fine"      ? Scale::fine
                               : scale == "Coarse"  ? Scale::coarse
                               : scale == "Indexed" ? Scale::indexed
                                                    : Scale::same);
           })
      .def("param", [](Tracer& self, std::string_view type) { return self.param(type_named(type)); })
      .def("phase",
           [](Tracer& self, const nb::list& results) {
             std::vector<Expr> values;
             std::vector<Reduction> reductions;
             for (const nb::handle result : results) {
               if (const auto value = to_expr(result)) {
                 values.push_back(*value);
               } else if (nb::isinstance<Reduction>(result)) {
                 reductions.push_back(nb::cast<Reduction>(result));
               } else {
                 throw InputError(
                     fmt::format("a kernel returns values and reductions, not {}", nb::repr(result).c_str()));
               }
             }
             self.phase(values, reductions);
             return values.size();
           })
      .def("finish", &Tracer::finish);

  using Names = const std::vector<std::string>&;
  module.def("handwritten", [](int rank, Names updated, Names read, Names params, int reach, Shape tile, int threads,
                               std::string c, std::string cuda, std::string opencl) {
    return handwritten({rank, types_named(updated), types_named(read), types_named(params), reach, std::move(tile),
                        threads, std::move(c), std::move(cuda), std::move(opencl)});
  });
  module.def("emit_source", [](const Kernel& kernel, int rank, std::string_view target, bool fast_math, int fused_steps,
                               std::optional<std::int64_t> on_chip_bytes, std::optional<int> multipliers) {
    EmitOptions options{named("target", target, Target::c, Target::fpga), fast_math, fused_steps};
    options.on_chip_bytes = on_chip_bytes.value_or(options.on_chip_bytes);
    options.multipliers = multipliers.value_or(options.multipliers);
    return emit_source({kernel}, rank, options);
  });
}

}  // namespace

void bind_language(nb::module_& module) {
  nb::class_<Expr> type(module, "Expr", "A symbolic value at every cell of the grid. Operating on it records a graph.");
  type.def(
          "__call__", [](const Expr& self, const nb::args& offsets) { return self.shift(offsets_of(offsets)); },
          nb::sig("def __call__(self, *offsets: int) -> Expr"),
          "The same expression some cells away, with an offset for each axis. It is computed once.")
      .def(
          "shift", [](const Expr& self, int axis, int offset) { return self.shift(axis, offset); }, "axis"_a,
          "offset"_a, "A shift along one axis.")
      .def_prop_ro(
          "dtype", [](const Expr& self) { return name_of(self.type()); }, "The name of its type.")
      .def("__repr__", [](const Expr& self) { return fmt::format("<symbolic {}>", name_of(self.type())); });
  bind_operators(type);
  bind_mistakes(type);
  bind_functions(module);
  bind_kernels(module);
  bind_maps(module);
}

}  // namespace inspan::python
