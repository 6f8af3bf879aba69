#include "ir/accumulator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/geometry.hpp"
#include "base/processor.hpp"

namespace inspan::ir {
namespace {

using Kind = Reduction::Kind;
using Word = std::uint64_t;

constexpr int chunk_bits = 9;
constexpr int chunk = 1 << chunk_bits;
constexpr Word sign_bit = Word{1} << 63;
constexpr std::int64_t limb_mask = (std::int64_t{1} << Accumulator::limb_bits) - 1;
constexpr double infinity = std::numeric_limits<double>::infinity();

void deposit(Accumulator& sum, double value) {
  if (!std::isfinite(value)) {
    sum.words[std::isnan(value) ? Accumulator::nan_word
              : value > 0       ? Accumulator::plus_infinity_word
                                : Accumulator::minus_infinity_word] = 1;
    return;
  }
  const auto bits = std::bit_cast<Word>(value);
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff);
  const int position = std::max(exponent, 1) - 1;
  const Word fraction = (bits & ((Word{1} << 52) - 1)) | (exponent > 0 ? Word{1} << 52 : 0);
  const auto wide = static_cast<__uint128_t>(fraction) << position % Accumulator::limb_bits;
  for (int i = 0; i < 3; ++i) {
    const auto part = static_cast<std::int64_t>(wide >> i * Accumulator::limb_bits & limb_mask);
    sum.words[position / Accumulator::limb_bits + i] += value < 0 ? -part : part;
  }
}

/// Leaves every limb but the last in [0, 2^limb_bits).
void carry(Accumulator& sum) {
  for (int i = 0; i + 1 < Accumulator::limbs; ++i) {
    sum.words[i + 1] += sum.words[i] >> Accumulator::limb_bits;
    sum.words[i] &= limb_mask;
  }
}

using Doubles [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = double;
using Floats [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;
using Halves [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = std::uint32_t;
constexpr int chains = 4;

double total_of(const Doubles (&sums)[chains]) {  // NOLINT(*-avoid-c-arrays): a template would drop the attributes
  const Doubles all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  return (all[0] + all[1]) + (all[2] + all[3]);
}

std::uint32_t largest_of(const Halves& halves) {
  std::uint32_t largest = 0;
  for (int lane = 0; lane < 8; ++lane) largest = std::max(largest, halves[lane]);
  return largest;
}

/// Adding a value to a far larger sum rounds it to a multiple of one power of two, and such parts add without error. A
/// second sum takes the next digits, and a further pass whatever is left.
void add_chunk(Accumulator& sum, const double* values, int count, double* rest) {
  constexpr int digits = 52 - chunk_bits - 2;
  constexpr std::uint32_t all = UINT32_MAX, size = INT32_MAX;
  for (;; values = rest) {
    Halves largest{}, left{};
    for (int i = 0; i < count; i += 4) {
      const Halves high = *reinterpret_cast<const Halves*>(values + i) & Halves{0, size, 0, size, 0, size, 0, size};
      largest = largest < high ? high : largest;
    }
    const Word exponent = std::max<Word>((largest_of(largest) >> 20) + chunk_bits + 2, digits + 1);
    if (exponent >= 0x7fe) {
      for (int i = 0; i < count; ++i) deposit(sum, values[i]);
      return;
    }
    const std::array starts{std::bit_cast<double>(exponent << 52 | Word{1} << 51),
                            std::bit_cast<double>((exponent - digits) << 52 | Word{1} << 51)};
    Doubles sums[2][chains];  // NOLINT(*-avoid-c-arrays)
#pragma GCC unroll 8
    for (int k = 0; k < 2 * chains; ++k) sums[k / chains][k % chains] = Doubles{} + starts[k / chains];
    for (int i = 0; i < count; i += 4 * chains) {
#pragma GCC unroll 4
      for (int k = 0; k < chains; ++k) {
        Doubles value = reinterpret_cast<const Doubles*>(values + i)[k];
        for (auto& level : sums) {
          const Doubles before = level[k];
          level[k] += value;
          value -= level[k] - before;
        }
        reinterpret_cast<Doubles*>(rest + i)[k] = value;
        left |= reinterpret_cast<Halves>(value);
      }
    }
#pragma GCC unroll 8
    for (int k = 0; k < 2 * chains; ++k) sums[k / chains][k % chains] -= starts[k / chains];
    deposit(sum, total_of(sums[0])), deposit(sum, total_of(sums[1]));
    if (largest_of(left & Halves{all, size, all, size, all, size, all, size}) == 0) return;
  }
}

/// Sums of float32 values are exact in float64 while their exponents differ by less than this.
constexpr std::uint32_t exact_spread = 53 - 24 - chunk_bits;

/// False, with nothing added, if the exponents are too far apart, or one is not finite.
bool add_narrow_chunk(Accumulator& sum, const float* values, int count) {
  Halves largest{}, below_least = ~Halves{};
  Doubles sums[chains]{};  // NOLINT(*-avoid-c-arrays)
  for (int i = 0; i < count; i += 4 * chains) {
#pragma GCC unroll 4
    for (int k = 0; k < chains; ++k) {
      const Floats some = reinterpret_cast<const Floats*>(values + i)[k];
      sums[k] += Doubles{some[0], some[1], some[2], some[3]};
      if (k % 2 == 1) continue;
      const Halves size = reinterpret_cast<const Halves*>(values + i)[k / 2] & INT32_MAX, below = size - 1;
      largest = largest < size ? size : largest, below_least = below < below_least ? below : below_least;
    }
  }
  constexpr std::uint32_t infinite = 0xff << 23;
  const std::uint32_t most = largest_of(largest), least = (~largest_of(~below_least) + 1) & infinite;
  if (most >= infinite || most - least >= exact_spread << 23) return false;
  deposit(sum, total_of(sums));
  return true;
}

template <class T>
void add_sum(Accumulator& sum, const T* values, std::int64_t count) {
  alignas(64) std::array<double, chunk> rest;  // NOLINT(*-member-init): filled as far as it is read
  for (std::int64_t done = 0; done < count; done += chunk) {
    const int size = static_cast<int>(std::min<std::int64_t>(chunk, count - done));
    const auto padded = static_cast<int>(round_up(size, std::int64_t{4} * chains));
    if constexpr (std::same_as<T, float>) {
      if (padded == size && add_narrow_chunk(sum, values + done, size)) continue;
    } else if (padded == size) {
      add_chunk(sum, values + done, size, rest.data());
      continue;
    }
    std::fill(std::copy_n(values + done, size, rest.begin()), rest.begin() + padded, 0.0);
    add_chunk(sum, rest.data(), padded, rest.data());
  }
}

/// Keys grow with the value for a maximum and fall for a minimum. -0 is below +0, and NaN beats all.
template <class T>
Word best_key(Word flip, const T* values, std::int64_t count) {
  Word best = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const double value = values[i];
    const auto bits = std::bit_cast<Word>(value);
    const Word key = bits ^ (static_cast<Word>(static_cast<std::int64_t>(bits) >> 63) | sign_bit) ^ flip;
    best = std::max(best, std::isnan(value) ? ~Word{0} : key);
  }
  return best;
}

Word flip_of(Kind kind) { return kind == Kind::min ? ~Word{0} : 0; }

void keep_larger_key(Accumulator& into, Word key) {
  auto& word = into.words[Accumulator::key_word];
  word = static_cast<std::int64_t>(std::max(static_cast<Word>(word), key));
}

template <class T>
void add_values(Accumulator& into, Kind kind, const void* values, std::int64_t count) {
  const auto* typed = static_cast<const T*>(values);
  if (kind == Kind::sum) return Vectorised<add_sum<T>>::best()(into, typed, count);
  keep_larger_key(into, Vectorised<best_key<T>>::best()(flip_of(kind), typed, count));
}

double round_sum(Accumulator sum) {
  carry(sum);
  const bool negative = sum.words[Accumulator::limbs - 1] < 0;
  for (int i = 0; negative && i < Accumulator::limbs; ++i) sum.words[i] = -sum.words[i];
  carry(sum);
  int top = Accumulator::limbs - 1;
  while (top > 3 && sum.words[top] == 0) --top;
  // Four limbs hold more than a float64's bits, so all below them only breaks a tie.
  __uint128_t head = 0;
  for (int i = top; i > top - 4; --i) head = head << Accumulator::limb_bits | static_cast<Word>(sum.words[i]);
  if (std::any_of(sum.words.begin(), sum.words.begin() + top - 3, [](auto limb) { return limb != 0; })) head |= 1;
  const double magnitude = std::ldexp(static_cast<double>(head), (top - 3) * Accumulator::limb_bits - 1074);
  return negative ? -magnitude : magnitude;
}

}  // namespace

void Accumulator::add(Kind kind, Type type, const void* values, std::int64_t count) {
  (type == Type::float32 ? add_values<float> : add_values<double>)(*this, kind, values, count);
}

void Accumulator::merge(const Accumulator& other) {
  for (int i = 0; i < key_word; ++i) words[i] += other.words[i];
  carry(*this);
  keep_larger_key(*this, static_cast<Word>(other.words[key_word]));
}

double Accumulator::result(Kind kind) const {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  if (kind == Kind::sum) {
    const bool above = words[plus_infinity_word] != 0;
    const bool below = words[minus_infinity_word] != 0;
    if (words[nan_word] != 0 || (above && below)) return nan;
    return above ? infinity : below ? -infinity : round_sum(*this);
  }
  const auto best = static_cast<Word>(words[key_word]);
  if (best == 0) return kind == Kind::min ? infinity : -infinity;
  if (best == ~Word{0}) return nan;
  const Word key = best ^ flip_of(kind);
  return std::bit_cast<double>((key & sign_bit) != 0 ? key ^ sign_bit : ~key);
}

}  // namespace inspan::ir
