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

template <class T>
Kernel record_sparse_product() {
  return map([](const Sparse<T>& a, const Whole<T>& b) {
    const Expr j = column(b.extent(1));
    return a.sum([&](const Expr& value, const Expr& k) { return value * b[k, j]; });
  });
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
  result =
      in_type(type, [&]<class T>(T) {
        if (sparse != nullptr)
          return run(recorded_once<record_sparse_product<T>>(), {run.finite("a", *sparse), run.finite("b", b)}, result);
        const AnyArray turned =
            run(recorded_once<record_transpose<T>>(), {AnyArray(type, {b.shape()[1], 0}), b}).arrays[0];
        if (std::isnan(run.largest("b", turned))) run.finite("b", b);
        return run(recorded_once<record_dense_product<T>>(), {run.finite("a", std::get<AnyArray>(a)), turned}, result);
      }).arrays;
  Report report = run.report();
  report.arrays = result;
  return report;
}

}  // namespace inspan
