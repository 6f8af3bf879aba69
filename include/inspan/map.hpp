#pragma once

#include <functional>

#include "inspan/kernel.hpp"

// A map computes each of n items by itself. The other skeletons are things that a map returns or calls, so whatever
// leads up to one is fused into it. In a map, index(0) is the item and extent(0) is n.
namespace inspan {

using Values = std::vector<Expr>;

/// Takes a turn for each int64 from `begin` up to `end`, in order. `body(turn, values)` gives the next values.
Values loop(const Expr& begin, const Expr& end, const Values& initial,
            const std::function<Values(const Expr&, const Values&)>& body);
Expr loop(const Expr& begin, const Expr& end, const Expr& initial,
          const std::function<Expr(const Expr&, const Expr&)>& body);

/// `change(values)` where the condition holds, and elsewhere the values. Unlike select(), it saves the work if the
/// condition fails for some adjacent items.
Values when(const Expr& condition, const Values& values, const std::function<Values(const Values&)>& change);

/// Each int64 below `count`, which may depend on params and sizes only. A result that depends on it is a row.
Expr column(const Expr& count);

/// An array with one or two axes, of which an item may read any cell. Each device gets all of it.
/// An index out of range makes the run throw InputError, even in the branch of a select() that is not taken.
class AnyWhole {
 public:
  AnyWhole(Tracer& tracer, Type type) : array_(tracer.field(type, Boundary::clamp, Scale::whole)) {}

  Expr operator[](const Expr& row) const;
  Expr operator[](const Expr& row, const Expr& column) const;
  Expr extent(int axis) const;

 private:
  Expr array_;
};

/// The item's own row of an array with two axes.
class AnyRow {
 public:
  AnyRow(Tracer& tracer, Type type) : array_(tracer.field(type, Boundary::clamp, Scale::row)) {}

  Expr operator[](const Expr& column) const;
  Expr size() const;

 private:
  Expr array_;
};

/// The item's own row of a SparseMatrix. A team splits such rows by their entries.
class AnySparse {
 public:
  AnySparse(Tracer& tracer, Type type);

  /// `body(value, column, values)` is for each entry, in order.
  Values loop(const Values& initial, const std::function<Values(const Expr&, const Expr&, const Values&)>& body) const;
  /// Of `term(value, column)`.
  Expr sum(const std::function<Expr(const Expr&, const Expr&)>& term) const;

 private:
  Expr offsets_, columns_, values_;
};

namespace detail {

template <class Any, Element T>
struct Typed : Any {
  using Any::Any;
  static Typed declare(Tracer& tracer, const Boundary& /*unused*/) { return {tracer, type_of<T>}; }
  static constexpr bool is_field = true;
};

}  // namespace detail

template <Element T>
using Whole = detail::Typed<AnyWhole, T>;
template <Element T>
using Row = detail::Typed<AnyRow, T>;
template <Element T>
using Sparse = detail::Typed<AnySparse, T>;

/// A value for each j from `begin` up to `end`. It is never stored unless row() is returned.
struct Pairs {
  Expr begin, end;
  std::function<Expr(const Expr& j)> at;

  /// Those of `change(value, j)`.
  Pairs then(const std::function<Expr(const Expr&, const Expr&)>& change) const;
  /// Those from `first` up to `last`, as far as there are any.
  Pairs within(const Expr& first, const Expr& last) const;

  Expr row() const;
  /// In the order of j, and in the values' own type.
  Expr sum() const;

  struct Least {
    Values values;   ///< Rising, and by index where they tie. Infinite where there are too few that are less than that.
    Values indices;  ///< int32, and -1 there.

    /// As a loop carries it: the values, and then the indices.
    static Least of(const Values& both);
    Values both() const;
    /// With the last one gone, if this comes before it.
    Least with(const Expr& value, const Expr& index) const;
  };
  static constexpr int most_least = 64;
  Least least(int count) const;
};

/// For each row j of `others`, the sum of `term(own[k], others[j, k])` in the order of k. Devices run it in tiles.
Pairs all_pairs(const AnyRow& own, const AnyWhole& others, const std::function<Expr(const Expr&, const Expr&)>& term);

/// A result with several cells of a row for each item, or for each column().
struct SideBySide {
  Values values;
};

/// A result: the reduction of all items up to each one. Sums take a fixed tree, in the value's own type. A least or
/// greatest value skips NaNs.
struct Scan {
  Reduction reduction;
};
inline Scan scan(const Reduction& reduction) { return {reduction}; }

/// A result with a cell for each bin, or a row if the value depends on a column(). A key of -1 is in no bin.
/// Sums of integers are int64. All others are float64, and exact as any Reduction is.
struct Keyed {
  Expr key, bins;
  Reduction reduction;
};
inline Keyed reduce_by_key(const Expr& key, const Expr& bins, const Reduction& reduction) {
  return {key, bins, reduction};
}

/// Ends the recording of a map whose arguments are known only at run time; map() is the usual way in.
Kernel finish_map(Tracer& tracer, const std::vector<MapResult>& results);

/// Records a function of Field, Row, Whole, Sparse and Param arguments, for Team::apply. A Field has one axis here.
/// It returns values, SideBySide, scan(), reduce_by_key() and reductions, alone or in tuples and vectors.
template <class Function>
Kernel map(const Function& function) {
  Tracer tracer;
  std::vector<MapResult> results;
  detail::flatten<MapResult>(std::apply(function, detail::declare(tracer, {Boundary::clamp}, std::function(function))),
                             [&](const MapResult& result) { results.push_back(result); });
  return finish_map(tracer, results);
}

}  // namespace inspan
