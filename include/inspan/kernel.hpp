#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "inspan/boundary.hpp"
#include "inspan/expr.hpp"

namespace inspan {

namespace ir {
struct Trace;
}

/// How an array's shape relates to the grid, which is the shape of the kernel's plain fields.
/// The last four are those of a map's Row, Whole and Sparse.
enum class Scale : std::uint8_t { same, fine, coarse, indexed, row, whole, offsets, entries };

/// One value for the whole grid, which does not depend on the split. Integers are converted to float64 first.
/// Sums are exact and rounded once to float64. A NaN in any cell gives NaN.
struct Reduction {
  enum class Kind : std::uint8_t { sum, min, max };
  Kind kind;
  Expr value;
};
inline Reduction sum(const Expr& value) { return {Reduction::Kind::sum, value}; }
inline Reduction min(const Expr& value) { return {Reduction::Kind::min, value}; }
inline Reduction max(const Expr& value) { return {Reduction::Kind::max, value}; }

/// A recorded step. It is immutable, cheap to copy and safe to share among threads. Keep it to run it again.
class Kernel {
 public:
  explicit Kernel(std::shared_ptr<const ir::Trace> trace) : trace_(std::move(trace)) {}

  /// The simplified graph, one operation a line.
  std::string to_string() const;

  const std::shared_ptr<const ir::Trace>& trace() const { return trace_; }

 private:
  std::shared_ptr<const ir::Trace> trace_;
};

struct SideBySide;
struct Scan;
struct Keyed;
using MapResult = std::variant<Expr, SideBySide, Scan, Keyed, Reduction>;

/// Records a kernel whose arguments are known only at run time; stencil() is the usual way in.
/// Team::iterate takes its arguments in the order in which they are declared here.
class Tracer {
 public:
  Tracer();

  /// With Scale::fine the result is cell 2i of the array; child() reaches the others.
  /// With Scale::coarse it is cell i/2, rounded down. Scale::indexed is that of an Indexed. All are read-only.
  Expr field(Type type, const Boundary& boundary, Scale scale = Scale::same);
  Expr param(Type type);

  /// Ends a phase. The values update the first fields, and later phases read the updated fields.
  /// Reductions read the fields as the values do, and are reported for the last step.
  void phase(const std::vector<Expr>& values, const std::vector<Reduction>& reductions = {});

  Kernel finish();

 private:
  friend Kernel finish_map(Tracer& tracer, const std::vector<MapResult>& results);

  std::shared_ptr<ir::Trace> trace_;
};

/// Cell 2i + offset of a field that was declared with Scale::fine.
Expr child(const Expr& fine, std::span<const int> offsets);

/// An array that has the grid's shape.
template <Element T>
struct Field : Expr {
  static Field declare(Tracer& tracer, const Boundary& boundary) { return {tracer.field(type_of<T>, boundary)}; }
  static constexpr bool is_field = true;
};

/// A read-only array with twice the grid's extents, give or take a cell. `fine(1, 0)` is its cell (2y + 1, 2x).
template <Element T>
struct Fine {
  Expr field;

  template <std::integral... Offset>
  Expr operator()(Offset... offsets) const {
    return child(field, std::array<int, sizeof...(Offset)>{static_cast<int>(offsets)...});
  }
  static Fine declare(Tracer& tracer, const Boundary& boundary) {
    return {tracer.field(type_of<T>, boundary, Scale::fine)};
  }
  static constexpr bool is_field = true;
};

/// A read-only array with half the grid's extents, rounded either way. It reads as if each cell were doubled.
template <Element T>
struct Coarse : Expr {
  static Coarse declare(Tracer& tracer, const Boundary& boundary) {
    return {tracer.field(type_of<T>, boundary, Scale::coarse)};
  }
  static constexpr bool is_field = true;
};

/// A read-only array of any shape, which the grid reads through the Indices that come with it. It is 0 beyond the grid.
template <Element T>
struct Indexed : Expr {
  static Indexed declare(Tracer& tracer, const Boundary& boundary) {
    return {tracer.field(type_of<T>, boundary, Scale::indexed)};
  }
  static constexpr bool is_field = true;
};

/// A scalar given at run time, or a table of them indexed by step. Changing it never causes a recompile.
template <Element T>
struct Param : Expr {
  static Param declare(Tracer& tracer, const Boundary& /*unused*/) { return {tracer.param(type_of<T>)}; }
  static constexpr bool is_field = false;
};

namespace detail {

/// Calls `take` for each thing that a function returns, alone or in tuples, arrays and vectors.
template <class Item, class T, class Take>
void flatten(const T& result, const Take& take) {
  if constexpr (std::convertible_to<T, Item>) {
    take(result);
  } else if constexpr (requires { result.begin(); }) {
    for (const auto& item : result) flatten<Item>(item, take);
  } else {
    std::apply([&](const auto&... item) { (flatten<Item>(item, take), ...); }, result);
  }
}

/// Throws unless there is one boundary, or one for each field.
void check_boundary_count(std::size_t boundaries, std::size_t fields);

template <class Result, class... Arg>
auto declare(Tracer& tracer, const std::vector<Boundary>& boundaries, const std::function<Result(Arg...)>& /*phase*/) {
  check_boundary_count(boundaries.size(), (std::size_t{std::decay_t<Arg>::is_field} + ... + 0));
  std::size_t field = 0;
  auto next = [&](bool is_field) -> const Boundary& { return boundaries[is_field ? field++ % boundaries.size() : 0]; };
  return std::tuple<std::decay_t<Arg>...>{std::decay_t<Arg>::declare(tracer, next(std::decay_t<Arg>::is_field))...};
}

}  // namespace detail

/// Records a step from one function for each phase, with one boundary for each field.
/// All phases take the same Field, Fine, Coarse, Indexed and Param arguments. One that returns n values updates the
/// first n fields; returning a field itself leaves it as it is.
template <class First, class... Later>
Kernel stencil(const std::vector<Boundary>& boundaries, const First& first, const Later&... later) {
  Tracer tracer;
  const auto arguments = detail::declare(tracer, boundaries, std::function(first));
  const auto record = [&](const auto& phase) {
    using Result = std::variant<Expr, Reduction>;
    std::vector<Expr> values;
    std::vector<Reduction> reductions;
    detail::flatten<Result>(std::apply(phase, arguments), [&](const Result& result) {
      result.index() == 0 ? values.push_back(std::get<0>(result)) : reductions.push_back(std::get<1>(result));
    });
    tracer.phase(values, reductions);
  };
  record(first);
  (record(later), ...);
  return tracer.finish();
}

/// The same, with one boundary for all fields.
template <std::convertible_to<Boundary> Rules, class... Phase>
Kernel stencil(const Rules& boundary, const Phase&... phases) {
  return stencil(std::vector<Boundary>{Boundary(boundary)}, phases...);
}

}  // namespace inspan
