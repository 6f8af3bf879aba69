#include "solvers/denoise/learned/kernel.hpp"

#include <cmath>

#include "solvers/common.hpp"

namespace inspan::solvers::learned {
namespace {

using Values = std::vector<Expr>;

template <class Make>
Values several(int count, Make make) {
  Values values;
  while (std::ssize(values) < count) values.push_back(make(static_cast<int>(values.size())));
  return values;
}

/// Declares a matrix of params, row by row, and multiplies by it.
Values multiply(Tracer& tracer, int rows, const Values& values, double start = -0.0) {
  return several(rows, [&](int /*row*/) {
    Expr sum = cast(start, values[0].type());
    for (const Expr& value : values) sum = fma(tracer.param(value.type()), value, sum);
    return sum;
  });
}

/// The sum of one phase's values, each moved back from its place in the filter. By Horner's rule, each moves one cell.
Expr scatter(const Design& design, const Values& y, int phase, int axis = 0, int offset = 0) {
  if (axis == design.rank) return y[offset * design.phases() + phase];
  const auto part = [&](int cell) { return scatter(design, y, phase, axis + 1, offset * design.side + cell); };
  Expr sum = part(design.side - 1);
  for (int cell = design.side - 2; cell >= 0; --cell) sum = sum.shift(axis, -1) + part(cell);
  return sum;
}

/// z = K * u,  g = 1 / (1 + M z^2),  u' = u - S^T * (z g (a + b g)) - lambda (u - f)
Kernel record_step(Type type, Design design) {
  Tracer tracer;
  const auto field = [&](int /*phase*/) { return tracer.field(type, Boundary::clamp); };
  const auto param = [&](int /*filter*/) { return tracer.param(type); };
  const Values u = several(design.phases(), field), f = several(design.colours * design.corners(), field);
  const Values patch = several(design.taps(), [&](int tap) {
    Expr value = u[tap % design.phases()];
    for (int axis = 0; axis < design.rank; ++axis)
      value = value.shift(axis, design.cell_of(tap / design.phases(), axis));
    return value;
  });
  const Values z = multiply(tracer, design.filters, patch);
  const Values total =
      multiply(tracer, design.filters, several(design.filters, [&](int k) { return square(z[k]); }), 1);
  const Values a = several(design.filters, param), b = several(design.filters, param);
  const Values y = multiply(tracer, design.taps(), several(design.filters, [&](int k) {
                              const Expr g = 1.0 / total[k];
                              return z[k] * g * fma(b[k], g, a[k]);
                            }));
  const Expr lambda = tracer.param(type);
  tracer.phase(several(design.phases(), [&](int p) {
    return fma(lambda, (p < std::ssize(f) ? f[p] : 0) - u[p], u[p]) - scatter(design, y, p);
  }));
  return tracer.finish();
}

Kernel record_copy(Type type, int fields) {
  Tracer tracer;
  const Values all = several(2 * fields, [&](int /*field*/) { return tracer.field(type, Boundary::clamp); });
  tracer.phase({all.begin() + fields, all.end()});
  return tracer.finish();
}

Kernel record_calming(Type type, int rank) {
  Tracer tracer;
  const auto field = [&](int /*phase*/) { return tracer.field(type, Boundary::clamp); };
  const int corners = 1 << rank;
  const Values u = several(corners, field), f = several(corners, field);
  // Twice the variance within a cell, summed over the cells around it.
  Expr spread = square(f[0] - f[corners - 1]);
  for (int p = 1; p < corners; ++p) spread += square(f[p] - f[p - 1]);
  for (int axis = 0; axis < rank; ++axis) spread = spread.shift(axis, -1) + spread + spread.shift(axis, 1);
  constexpr double calm = 0.05;
  // What a model makes of a blank does not shrink with the input, so its share must fall faster than the variance.
  const Expr share = square(min(spread * (1 / (2 * corners * std::pow(3, rank) * calm * calm)), 1.0));
  tracer.phase(several(corners, [&](int p) { return select(share < 1, fma(share, u[p] - f[p], f[p]), u[p]); }));
  return tracer.finish();
}

Kernel record_extension(Type type, int rank, int axes) {
  Tracer tracer;
  const Expr u = tracer.field(type, Boundary::clamp), known = tracer.field(type, Boundary::clamp);
  Expr sum = u * known, count = known;
  for (int axis = rank - axes; axis < rank; ++axis) {
    for (Expr* value : {&sum, &count}) *value = value->shift(axis, -1) + *value + value->shift(axis, 1);
  }
  tracer.phase({select(known == 0 && count > 0, sum / count, u), min(count, 1.0)});
  return tracer.finish();
}

}  // namespace

const Kernel& step_kernel(Type type, const Design& design) { return recorded_once<record_step>(type, design); }
const Kernel& copy_kernel(Type type, int fields) { return recorded_once<record_copy>(type, fields); }
const Kernel& calming_kernel(Type type, int rank) { return recorded_once<record_calming>(type, rank); }
const Kernel& extension_kernel(Type type, int rank, int axes) {
  return recorded_once<record_extension>(type, rank, axes);
}

}  // namespace inspan::solvers::learned
