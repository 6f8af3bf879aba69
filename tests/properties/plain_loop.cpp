#include <cmath>

#include "random_case.hpp"

namespace properties {
namespace {

using Kind = inspan::Rule::Kind;
using Cell = std::array<std::int64_t, 3>;

template <class T>
struct PlainLoop {
  const RandomKernel& kernel;
  const RandomRun& input;
  std::vector<std::vector<double>> fields;
  std::int64_t step = 0;

  std::size_t flat(const std::int64_t* cell) const {
    std::int64_t i = 0;
    for (int axis = 0; axis < kernel.rank; ++axis) i = i * input.shape[axis] + cell[axis];
    return i;
  }

  T extended(int field, Cell at) const {
    for (int axis = kernel.rank - 1; axis >= 0; --axis) {
      const std::int64_t n = input.shape[axis];
      std::int64_t& i = at.at(axis);
      const inspan::Rule& rule = kernel.boundaries[field].rule(axis, i < 0 ? 0 : 1);
      while (i < 0 || i >= n) {
        if (rule.kind == Kind::constant) return static_cast<T>(rule.value);
        if (rule.kind == Kind::periodic) {
          i += i < 0 ? n : -n;
        } else if (rule.kind == Kind::mirror && n > 1) {
          i = i < 0 ? -i : 2 * (n - 1) - i;
        } else {
          i = i < 0 ? 0 : n - 1;
        }
      }
    }
    return static_cast<T>(fields[field][flat(at.data())]);
  }

  std::int64_t position(int axis, std::int64_t i) const {
    const std::int64_t n = input.shape[axis];
    const auto wraps = [&](const inspan::Boundary& boundary) { return boundary.rule(axis, 0).kind == Kind::periodic; };
    return std::any_of(kernel.boundaries.begin(), kernel.boundaries.end(), wraps) ? (i % n + n) % n : i;
  }

  T value(const Phase& phase, int id, Cell at) const {
    const Term& term = phase.terms[id];
    if (term.kind == Term::field) return extended(term.a, at);
    if (term.kind == Term::param) return static_cast<T>(input.table[step]);
    if (term.kind == Term::position) return static_cast<T>((position(term.a, at.at(term.a)) + input.shape[term.a]) % 7);
    if (term.kind == Term::time) return static_cast<T>(step & 3);
    for (int axis = 0; axis < 3; ++axis) at.at(axis) += term.offset.at(axis);
    const T a = value(phase, term.a, at);
    if (term.kind == Term::shift) return a;
    const T b = value(phase, term.b, at);
    switch (term.kind) {
      case Term::mean: return (a + b) / 2;
      case Term::difference: return a - b;
      case Term::blend: return std::fma(a, T{0.375}, b);
      case Term::ratio: return a / (std::abs(b) + 1);
      case Term::lesser: return std::min(a, b) + std::max(value(phase, term.c, at), T{0.25});
      default: return a < value(phase, term.c, at) ? a : b;
    }
  }

  bool is_fixed(int field, const Cell& at) const {
    for (int axis = 0; axis < kernel.rank; ++axis) {
      const inspan::Boundary& boundary = kernel.boundaries[field];
      if (at.at(axis) < boundary.rule(axis, 0).width || at.at(axis) >= input.shape[axis] - boundary.rule(axis, 1).width)
        return true;
    }
    return false;
  }

  void apply(const Phase& phase) {
    auto next = fields;
    for (int f = 0; f < std::ssize(phase.results); ++f) {
      for (std::int64_t i = 0; phase.results[f] >= 0 && i < std::ssize(next[f]); ++i) {
        Cell at{};
        for (std::int64_t axis = kernel.rank - 1, rest = i; axis >= 0; rest /= input.shape[axis--])
          at.at(axis) = rest % input.shape[axis];
        if (!is_fixed(f, at)) next[f][i] = value(phase, phase.results[f], at);
      }
    }
    fields = next;
  }

  Outcome run() {
    const inspan::Run& run = input.run;
    std::vector<std::vector<double>> probes(run.probes.size());
    const auto cell = [&](const inspan::Point& point) -> double& {
      return fields[point.field][flat(point.cell.data())];
    };
    for (step = run.first_step; step < run.first_step + run.steps; ++step) {
      for (const Phase& phase : kernel.phases) apply(phase);
      for (const auto& [point, values] : run.sources)
        cell(point) = static_cast<T>(cell(point)) + static_cast<T>(values[step]);
      for (std::size_t i = 0; i < probes.size(); ++i) probes[i].push_back(cell(run.probes[i]));
    }
    return {fields, probes};
  }
};

}  // namespace

Outcome plain_loop(const RandomKernel& kernel, const RandomRun& input) {
  if (kernel.types[0] == Type::float32) return PlainLoop<float>{kernel, input, input.fields}.run();
  return PlainLoop<double>{kernel, input, input.fields}.run();
}

}  // namespace properties
