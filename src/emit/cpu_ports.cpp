// The part of a CPU kernel that moves rows between the arrays and a sweep. It treats them as bytes.
#include <fmt/format.h>

#include "emit/cpu_kernel.hpp"

namespace inspan::emit {
namespace {

constexpr std::string_view masked_copy = R"(INLINE void copy_few(char* to, const char* from, int bytes) {
  const unsigned short some = (1u << bytes / 4) - 1;
  Bytes v;
  __asm__ volatile("vmovups (%2), %0%{%3%}%{z%}; vmovups %0, (%1)%{%3%}" : "=&v"(v) : "r"(to), "r"(from), "Yk"(some) : "memory");
}
)";

constexpr std::string_view plain_copy = R"(INLINE void copy_few(char* to, const char* from, int bytes) {
  for (int i = 0; i < bytes; i += 4) *(volatile int*)(to + i) = *(const int*)(from + i);
}
)";

constexpr std::string_view functions = R"(#define UNROLLED _Pragma("GCC unroll 16")
#define never (-1ll << 60)
/* Stages a block that reaches past an end of a periodic row, and begins `x` bytes into it. */
INLINE void wrap(const struct Port* p, int offset, int bytes, long long x) {
  const char* row = p->direct + offset - x;
  UNROLLED for (int i = 0; i < bytes; i += VECTOR) {
    long long at = x + i < 0 ? x + i + p->wrap : x + i;
    while (at >= p->wrap) at -= p->wrap;
    Bytes v = *(const Bytes*)(row + at);
    if (at + VECTOR > p->wrap) {
      const Bytes inside = byte_numbers < (int)(p->wrap - at);
      v = v & inside | *(const Bytes*)(row + at - p->wrap) & ~inside;
    }
    *(Bytes*)(p->staged + offset + i) = v;
  }
}
/* Where a block of the entering row is. */
INLINE const char* enter(const struct Port* p, int block, int bytes, long long x) {
  const char* direct = p->direct + block * bytes;
  if (block == 0) prefetch(direct + p->ahead);
  UNROLLED for (int i = 0; i < bytes; i += 64) prefetch(direct + p->ahead + i + 63);
  if (block >= p->direct_lo && block < p->direct_hi) return direct;
  if (x != never && p->wrap) wrap(p, block * bytes, bytes, x);
  return p->staged + block * bytes;
}
INLINE void put(const struct Port* p, int first, int vectors, int past_cache) {
  const Bytes* from = (const Bytes*)p->from + first;
  Bytes* to = (Bytes*)p->to + first;
  if (past_cache) {
    UNROLLED for (int i = 0; i < vectors; ++i) stream(to + i, from[i]);
  } else {
    UNROLLED for (int i = 0; i < vectors; ++i) to[i] = from[i];
  }
}
/* Writes out a block's worth of the last row. */
INLINE void flush(const struct Port* p, int block, int bytes, int past_cache) {
  const int each = bytes / VECTOR;
  if ((block + 1) * each <= p->vectors) put(p, block * each, each, past_cache);
}
INLINE int seam(const struct Port* p, int side) {
  const int moved = p->stored[side] + (-(long)(p->out + p->stored[side]) & 63);
  return moved < p->seam[side] ? moved : p->seam[side];
}
/* Writes out the rest of the last row, and puts the new one in its place. */
INLINE void leave(struct Port* p, int blocks, int bytes, int past_cache) {
  const unsigned each = bytes / VECTOR, flushes = each ? p->vectors / each : 0;
  for (int i = (flushes < blocks ? flushes : blocks) * each; i < p->vectors; ++i) put(p, i, 1, past_cache);
  if (p->head) copy_few(p->to - p->head, p->from - p->head, p->head);
  char* const result = p->result;
  char* const end = p->to + p->vectors * VECTOR;
  int begin = seam(p, 0);
  /* Where the new row follows the last in memory, it completes the cache line between them. */
  const int follows = p->out && end + p->tail == p->out + begin;
  if (follows) begin -= p->tail;
  if (p->tail) copy_few(follows ? result + begin : end, p->from + p->vectors * VECTOR, p->tail);
  p->head = p->vectors = p->tail = 0;
  if (!p->out) return;
  const int total = seam(p, 1) - begin, head = -(long)(p->out + begin) & 63;
  p->head = head < total ? head : total;
  p->tail = (total - p->head) & 63;
  p->vectors = (unsigned)(total - p->head - p->tail) / VECTOR;
  p->from = result + begin + p->head;
  p->to = p->out + begin + p->head;
  /* A store that waits for its page's translation, or for the rest of a cache line, holds up all that follow. */
  if (past_cache && !follows) prefetch(p->out + p->later + p->stored[0] - 1);
  if (past_cache && !follows && p->seam[1] == p->stored[1]) prefetch(p->out + p->later + p->stored[1]);
  p->result = p->other;
  p->other = result;
  p->out += p->out_step;
}
)";

}  // namespace

std::string port_functions(Isa isa) {
  std::vector<int> starts;
  for (int byte = 0; byte < vector_bytes(isa); byte += 4) starts.push_back(byte);
  return fmt::format(R"(#define VECTOR {}
typedef int Bytes __attribute__((vector_size(VECTOR), aligned(4)));
#define byte_numbers ((Bytes){{{}}})
#define prefetch(p) __builtin_prefetch(p, 0, {})
#define stream(to, v) {}
{}{})",
                     vector_bytes(isa), fmt::join(starts, ", "), core_speed(isa).prefetch_locality,
                     isa == Isa::neon ? "*(to) = v" : R"(__asm__("vmovntps %1, %0" : "=m"(*(to)) : "v"(v)))",
                     isa == Isa::avx512 ? masked_copy : plain_copy, functions);
}

}  // namespace inspan::emit
