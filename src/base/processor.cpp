#include "base/processor.hpp"

#include <array>

namespace inspan {

std::string_view name_of(Isa isa) {
  static constexpr std::array<std::string_view, 4> names{"no vector unit with fma", "NEON", "AVX2", "AVX-512"};
  return names.at(static_cast<std::size_t>(isa));
}

#if defined(__x86_64__)

Isa best_isa() {
  static const Isa isa = [] {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::none;
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return wide ? Isa::avx512 : Isa::avx2;
  }();
  return isa;
}

CoreSpeed core_speed(Isa isa) {
  if (!__builtin_cpu_is("amd")) return {3.0e9, isa == Isa::avx512 ? 2.0 : 3.0, 13e9, 0.7, 1.5};
  if (best_isa() == Isa::avx2) return {2.6e9, 3.0, 28e9, 0.5, 0.77, 3};
  // Before Zen 5, which brought this feature, a 512-bit operation takes two turns.
  const bool halved = isa == Isa::avx512 && !__builtin_cpu_supports("avx512vp2intersect");
  return {3.8e9, halved ? 2.0 : 4.0, 56e9, 0.5, 0.77, 3};
}

FloatMode::FloatMode(bool flush_subnormals) : saved_(__builtin_ia32_stmxcsr()) {
  constexpr unsigned traps_masked = 0x1f80;
  constexpr unsigned flush = 0x8040;
  __builtin_ia32_ldmxcsr(traps_masked | (flush_subnormals ? flush : 0));
}
FloatMode::~FloatMode() { __builtin_ia32_ldmxcsr(static_cast<unsigned>(saved_)); }

void relax() { __builtin_ia32_pause(); }
void stream_out(void* to, const void* from, std::size_t bytes) {
  using Vector [[gnu::vector_size(16), gnu::may_alias]] = float;
  for (std::size_t i = 0; i < bytes / 16; ++i)
    asm("movntps %1, %0" : "=m"(static_cast<Vector*>(to)[i]) : "x"(static_cast<const Vector*>(from)[i]));
}
void fence_streaming_stores() { __builtin_ia32_sfence(); }

#elif defined(__aarch64__)

Isa best_isa() { return Isa::neon; }
CoreSpeed core_speed(Isa /*isa*/) { return {2.8e9, 2.5, 20e9, 0.7, 0.77}; }

FloatMode::FloatMode(bool flush_subnormals) {
  constexpr std::uint64_t flush = 1 << 24;
  asm volatile("mrs %0, fpcr" : "=r"(saved_));
  asm volatile("msr fpcr, %0" ::"r"(flush_subnormals ? flush : 0));
}
FloatMode::~FloatMode() { asm volatile("msr fpcr, %0" ::"r"(saved_)); }

void relax() { asm volatile("yield"); }
void stream_out(void* to, const void* from, std::size_t bytes) { __builtin_memcpy(to, from, bytes); }
void fence_streaming_stores() {}

#else
#error "Inspan runs on x86-64 and 64-bit Arm"
#endif

}  // namespace inspan
