#pragma once

#include <fmt/format.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "inspan/image.hpp"
#include "inspan/inspan.hpp"
#include "inspan/thermal.hpp"

namespace inspan::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_records(nb::module_& module);
void bind_language(nb::module_& module);
void bind_maps(nb::module_& module);
void bind_images(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_team(nb::module_& module);
void bind_thermal(nb::module_& module);

/// Of an Expr or a number.
std::optional<Expr> to_expr(nb::handle given);

/// From a path, or from inspan.thermal.Case.
thermal::Case case_of(nb::handle given);
nb::dict parts_of(const thermal::Result& result);

/// The value that has this name, among those from `first` to `last`.
template <class Enum>
Enum named(std::string_view what, std::string_view name, Enum first, Enum last) {
  std::vector<std::string_view> names;
  for (auto value = static_cast<int>(first); value <= static_cast<int>(last); ++value) {
    if (name_of(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  for (auto value = static_cast<int>(first); value <= static_cast<int>(last); ++value)
    names.push_back(name_of(static_cast<Enum>(value)));
  throw InputError(fmt::format("{}: expected one of {}, not '{}'", what, fmt::join(names, ", "), name));
}

inline Type type_named(std::string_view name) { return named("dtype", name, Type::boolean, Type::float64); }
inline Sample sample_named(std::string_view name) { return named("dtype", name, Sample::boolean, Sample::float64); }

/// How many forks lie between this process and the one that loaded the module.
int forks();

/// Holds something that may own threads. A forked child has none of them, so it must neither use nor destroy it.
template <class T>
class Unforked {
 public:
  explicit Unforked(T value) : value_(std::make_unique<T>(std::move(value))) {}
  Unforked(Unforked&&) noexcept = default;
  Unforked& operator=(Unforked&& other) noexcept {
    std::swap(value_, other.value_);
    std::swap(forks_, other.forks_);
    return *this;
  }
  ~Unforked() {
    if (is_inherited()) std::ignore = value_.release();
  }

  bool is_inherited() const { return forks_ != forks(); }
  T& get() const {
    if (is_inherited()) throw Error("an inspan.Array does not survive a fork; pass it to the child as an argument");
    return *value_;
  }

 private:
  std::unique_ptr<T> value_;
  int forks_ = forks();
};

/// An array's cells. Python keeps alive whatever they borrow.
using Cells = Unforked<AnyArray>;

/// A source or a sink that calls Python with the first row, and a view of the rows that lasts for the call.
RowSource rows_through(Type type, Shape shape, const nb::callable& callback);

/// Cells in C order, wherever they are.
template <class... Config>
using Dense = nb::ndarray<nb::c_contig, Config...>;

template <class... Config>
Shape shape_of(const nb::ndarray<Config...>& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

/// `owner` keeps the cells alive.
template <class Framework>
nb::ndarray<Framework> view(Type type, const Shape& shape, void* cells, nb::handle owner,
                            int device = nb::device::cpu::value, int ordinal = 0) {
  const std::vector<std::size_t> extents(shape.begin(), shape.end());
  nb::dlpack::dtype dtype = is_float(type) ? nb::dtype<float>() : nb::dtype<int>();
  dtype.bits = 8 * size_of(type);
  return {cells, extents.size(), extents.data(), owner, nullptr, dtype, device, ordinal};
}

}  // namespace inspan::python
