#include "solvers/workloads/workload.hpp"

#include <cmath>
#include <ranges>

namespace inspan::solvers {
namespace {

/// It is NaN if any value is not finite.
template <class T>
Kernel record_largest(int rank, bool few_rows) {
  const auto of = [](const Expr& x) { return max(abs(x) + 0 * x); };
  if (rank == 1) return map([=](const Field<T>& x) { return of(x); });
  if (few_rows) return map([=](const Row<T>& x) { return of(x[column(x.size())]); });
  return map([](const Row<T>& x) {
    const Values found = loop(0, x.size(), Values{0, 0}, [&](const Expr& k, const Values& so_far) {
      return Values{max(so_far[0], abs(x[k])), so_far[1] + 0 * x[k]};
    });
    return max(found[0] + found[1]);
  });
}

std::int64_t first_not_finite(const AnyArray& array) {
  return in_type(array.type(), [&]<class T>(T) {
    const std::span cells = Array<T>(array).read();
    return std::ranges::find_if(cells, [](T value) { return !std::isfinite(value); }) - cells.begin();
  });
}

}  // namespace

Report Workload::operator()(const Kernel& map, const Arguments& arguments, const std::vector<AnyArray>& into) {
  Report report = team.apply(map, arguments, into);
  total_ += report;
  total_.arrays.clear();
  return report;
}

Report Workload::report() {
  total_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  total_.reductions.clear();
  return total_;
}

Solved Workload::solved(Array<double> x, std::int64_t iterations) {
  x.leave_devices();
  total_.parameters["iterations"] = iterations;
  return {x, iterations, report()};
}

void Workload::require_range(std::string_view what, std::int64_t value, std::int64_t least, std::int64_t most) const {
  require(value >= least, "{} is {}; give {} or more", what, value, least);
  require(value <= most, "{} is {}; give at most {}", what, value, most);
}

void Workload::require_tolerance(std::string_view what, double value) const {
  require(value >= 0 && std::isfinite(value), "{} is {}; give a number that is 0 or more", what, value);
}

void Workload::require_shape(std::string_view what, const AnyArray& array, Type type, const Shape& shape) const {
  require(array.type() == type && array.shape() == shape, "{} is {} {}, but must be {} {}", what,
          to_string(array.shape()), name_of(array.type()), to_string(shape), name_of(type));
}

void Workload::give_up(std::int64_t iterations, std::string_view tolerance, double value, double reached) const {
  if (value > 0)
    throw Error(
        fmt::format("{}: it has not converged in {} iterations, and has reached {:.2g} where {} is {:g}; allow more "
                    "iterations, or raise that",
                    name_, iterations, reached, tolerance, value));
}

double Workload::largest(std::string_view what, const AnyArray& array) {
  require(is_float(array.type()), "{} holds {}; give float32 or float64", what, name_of(array.type()));
  const auto rank = static_cast<int>(array.shape().size());
  require(rank <= 2, "{} has {} axes", what, rank);
  const bool few_rows = rank == 2 && array.shape()[1] > 256 && array.shape()[0] < team.width() / 4;
  const Kernel& kernel = in_type(
      array.type(), [&]<class T>(T) -> const Kernel& { return recorded_once<record_largest<T>>(rank, few_rows); });
  return (*this)(kernel, {array}).reductions[0];
}

AnyArray Workload::finite(std::string_view what, const AnyArray& array) {
  AnyArray own = kept(array);
  if (!std::isnan(largest(what, own))) return own;
  const std::int64_t at = first_not_finite(own), width = own.size() / own.shape()[0];
  require(false, "{} has a NaN or an infinity in row {}{}", what, at / width,
          own.shape().size() == 2 ? fmt::format(", column {}", at % width) : "");
  std::unreachable();
}

SparseMatrix Workload::finite(std::string_view what, const SparseMatrix& matrix) {
  matrix.check(fmt::format("{}: {}", name_, what));
  SparseMatrix own{Array<std::int64_t>(kept(matrix.indptr)), Array<std::int32_t>(kept(matrix.indices)),
                   kept(matrix.data), matrix.columns};
  if (!std::isnan(largest(what, own.data))) return own;
  const std::int64_t at = first_not_finite(own.data);
  const std::span offsets = own.indptr.read();
  require(false, "{} has a NaN or an infinity in row {}, column {}", what,
          std::ranges::upper_bound(offsets, at) - offsets.begin() - 1, own.indices.read()[at]);
  std::unreachable();
}

AnyArray Workload::points(std::string_view what, const AnyArray& array) {
  require(array.shape().size() == 2 && array.shape()[1] > 0,
          "{} has the shape {}; give a row of features for each point", what, to_string(array.shape()));
  require_range(fmt::format("the number of rows in {}", what), array.shape()[0], 0);
  AnyArray own = kept(array);
  const double most = largest(what, own), limit = own.type() == Type::float32 ? 1e15 : 1e140;
  if (std::isnan(most)) finite(what, own);
  require(most <= 0 || (most <= limit && most >= 1 / limit),
          "the values in {} reach {:.3g}, whose square is beyond {}; scale them", what, most, name_of(own.type()));
  return own;
}

std::vector<double> doubles_of(const AnyArray& array) {
  return in_type(array.type(),
                 [&]<class T>(T) { return std::vector<double>(std::from_range, Array<T>(array).read()); });
}

std::vector<double> doubles_of(const AnyArray& array, std::span<const std::int64_t> rows) {
  std::vector<double> all;
  in_type(array.type(), [&]<class T>(T) {
    const std::span cells = Array<T>(array).read();
    for (const std::int64_t row : rows) all.append_range(cells.subspan(row * array.shape()[1], array.shape()[1]));
  });
  return all;
}

AnyArray array_of(Type type, const Shape& shape, std::span<const double> cells) {
  AnyArray array(type, shape);
  in_type(type, [&]<class T>(T) { std::ranges::copy(cells, Array<T>(array).write().begin()); });
  return array;
}

std::vector<std::int64_t> sample_of(std::int64_t rows, std::int64_t most) {
  // The jitter keeps a pattern in the rows' order from lining up with it.
  std::mt19937_64 random;  // NOLINT(*-msc32-c, *-msc51-cpp, *-random-generator-seed)
  std::vector<std::int64_t> some(std::min(rows, most));
  for (const auto [i, row] : std::views::enumerate(some))
    row = i * rows / std::ssize(some) + static_cast<std::int64_t>(random() % (rows / some.size()));
  return some;
}

AnyMatrixRow::AnyMatrixRow(Tracer& tracer, Type type, bool sparse)
    : row_(sparse ? decltype(row_)(AnySparse(tracer, type)) : AnyRow(tracer, type)) {}

Expr AnyMatrixRow::dot(const std::function<Expr(const Expr&)>& weight) const {
  if (const auto* sparse = std::get_if<AnySparse>(&row_))
    return sparse->sum([&](const Expr& value, const Expr& column) { return value * weight(column); });
  const auto& row = std::get<AnyRow>(row_);
  return loop(0, row.size(), 0, [&](const Expr& k, const Expr& so_far) { return so_far + row[k] * weight(k); });
}

}  // namespace inspan::solvers
