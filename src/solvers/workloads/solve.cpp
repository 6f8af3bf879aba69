#include <cmath>

#include "solvers/conjugate_gradients.hpp"
#include "solvers/workloads/workload.hpp"

namespace inspan {
namespace {

using namespace solvers;
using Vector = Field<double>;

/// The diagonal. The entries, under weights that change sign with the order of i and j, sum to 0 if the
/// matrix is symmetric.
Kernel record_diagonal() {
  return map([](const Sparse<double>& a) {
    const Expr i = index(0);
    const Values sums = a.loop({0, 0, 0}, [&](const Expr& value, const Expr& j, const Values& so_far) {
      const Expr weighted = value * cast<double>(((i + 1) * (j + 1) * 0x9e3779b97f4a7c1 >> 48 & 255) + 256);
      return Values{so_far[0] + select(i == j, value, 0),
                    so_far[1] + select(i < j, weighted, select(i > j, -weighted, 0)), so_far[2] + abs(weighted)};
    });
    return std::tuple(sums[0], min(select(sums[0] > 0, extent(0), i)), sum(sums[1]), sum(sums[2]));
  });
}

Expr times(const Sparse<double>& a, const Whole<double>& x) {
  return a.sum([&](const Expr& value, const Expr& j) { return value * x[j]; });
}

/// The residual r is kept as z = r / diagonal, in units of `scale`, so that its squares neither overflow nor vanish.
Kernel record_residual() {
  return map([](const Sparse<double>& a, const Whole<double>& x, const Vector& b, const Vector& diagonal,
                const Param<double>& scale) {
    const Expr r = (b - times(a, x)) / scale, z = r / diagonal;
    return std::tuple(z, sum(r * r), sum(r * z), sum(square(b / scale)));
  });
}

/// A p follows from A z, so that it need not wait for all of p.
Kernel record_direction() {
  return map([](const Sparse<double>& a, const Whole<double>& z, const Vector& old_p, const Vector& old_q,
                const Param<double>& beta) {
    const Expr p = z[index(0)] + beta * old_p, q = times(a, z) + beta * old_q;
    return std::tuple(p, q, sum(p * q));
  });
}

Kernel record_advance() {
  return map([](const Vector& x, const Vector& old_z, const Vector& p, const Vector& q, const Vector& diagonal,
                const Param<double>& alpha, const Param<double>& scale) {
    const Expr z = old_z - alpha * (q / diagonal), r = z * diagonal;
    return std::tuple(x + alpha * scale * p, z, sum(r * r), sum(r * z));
  });
}

}  // namespace

Solved solve(Team& team, const SparseMatrix& a, const Array<double>& b, const SolveOptions& options) {
  Workload run(team, "solve");
  SparseMatrix matrix = run.finite("A", a);
  const std::int64_t n = matrix.rows(), most = options.maxiter.value_or(10 * n);
  run.require(n == matrix.columns, "A is {}; give a square matrix", to_string(matrix.shape()));
  run.require_shape("b", b, Type::float64, {n});
  run.require_range("maxiter", most, 0, INT64_MAX);
  run.require_tolerance("rtol", options.rtol);
  run.require_tolerance("atol", options.atol);
  if (matrix.data.type() != Type::float64)
    matrix.data = array_of(Type::float64, matrix.data.shape(), doubles_of(matrix.data));
  const AnyArray load = run.finite("b", b);
  const double scale = std::exp2(std::ilogb(std::max(run.largest("b", load), 1e-300)));
  Array<double> x({n}), z({n}), p({n}), q({n});
  if (options.x0) run.require_shape("x0", run.finite("x0", *options.x0), Type::float64, {n});
  if (options.x0 && scale > 1e-300) std::ranges::copy(options.x0->read(), x.write().begin());
  const Report survey = run(recorded_once<record_diagonal>(), {matrix});
  const AnyArray& diagonal = survey.arrays[0];
  run.require(std::abs(survey.reductions[1]) <= 1e-7 * survey.reductions[2] / std::sqrt(n + 1.0), "A is not symmetric");
  run.require(survey.reductions[0] >= static_cast<double>(n),
              "A is not positive definite, as its diagonal is not positive in row {}", survey.reductions[0]);

  // The residual that the iteration updates drifts from the true one, which has the last word.
  std::int64_t iterations = 0;
  for (double last = std::numeric_limits<double>::infinity();;) {
    std::vector<double> sums =
        run(recorded_once<record_residual>(), {matrix, x, load, diagonal, scale}, {z}).reductions;
    const double norm = std::sqrt(sums[0]), whole = std::sqrt(sums[2]),
                 wanted = std::max(options.rtol * whole, options.atol / scale);
    if (norm <= wanted) break;
    if (iterations == most || !(norm < std::exchange(last, norm) / 2)) {
      run.give_up(iterations, "rtol", wanted / whole, norm / whole);
      break;
    }
    const auto direct = [&](double beta) {
      return run(recorded_once<record_direction>(), {matrix, z, p, q, beta}, {p, q}).reductions[0];
    };
    const auto advance = [&](double alpha) {
      sums = run(recorded_once<record_advance>(), {x, z, p, q, diagonal, alpha, scale}, {x, z}).reductions;
      return ++iterations, std::sqrt(sums[0]) <= std::max(wanted, 1e-20 * norm);
    };
    run.require(conjugate_gradients(
                    most - iterations, [&] { return sums[1]; }, direct, advance) != Ending::broke_down,
                "A is not positive definite");
  }
  return run.solved(x, iterations);
}

}  // namespace inspan
