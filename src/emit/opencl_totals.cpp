#include "emit/opencl_dialect.hpp"

namespace inspan::emit {

// A Sample is a float64's bits. A thread sums in a window of limbs, which moves when a value falls outside it. The
// work-group's words are in `tally`, each as two halves.
const std::string_view opencl_totals = R"(typedef ulong Sample;
#define to_sample_f64 as_ulong
#define from_sample_f64 as_double
INLINE Sample to_sample_f32(float value) {
  const ulong sign = (ulong)(as_uint(value) >> 31) << 63, size = as_uint(value) & 0x7fffffff;
  const int shift = max((int)clz((uint)size) - 8, 0);
  if (size == 0) return sign;
  return sign | ((size << (29 + shift)) + ((ulong)(size >= 0x7f800000 ? 0x700 : 0x380 - shift) << 52));
}
INLINE float from_sample_f32(Sample bits) {
  const uint sign = (uint)(bits >> 63) << 31;
  const int exponent = (int)(bits >> 52 & 0x7ff) - 0x380, shift = min(29 + max(1 - exponent, 0), 63);
  const ulong fraction = (bits & 0xfffffffffffff) | 1ul << 52;
  if (exponent >= 0xff) return as_float(sign | (bits << 1 > 0xffe0000000000000 ? 0x7fc00000 : 0x7f800000));
  const uint rounded = (fraction + (1ul << (shift - 1)) - 1 + (fraction >> shift & 1)) >> shift;
  return as_float(sign | (((uint)max(exponent - 1, 0) << 23) + rounded));
}

#define ADD_HALVES(halves, value) { \
  const uint low_ = (uint)(value), high_ = (uint)((ulong)(value) >> 32) + (add_at((halves), low_) + low_ < low_); \
  if (high_ != 0) add_at((halves) + 1, high_); }
#define EACH_LIMB _Pragma("unroll") for (int i = 0; i < 5; ++i)
typedef struct { long limbs[5]; int first; } Sum;
typedef struct { ulong best; } Min, Max;

INLINE void spill(Sum* sum, LOCAL uint* words) {
  EACH_LIMB {
    if (sum->limbs[i] != 0) ADD_HALVES(words + 2 * (sum->first + i), sum->limbs[i]);
    sum->limbs[i] = 0;
  }
}
INLINE void add_to_Sum(Sum* sum, LOCAL uint* words, Sample bits) {
  const int exponent = bits >> 52 & 0x7ff, position = max(exponent - 1, 0), shift = position % limb_bits;
  if (bits << 1 == 0) return;
  if (exponent == 0x7ff) {
    max_at(words + 2 * (bits << 12 != 0 ? nan_word : bits >> 63 ? minus_infinity_word : plus_infinity_word), 1u);
    return;
  }
  if ((uint)(position / limb_bits - sum->first) > 2) spill(sum, words), sum->first = max(position / limb_bits - 1, 0);
  const ulong fraction = (bits & 0xfffffffffffff) | (ulong)(exponent > 0) << 52;
  EACH_LIMB {
    const int part = i - (position / limb_bits - sum->first);
    const ulong moved = part == 0 ? fraction << shift : (uint)part < 3 ? fraction >> (part * limb_bits - shift) : 0;
    const long limb = moved & ((1 << limb_bits) - 1);
    sum->limbs[i] += bits >> 63 ? -limb : limb;
  }
}
INLINE void finish_Sum(Sum* sum, LOCAL uint* words, GLOBAL uint* result, int threads) {
  spill(sum, words);
  sync_block();
  for (int i = own_thread(); i < total_words; i += threads) {
    const ulong word = upsample(words[2 * i + 1], words[2 * i]);
    if (word != 0) ADD_HALVES(result + 2 * i, word);
  }
}

INLINE ulong key_of(Sample bits, ulong flip) {
  return bits << 1 > 0xffe0000000000000 ? ~0ul : bits ^ ((ulong)((long)bits >> 63) | 1ul << 63) ^ flip;
}
#define add_to_Min(total, words, bits) (total)->best = max((total)->best, key_of(bits, ~0ul))
#define add_to_Max(total, words, bits) (total)->best = max((total)->best, key_of(bits, 0))
/* An extreme has no use for its limbs, so the first serves as a lock. */
INLINE void finish_Max(Max* total, LOCAL uint* words, GLOBAL uint* result, int threads) {
  max_at(words + 1, (uint)(total->best >> 32));
  sync_block();
  if (total->best >> 32 == words[1]) max_at(words, (uint)total->best);
  sync_block();
  GLOBAL uint* key = result + 2 * key_word;
  for (int done = own_thread() != 0 || max_at(key + 1, 0u) > words[1]; !done;) {
    if (swap_at(result, 1u) != 0) continue;
    const uint high = max_at(key + 1, words[1]);
    if (high < words[1]) swap_at(key, words[0]);
    if (high == words[1]) max_at(key, words[0]);
    settle();
    swap_at(result, 0u), done = 1;
  }
}
#define finish_Min finish_Max

#define start_total(Kind, total, slot) Kind total = {0}; \
  for (int i = own_thread(); i < 2 * total_words; i += THREADS) tally[slot][i] = 0; \
  sync_block()
#define add_floats_to_sum(total, slot, some) for (int u = 0; u < PATCH; ++u) add_to_total(Sum, total, slot, to_sample_f32(some[u]))
#define add_to_total(Kind, total, slot, value) add_to_##Kind(&total, tally[slot], value)
#define finish_total(Kind, total, slot) \
  finish_##Kind(&total, tally[slot], (GLOBAL uint*)given(accumulators) + 2 * slot * total_words, THREADS)
)";

}  // namespace inspan::emit
