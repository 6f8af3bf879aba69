#include "random_case.hpp"

#include <cmath>
#include <limits>

namespace properties {
namespace {

using inspan::Boundary;
using inspan::Expr;

inspan::Rule open_rule(Random& random) {
  return random.pick({Boundary::clamp, Boundary::mirror, Boundary::constant(random.between(-2, 2)),
                      Boundary::fixed(random.pick({1, 1, 2, 3}))});
}

Phase random_phase(Random& random, int rank, int fields, bool plain) {
  Phase phase;
  auto& terms = phase.terms;
  for (int f = 0; f < fields; ++f) terms.push_back({Term::field, f});
  if (random.one_in(2)) terms.push_back({Term::param});
  if (random.one_in(4)) terms.push_back({Term::position, random.between(0, rank - 1)});
  if (random.one_in(6)) terms.push_back({Term::time});
  const auto any = [&] { return random.between(0, static_cast<int>(terms.size()) - 1); };
  for (int n = random.between(1, 5), shifts_of_shifts = 0; n > 0; --n) {
    const int last = static_cast<int>(terms.size()) - 1;
    Term moved{Term::shift, random.one_in(3) && ++shifts_of_shifts < 3 ? last : random.between(0, fields - 1)};
    const int far = random.one_in(40) ? 20 : random.one_in(5) ? 3 : 1;
    for (int axis = 0; axis < rank; ++axis) moved.offset.at(axis) = random.one_in(3) ? 0 : random.between(-far, far);
    terms.push_back(moved);
    terms.push_back({static_cast<Term::Kind>(random.between(Term::mean, plain ? Term::choice : Term::integer)),
                     last + 1, last, any()});
  }
  for (int f = random.between(1, fields); f > 0; --f) {
    phase.results.push_back(phase.results.empty() ? static_cast<int>(terms.size()) - 1 : random.one_in(4) ? -1 : any());
  }
  std::swap(phase.results.front(), phase.results.at(random.between(0, static_cast<int>(phase.results.size()) - 1)));
  return phase;
}

Expr library_function(int which, const Expr& a, const Expr& b) {
  switch (which % 6) {
    case 0: return exp2(-square(a)) - b;
    case 1: return cbrt(a) + b / 4;
    case 2: return tanh(a + b);
    case 3: return sin(a) * cos(b);
    case 4: return sqrt(a) + log(abs(b));
    default: return select((a > b).shift(0, 1) && !(b > 0.25), a / b, 1.5);
  }
}

Expr integer_function(int which, const Expr& a, const Expr& b) {
  const Type type = which % 2 == 0 ? Type::int32 : Type::int64;
  const Expr i = cast(a * 3e9, type);
  const Expr j = cast(b * 3, type);
  const Expr bits = bit_cast(inspan::cast<float>(a), Type::int32);
  return 0.001F * ((i / j + i % j + (i * i >> j) + ((bits ^ ~j) << j) + abs(min(i, j))) % 1000);
}

Expr record(const Term& term, const std::vector<Expr>& values, const std::vector<Expr>& arguments, int rank,
            Type type) {
  if (term.kind == Term::field) return arguments[term.a];
  if (term.kind == Term::param) return arguments.back();
  if (term.kind == Term::position) return cast((inspan::index(term.a) + inspan::extent(term.a)) % 7, type);
  if (term.kind == Term::time) return cast(inspan::step() & 3, type);
  const Expr& a = values[term.a];
  const Expr& b = values[term.b];
  const Expr& c = values[term.c];
  switch (term.kind) {
    case Term::shift: return a.shift(std::span(term.offset).first(rank));
    case Term::mean: return (a + b) * 0.5;
    case Term::difference: return a - b;
    case Term::blend: return fma(a, 0.375, b);
    case Term::ratio: return a / (abs(b) + 1);
    case Term::lesser: return min(a, b) + max(c, 0.25);
    case Term::choice: return select(a < c, a, b);
    case Term::product: return a * b * 0.3 - c * 0.7;
    case Term::function: return library_function(term.c, a * 1.0F, b * 1.0F);
    default: return integer_function(term.c, a, b);
  }
}

double odd_value(Random& random) {
  using Limits = std::numeric_limits<float>;
  return random.pick<double>(
      {0.0, -0.0, 3 * Limits::denorm_min(), -Limits::min(), Limits::max(), Limits::infinity(), -Limits::quiet_NaN()});
}

}  // namespace

RandomKernel::RandomKernel(Random& random, bool plain)
    : rank(random.pick({1, 2, 2, 3, 3})), reduces(!plain && random.one_in(3)), has_points(random.one_in(3)) {
  const Type first = random.pick({Type::float32, Type::float32, Type::float64});
  const int periodic_axes = random.between(0, 7) & random.between(0, 7);
  for (int f = random.pick({1, 1, 2, 2, 3}); f > 0; --f) {
    types.push_back(
        plain || types.empty() ? first : random.pick({first, first, first, Type::float32, Type::float64, Type::int32}));
    Boundary boundary;
    for (int axis = 0; axis < rank; ++axis) {
      const inspan::Rule low = open_rule(random);
      const bool periodic = ((periodic_axes >> axis & 1) != 0) != random.one_in(30);
      boundary = periodic ? boundary.with(axis, Boundary::periodic) : boundary.with(axis, low, open_rule(random));
    }
    boundaries.push_back(boundary);
  }
  for (int n = random.pick({1, 1, 1, 2, 3}); n > 0; --n)
    phases.push_back(random_phase(random, rank, static_cast<int>(types.size()), plain));
}

bool RandomKernel::updates(int field) const {
  return std::any_of(phases.begin(), phases.end(), [&](const Phase& phase) {
    return field < std::ssize(phase.results) && phase.results[field] == std::ssize(phase.terms) - 1;
  });
}

inspan::Kernel RandomKernel::trace() const {
  inspan::Tracer tracer;
  std::vector<Expr> arguments;
  for (std::size_t f = 0; f < types.size(); ++f) arguments.push_back(tracer.field(types[f], boundaries[f]));
  arguments.push_back(tracer.param(types[0]));
  for (const Phase& phase : phases) {
    std::vector<Expr> values;
    for (const Term& term : phase.terms) values.push_back(record(term, values, arguments, rank, types[0]));
    std::vector<Expr> results;
    for (const int term : phase.results)
      results.push_back(term < 0 ? arguments[results.size()] : cast(values[term], types[results.size()]));
    const Expr& last = values.back();
    tracer.phase(results, reduces && &phase == &phases.back() ? std::vector{sum(last), min(last), max(last)}
                                                              : std::vector<inspan::Reduction>{});
  }
  return tracer.finish();
}

RandomRun::RandomRun(Random& random, const RandomKernel& kernel, int most_cells) : shape(kernel.rank) {
  for (int axis = kernel.rank - 1, room = most_cells; axis >= 0; room /= static_cast<int>(shape[axis--])) {
    const int wide = axis == 0 ? room : kernel.rank == 2 ? room / 16 : axis == 2 ? room / 200 : room / 4;
    shape[axis] = std::clamp(
        random.pick({1, 2, random.between(3, 13), 64, random.between(1, wide + 1), random.between(wide / 2, wide + 1)}),
        1, room);
  }
  run = {.steps = random.pick({0, 1, 2, random.between(3, 9), random.between(3, 9), random.between(10, 30)}),
         .first_step = random.between(0, 3)};
  const auto series = [&] {
    std::vector<double> values(run.first_step + run.steps);
    std::generate(values.begin(), values.end(), [&] { return random.unit(); });
    return values;
  };
  table = series();
  const bool odd = random.one_in(4);
  for (const Type type : kernel.types) {
    auto& cells = fields.emplace_back(inspan::cell_count(shape));
    for (double& cell : cells) {
      cell = !is_float(type) ? random.between(-9, 9) : odd && random.one_in(300) ? odd_value(random) : random.unit();
      if (type == Type::float32) cell = static_cast<float>(cell);
    }
  }
  for (int n = kernel.has_points ? 12 : 0; n > 0; --n) {
    inspan::Point point{random.between(0, static_cast<int>(fields.size()) - 1)};
    for (const std::int64_t extent : shape)
      point.cell.push_back(
          random.pick<std::int64_t>({0, extent - 1, extent / 2, random.between(0, static_cast<int>(extent) - 1)}));
    if (!kernel.updates(point.field) || !is_float(kernel.types[point.field])) continue;
    if (random.one_in(2)) run.sources.push_back({point, series()});
    run.probes.push_back(point);
  }
}

}  // namespace properties
