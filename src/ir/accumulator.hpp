#pragma once

#include <array>
#include <cstdint>

#include "inspan/kernel.hpp"

namespace inspan::ir {

/// A reduction in progress, whose result does not depend on the order of its values or of merges.
///
/// A sum is one fixed-point number that spans all of float64, in limbs with room for 2^37 additions between
/// carries. A minimum or maximum is the largest of keys that order the floats. All zeros is the empty state.
/// Generated GPU code fills the same words.
struct Accumulator {
  static constexpr int limb_bits = 26;
  static constexpr int limbs = 84;
  static constexpr int nan_word = limbs;
  static constexpr int plus_infinity_word = limbs + 1;
  static constexpr int minus_infinity_word = limbs + 2;
  static constexpr int key_word = limbs + 3;
  static constexpr int size = limbs + 4;

  std::array<std::int64_t, size> words{};

  /// `type` is float32 or float64.
  void add(Reduction::Kind kind, Type type, const void* values, std::int64_t count);
  void merge(const Accumulator& other);
  double result(Reduction::Kind kind) const;
};

}  // namespace inspan::ir
