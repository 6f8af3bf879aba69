#include "ir/accumulator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/processor.hpp"

namespace inspan::ir {
namespace {

using Kind = Reduction::Kind;
using Word = std::uint64_t;

constexpr int chunk_bits = 9;
constexpr int chunk = 1 << chunk_bits;
constexpr int lanes = 32;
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

/// Rounds all values to a multiple of one power of two, so that they add without error, and repeats on what is left.
void add_chunk(Accumulator& sum, double* values, int count) {
  for (;;) {
    Word largest = 0;
    for (int i = 0; i < count; ++i) largest = std::max(largest, std::bit_cast<Word>(values[i]) & ~sign_bit);
    if (largest == 0) return;
    const Word exponent = (largest >> 52) + chunk_bits + 2;
    // The shift would overflow for the largest values, and round the smallest to zero for ever.
    if (exponent >= 0x7fe || largest >> 52 == 0) {
      for (int i = 0; i < count; ++i) deposit(sum, values[i]);
      return;
    }

    const auto shift = std::bit_cast<double>(exponent << 52);
    std::array<double, lanes> totals{};
    for (int i = 0; i < count; i += lanes) {
      for (int lane = 0; lane < lanes; ++lane) {
        const double high = (shift + values[i + lane]) - shift;
        values[i + lane] -= high;
        totals[lane] += high;
      }
    }
    for (int half = lanes / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) totals[lane] += totals[lane + half];
    }
    deposit(sum, totals[0]);
  }
}

/// Sums of float32 values are exact in float64 while their exponents differ by no more than this.
constexpr std::uint32_t exact_spread = 53 - 24 - chunk_bits;

/// Of the values whose bits, without the sign, are in [low, low + span).
double sum_within(const float* values, int count, std::uint32_t low, std::uint32_t span) {
  std::array<double, lanes> totals{};
  for (int i = 0; i < count; i += lanes) {
    for (int lane = 0; lane < lanes; ++lane) {
      const auto bits = std::bit_cast<std::uint32_t>(values[i + lane]);
      totals[lane] += std::bit_cast<float>((bits & INT32_MAX) - low < span ? bits : 0);
    }
  }
  for (int half = lanes / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) totals[lane] += totals[lane + half];
  }
  return totals[0];
}

/// Takes a pass for each band of exponents. False, with nothing added, if there are many, or one is not finite.
bool add_narrow_chunk(Accumulator& sum, const float* values, int count) {
  std::uint32_t largest = 0, below_least = UINT32_MAX;
  for (int i = 0; i < count; ++i) {
    const std::uint32_t size = std::bit_cast<std::uint32_t>(values[i]) & INT32_MAX;
    largest = std::max(largest, size);
    below_least = std::min(below_least, size - 1);
  }
  constexpr std::uint32_t band = exact_spread << 23, infinite = 0xff << 23;
  const std::uint32_t least = (below_least + 1) & infinite;
  if (largest >= infinite || largest - least >= 3 * band) return false;
  for (std::uint32_t low = least; largest > 0 && low <= largest; low += band)
    deposit(sum, sum_within(values, count, low, band));
  return true;
}

template <class T>
void add_sum(Accumulator& sum, const T* values, std::int64_t count) {
  alignas(64) std::array<double, chunk> buffer;  // NOLINT(*-member-init): filled as far as it is read
  for (std::int64_t done = 0; done < count; done += chunk) {
    const int size = static_cast<int>(std::min<std::int64_t>(chunk, count - done));
    const int padded = (size + lanes - 1) / lanes * lanes;
    if constexpr (std::same_as<T, float>) {
      alignas(64) std::array<float, chunk> whole;  // NOLINT(*-member-init): the same
      if (padded > size) std::fill(std::copy_n(values + done, size, whole.begin()), whole.begin() + padded, 0.0F);
      if (add_narrow_chunk(sum, padded > size ? whole.data() : values + done, padded)) continue;
    }
    std::copy_n(values + done, size, buffer.begin());
    std::fill(buffer.begin() + size, buffer.begin() + padded, 0.0);
    add_chunk(sum, buffer.data(), padded);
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
