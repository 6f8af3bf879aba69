#pragma once

#include <array>
#include <cstdint>

#include "inspan/types.hpp"

namespace inspan {

/// What a field holds beyond one end of one axis.
struct Rule {
  enum class Kind : std::uint8_t { clamp, mirror, periodic, constant, fixed };

  Kind kind = Kind::clamp;
  double value = 0;  ///< Of `constant`.
  int width = 0;     ///< Of `fixed`: this many outermost cells keep their values.

  /// For `fixed(2)`: the same rule with another width.
  constexpr Rule operator()(int cells) const { return {kind, value, cells}; }
  bool operator==(const Rule&) const = default;
};

/// A field's rules, for each axis and side. Axes are extended in order, as numpy.pad does, so where two
/// constants meet at a corner the later axis wins.
class Boundary {
 public:
  static constexpr Rule clamp{Rule::Kind::clamp};        ///< a a | a b c
  static constexpr Rule mirror{Rule::Kind::mirror};      ///< c b | a b c
  static constexpr Rule periodic{Rule::Kind::periodic};  ///< b c | a b c; on both sides or neither
  static constexpr Rule fixed{Rule::Kind::fixed, 0, 1};  ///< The outermost cell keeps its value; reads clamp.
  static constexpr Rule constant(double value) { return {Rule::Kind::constant, value}; }

  /// One rule everywhere.
  Boundary(Rule rule = clamp);

  /// A copy with other rules on one axis.
  Boundary with(int axis, Rule both) const { return with(axis, both, both); }
  Boundary with(int axis, Rule low, Rule high) const;

  /// `side` is 0 for the low end and 1 for the high end.
  const Rule& rule(int axis, int side) const { return rules_.at(axis).at(side); }

 private:
  std::array<std::array<Rule, 2>, max_rank> rules_;
};

}  // namespace inspan
