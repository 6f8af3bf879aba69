#include <cmath>

#include "solvers/workloads/workload.hpp"

namespace inspan {
namespace {

using namespace solvers;

/// The first argument has no cells, and gives it an item for each column.
template <class T>
Kernel record_transpose() {
  return map([](const Row<T>& /*columns*/, const Whole<T>& b) { return b[column(b.extent(0)), index(0)]; });
}

template <class T>
Kernel record_dense_product() {
  return map([](const Row<T>& a, const Whole<T>& b_transposed) { return all_pairs(a, b_transposed, product).row(); });
}

/// The product's transpose, with an item for each column of b, which is then read only once.
template <class T>
Kernel record_product_of_few_rows() {
  return map([](const Row<T>& /*columns*/, const Whole<T>& a, const Whole<T>& b) {
    const Expr i = column(a.extent(0));
    return loop(0, a.extent(1), 0,
                [&](const Expr& k, const Expr& so_far) { return so_far + a[i, k] * b[k, index(0)]; });
  });
}

template <class T>
Kernel record_sparse_product() {
  return map([](const Sparse<T>& a, const Whole<T>& b) {
    const Expr j = column(b.extent(1));
    return a.sum([&](const Expr& value, const Expr& k) { return value * b[k, j]; });
  });
}

template <class T>
std::vector<AnyArray> multiply_dense(Workload& run, const AnyArray& a, const AnyArray& b,
                                     const std::vector<AnyArray>& into) {
  constexpr std::int64_t few_rows = 4;
  const auto columns_of = [](const AnyArray& matrix) { return Array<T>({matrix.shape()[1], 0}); };
  const auto transpose = [&](const AnyArray& matrix, const std::vector<AnyArray>& result) {
    return run(recorded_once<record_transpose<T>>(), {columns_of(matrix), matrix}, result).arrays;
  };
  const auto check = [&] { run.finite("b", b), run.finite("a", a); };
  // A value that is not finite spreads to the product, which is quicker to search if it is small.
  const std::int64_t cells = a.shape()[0] * b.shape()[1];
  const bool checks_product = into.empty() && cells > 0 && cells < a.size() + b.size();
  if (!checks_product) check();
  const std::vector<AnyArray> result =
      a.shape()[0] <= few_rows && b.shape()[1] > few_rows
          ? transpose(run(recorded_once<record_product_of_few_rows<T>>(), {columns_of(b), a, b}).arrays[0], into)
          : run(recorded_once<record_dense_product<T>>(), {a, transpose(b, {})[0]}, into).arrays;
  if (checks_product && std::isnan(run.largest("the product", result[0]))) check();
  return result;
}

}  // namespace

Report matmul(Team& team, const Matrix& a, const AnyArray& b, const std::optional<AnyArray>& into) {
  Workload run(team, "matmul");
  const auto* sparse = std::get_if<SparseMatrix>(&a);
  const Shape shape = std::visit([](const auto& matrix) { return matrix.shape(); }, a);
  const Type type = (sparse != nullptr ? sparse->data : std::get<AnyArray>(a)).type();
  run.require(
      shape.size() == 2 && b.shape().size() == 2 && shape[1] == b.shape()[0] && type == b.type() && is_float(type),
      "cannot multiply {} {} by {} {}", to_string(shape), name_of(type), to_string(b.shape()), name_of(b.type()));
  std::vector<AnyArray> result;
  if (into) run.require_shape("the array for the product", result.emplace_back(*into), type, {shape[0], b.shape()[1]});
  result = in_type(type, [&]<class T>(T) {
    if (sparse == nullptr) return multiply_dense<T>(run, kept(std::get<AnyArray>(a)), kept(b), result);
    return run(recorded_once<record_sparse_product<T>>(), {run.finite("a", *sparse), run.finite("b", b)}, result)
        .arrays;
  });
  Report report = run.report();
  report.arrays = result;
  return report;
}

}  // namespace inspan
