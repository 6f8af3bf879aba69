#pragma once

#include <chrono>
#include <random>

#include "inspan/map.hpp"
#include "inspan/workloads.hpp"
#include "solvers/common.hpp"

namespace inspan::solvers {

/// One call of a workload: its maps, its checks and its report.
class Workload {
 public:
  Workload(Team& team, std::string_view name) : team(team), name_(name) {}

  Report operator()(const Kernel& map, const Arguments& arguments, const std::vector<AnyArray>& into = {});
  /// Of all its maps, with no arrays.
  Report report();
  Solved solved(Array<double> x, std::int64_t iterations);

  template <class... Arg>
  void require(bool holds, fmt::format_string<Arg...> otherwise, Arg&&... args) const {
    if (!holds) throw InputError(fmt::format("{}: {}", name_, fmt::format(otherwise, std::forward<Arg>(args)...)));
  }
  void require_range(std::string_view what, std::int64_t value, std::int64_t least,
                     std::int64_t most = INT32_MAX) const;
  void require_tolerance(std::string_view what, double value) const;
  void require_shape(std::string_view what, const AnyArray& array, Type type, const Shape& shape) const;
  /// Throws Error unless the tolerance is 0.
  void give_up(std::int64_t iterations, std::string_view tolerance, double value, double reached) const;

  /// Of a floating array's sizes, or NaN if one is not finite.
  double largest(std::string_view what, const AnyArray& array);
  /// These return the same cells, in a form that devices may keep for the length of the call.
  /// A floating array whose values are all finite.
  AnyArray finite(std::string_view what, const AnyArray& array);
  SparseMatrix finite(std::string_view what, const SparseMatrix& matrix);
  /// One with two axes, whose squared distances neither overflow nor vanish.
  AnyArray points(std::string_view what, const AnyArray& array);

  Team& team;

 private:
  std::string_view name_;
  Report total_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

inline AnyArray kept(const AnyArray& array) {
  return array.borrowed() ? AnyArray::view(array.type(), array.read_bytes(), array.shape()) : array;
}

/// `action` gets a float or a double.
decltype(auto) in_type(Type type, const auto& action) { return type == Type::float32 ? action(0.0F) : action(0.0); }
/// A floating array's cells, or those of some of its rows, on the host.
std::vector<double> doubles_of(const AnyArray& array);
std::vector<double> doubles_of(const AnyArray& array, std::span<const std::int64_t> rows);
AnyArray array_of(Type type, const Shape& shape, std::span<const double> cells);
/// At most this many of the rows, evenly spread.
std::vector<std::int64_t> sample_of(std::int64_t rows, std::int64_t most);

/// In [0, 1), and the same with any standard library.
inline double uniform(std::mt19937_64& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

inline Expr product(const Expr& a, const Expr& b) { return a * b; }
inline Expr squared_difference(const Expr& a, const Expr& b) { return square(a - b); }

/// A row of a Matrix.
class AnyMatrixRow {
 public:
  AnyMatrixRow(Tracer& tracer, Type type, bool sparse);
  /// The sum of its values times `weight(column)`.
  Expr dot(const std::function<Expr(const Expr&)>& weight) const;

 private:
  std::variant<AnyRow, AnySparse> row_;
};
/// The matrix, and then the rest.
template <class... Arg>
Arguments with_matrix(const Matrix& matrix, const Arg&... rest) {
  return std::visit([&](const auto& first) { return Arguments(first, rest...); }, matrix);
}

}  // namespace inspan::solvers
