#pragma once

#include <random>

#include "inspan/inspan.hpp"

namespace properties {

using inspan::Shape;
using inspan::Type;

/// Draws that are the same with every standard library.
class Random {
 public:
  explicit Random(int seed) : engine_(seed) {}
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool one_in(int n) { return between(1, n) == 1; }
  double unit() { return static_cast<double>(engine_() >> 11) * 0x1p-52 - 1; }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[between(0, static_cast<int>(items.size()) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

/// One operation of a kernel, in a form that both the tracer and the plain loop can read.
struct Term {
  /// Those from `product` on are beyond the plain loop, since their rounding is the library's to choose.
  enum Kind {
    field,
    param,
    position,
    time,
    shift,
    mean,
    difference,
    blend,
    ratio,
    lesser,
    choice,
    product,
    function,
    integer
  };
  Kind kind;
  int a = 0;  ///< An earlier term, a field or an axis.
  int b = 0;
  int c = 0;
  std::array<int, 3> offset{};
};

struct Phase {
  std::vector<Term> terms;
  std::vector<int> results;  ///< For each of the first fields, its term, or -1 to leave it.
};

/// A kernel on fields and one param.
struct RandomKernel {
  /// A `plain` one has one type and only operations that the plain loop knows.
  RandomKernel(Random& random, bool plain);
  inspan::Kernel trace() const;
  bool updates(int field) const;

  int rank;
  std::vector<Type> types;
  std::vector<inspan::Boundary> boundaries;
  std::vector<Phase> phases;
  bool reduces;  ///< The sum, minimum and maximum of the last phase's last term.
  bool has_points;
};

/// A run's input. Cells are kept as float64, which holds every value drawn here exactly.
struct RandomRun {
  RandomRun(Random& random, const RandomKernel& kernel, int most_cells);

  Shape shape;
  inspan::Run run;
  std::vector<double> table;  ///< The param at each step.
  std::vector<std::vector<double>> fields;
};

struct Outcome {
  std::vector<std::vector<double>> fields;
  std::vector<std::vector<double>> probes;
  std::vector<double> reductions;
};

/// The definition of a step, cell by cell, with no part of the library. It leaves out reductions.
Outcome plain_loop(const RandomKernel& kernel, const RandomRun& input);

}  // namespace properties
