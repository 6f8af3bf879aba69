#pragma once

#include <cstdint>
#include <string_view>

namespace inspan {

/// The vector instructions that code is generated for. With `none`, only the interpreter runs.
enum class Isa : std::uint8_t { none, neon, avx2, avx512 };

Isa best_isa();
std::string_view name_of(Isa isa);

/// Typical of one core of this family of processors.
struct CoreSpeed {
  double hertz;
  double vectors_per_cycle;  ///< Of a mix of additions, multiplications and shuffles.
  double memory_bytes_per_s;
  double sharing;       ///< With n cores, the memory's rate is n to this power times one core's.
  double spill_cycles;  ///< What a cache line costs a fused step if it has left L2.
  /// As __builtin_prefetch takes it. On AMD's cores a load that misses L1 can wait for unrelated streaming stores.
  int prefetch_locality = 2;
};
CoreSpeed core_speed(Isa isa);

/// Puts this thread in round-to-nearest mode with traps off, whatever the program had chosen, until destroyed.
class FloatMode {
 public:
  explicit FloatMode(bool flush_subnormals = false);
  ~FloatMode();
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
  std::uint64_t saved_;
};

/// A hint that this thread is spinning.
void relax();

/// Copies past the caches, where the processor can. Both sides and the size are multiples of 16 bytes.
void stream_out(void* to, const void* from, std::size_t bytes);

/// Orders this thread's streaming stores before its later stores.
void fence_streaming_stores();

/// `Function`, compiled once for each instruction set. best() is the one for this processor.
template <auto Function>
struct Vectorised;

template <class Result, class... Arg, Result (*Function)(Arg...)>
struct Vectorised<Function> {
#if defined(__x86_64__)
  [[gnu::target("avx512f,avx512dq,avx512vl,avx512bw,fma"), gnu::flatten]] static Result avx512(Arg... args) {
    return Function(args...);
  }
  [[gnu::target("avx2,fma"), gnu::flatten]] static Result avx2(Arg... args) { return Function(args...); }
#endif

  static auto best() -> Result (*)(Arg...) {
#if defined(__x86_64__)
    if (best_isa() == Isa::avx512) return avx512;
    if (best_isa() == Isa::avx2) return avx2;
#endif
    return Function;
  }
};

}  // namespace inspan
