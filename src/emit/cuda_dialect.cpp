#include "emit/gpu_kernel.hpp"
#include "emit/printer.hpp"
#include "ir/accumulator.hpp"

namespace inspan::emit {
namespace {

constexpr std::string_view scalars = R"(#define INLINE static __device__ __forceinline__
typedef bool mask;
typedef int i32;
typedef long long i64;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
#define convert(x, T) ((T)(x))
#define truth(x) (x)
#define ramp(x) (x)
#define row_under(room, limit) ((room) < (limit))
#define rising_under row_under
#define falling_under row_under
#define ANY(T) \
  INLINE T all_##T(T x) { return x; } \
  INLINE T select_##T(mask m, T a, T b) { return m ? a : b; } \
  INLINE T min_##T(T a, T b) { return b < a ? b : a; } \
  INLINE T max_##T(T a, T b) { return a < b ? b : a; }
#define INTEGER(T, U) ANY(T) \
  INLINE T add_##T(T a, T b) { return (U)a + (U)b; } \
  INLINE T sub_##T(T a, T b) { return (U)a - (U)b; } \
  INLINE T mul_##T(T a, T b) { return (U)a * (U)b; } \
  INLINE T shl_##T(T a, T b) { return (U)a << b; } \
  INLINE T not_##T(T a) { return ~a; } \
  INLINE T canonical_##T(T a) { return a; }
#define REAL(T, F, NAN) ANY(T) \
  INLINE T fma_##T(T a, T b, T c) { return fma##F(a, b, c); } \
  INLINE T abs_##T(T a) { return fabs##F(a); } \
  INLINE T sqrt_##T(T a) { return sqrt##F(a); } \
  INLINE T canonical_##T(T a) { return a != a ? NAN : a; }
#define bits_f32 __float_as_int
#define bits_i32 __int_as_float
#define bits_f64 __double_as_longlong
#define bits_i64 __longlong_as_double
#define not_mask(a) (!(a))
ANY(mask) INTEGER(i32, u32) INTEGER(i64, u64)
REAL(f32, f, bits_i32(0x7fc00000)) REAL(f64, , bits_i64(0x7ff8000000000000ll))

#if __CUDA_ARCH__ >= 800
INLINE f32 min_nonzero(f32 a, f32 b) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
INLINE f32 max_nonzero(f32 a, f32 b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
#else
#define min_nonzero min_f32
#define max_nonzero max_f32
#endif
#ifdef __CUDA_ARCH__
#define APPROXIMATE(name) INLINE f32 name##_approx(f32 a) { asm(#name ".approx.ftz.f32 %0, %0;" : "+f"(a)); return a; }
APPROXIMATE(ex2) APPROXIMATE(lg2) APPROXIMATE(rcp) APPROXIMATE(rsqrt)
/* A branch would keep the compiler from scheduling across it, so these are predicated. */
#define IF(instruction, ...) asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p " instruction "; }" ::"r"((int)wanted), "l"(p) __VA_ARGS__)
#define WRITE4(T, name, R) INLINE void write_if(bool wanted, char* p, T a, T b, T c, T d) { \
  IF("st.global.v4." name " [%1], {%2, %3, %4, %5}", , R(a), R(b), R(c), R(d)); }
#define WRITE2(T, name, R) INLINE void write_if(bool wanted, char* p, T a, T b) { \
  IF("st.global.v2." name " [%1], {%2, %3}", , R(a), R(b)); }
WRITE4(f32, "f32", "f") WRITE4(i32, "b32", "r") WRITE2(f64, "f64", "d") WRITE2(i64, "b64", "l")
extern __shared__ __align__(16) char shared[];
#define GLOBAL(pointer) (__builtin_assume(__isGlobal(pointer)), *(pointer))
#endif
#if __CUDA_ARCH__ >= 800
template <int bytes> INLINE void fetch_if(bool wanted, char* to, const char* p) {
  const u32 offset = __cvta_generic_to_shared(to);
  if (bytes == 16) IF("cp.async.cg.shared.global [%2], [%1], 16", , "r"(offset) : "memory");
  else IF("cp.async.ca.shared.global [%2], [%1], %3", , "r"(offset), "n"(bytes) : "memory");
}
INLINE void end_fetches() { asm volatile("cp.async.commit_group;"); }
template <int pending> INLINE void await_fetches() { asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory"); }
#else
template <int bytes> INLINE void fetch_if(bool wanted, char* to, const char* p) {
  for (int i = 0; wanted && i < bytes / 4; ++i) ((int*)to)[i] = __ldg((const int*)p + i);
}
INLINE void end_fetches() {}
template <int pending> INLINE void await_fetches() {}
#endif

template <class T, int N> struct __align__(sizeof(T) * N) Pack { T at[N]; };
template <class T> INLINE void write_if(bool wanted, char* p, T a) { if (wanted) *(T*)p = a; }
template <class T> INLINE T read(const char* p) { return __ldg((const T*)p); }
template <class T> INLINE void read_pack(T* to, const char* p) {
  union { int4 raw; T at[16 / sizeof(T)]; } pack = {read<int4>(p)};
  for (int i = 0; i < 16 / sizeof(T); ++i) to[i] = pack.at[i];
}
template <class T> INLINE void put_pack(char* p, const T* from) {
  Pack<T, 16 / sizeof(T)> pack;
  for (int i = 0; i < 16 / sizeof(T); ++i) pack.at[i] = from[i];
  *(Pack<T, 16 / sizeof(T)>*)p = pack;
}
template <class T> INLINE void take_pack(T* to, const char* p) {
  const Pack<T, 16 / sizeof(T)> pack = *(const Pack<T, 16 / sizeof(T)>*)p;
  for (int i = 0; i < 16 / sizeof(T); ++i) to[i] = pack.at[i];
}
template <class T> INLINE T from_lane(T value, int lanes) {
  return lanes < 0 ? __shfl_up_sync(~0u, value, -lanes) : __shfl_down_sync(~0u, value, lanes);
}
INLINE mask from_lane(mask value, int lanes) { return from_lane((int)value, lanes); }

#define KERNEL(threads, resident) \
  extern "C" __global__ void __launch_bounds__(threads, resident) walk(const __grid_constant__ Arguments a)
INLINE void barrier() { __syncthreads(); }
INLINE int block() { return blockIdx.x; }
INLINE int blocks() { return gridDim.x; }
INLINE int thread(int axis) { return axis == 0 ? threadIdx.z : axis == 1 ? threadIdx.y : threadIdx.x; }
INLINE int threads(int axis) { return axis == 0 ? blockDim.z : axis == 1 ? blockDim.y : blockDim.x; }
/* Barriers do not wait for a thread that has returned. */
#define may_retire(done) if (done) return
/* A launch may start while the one before it runs, and must then wait before it touches an array. */
#if __CUDA_ARCH__ >= 900
INLINE void admit_next_launch() { asm volatile("griddepcontrol.launch_dependents;"); }
INLINE void await_earlier_launch() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
INLINE void admit_next_launch() {}
INLINE void await_earlier_launch() {}
#endif
/* Unlike read(), it is never moved before that wait. */
template <class T, int N> INLINE Pack<T, N> read_fresh(const char* p) { return GLOBAL((const Pack<T, N>*)p); }

enum { clamp, mirror, periodic, constant };
INLINE i64 within(i64 p, i64 lo, i64 hi) { return p < lo ? lo : p >= hi ? hi - 1 : p; }
INLINE i64 wrap(i64 p, i64 n) {
  p += p < 0 ? n : -n;
  return p >= 0 && p < n ? p : (p % n + n) % n;
}
/* Where an array holds position p of an axis, or -1 or -2 for the constant of the low or high side. */
template <int axis, int low, int high> INLINE i64 source(const GpuArray& a, i64 p) {
  const i64 n = a.extent[axis];
  if (p >= a.held[axis][0] && p < a.held[axis][1]) return p;
  if (p < 0 || p >= n) {
    const int rule = p < 0 ? low : high;
    if (rule == constant) return p < 0 ? -1 : -2;
    if (rule == periodic) p = wrap(p, n);
    if (rule == mirror && n > 1) p = wrap(p, 2 * n - 2), p = p < n ? p : 2 * n - 2 - p;
  }
  return within(p, a.held[axis][0], a.held[axis][1]);
}
)";

// A thread's sum is three float64s that hold it exactly. What they cannot hold goes to the shared limbs at once.
constexpr std::string_view reductions = R"(static __device__ __noinline__ void deposit(u64* words, f64 value) {
  const u64 bits = bits_f64(value);
  const int exponent = bits >> 52 & 0x7ff, position = exponent > 0 ? exponent - 1 : 0, shift = position % limb_bits;
  if (exponent == 0x7ff) {
    words[value != value ? nan_word : value > 0 ? plus_infinity_word : minus_infinity_word] = 1;
    return;
  }
  const u64 fraction = (bits & 0xfffffffffffffull) | (u64)(exponent > 0) << 52;
  for (int i = 0; i < 3; ++i) {
    const u64 part = (i == 0 ? fraction << shift : fraction >> (i * limb_bits - shift)) & ((1ull << limb_bits) - 1);
    if (part != 0) atomicAdd(words + position / limb_bits + i, value < 0 ? -part : part);
  }
}
INLINE int lane() { return (threadIdx.y * blockDim.x + threadIdx.x) % 32; }
struct Sum {
  u64* words;
  f64 parts[3];
  __device__ __forceinline__ void add(f64 value) {
    if (fabs(value) < 0x1p960) {
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        const f64 total = parts[i] + value, taken = total - parts[i];
        value = (parts[i] - (total - taken)) + (value - taken);
        parts[i] = total;
        if (value == 0) return;
      }
    }
    deposit(words, value);
  }
  __device__ __forceinline__ void finish() {
    for (int half = 16; half > 0; half /= 2) {
      const f64 a = from_lane(parts[0], half), b = from_lane(parts[1], half), c = from_lane(parts[2], half);
      if (lane() < half) add(a), add(b), add(c);
    }
    if (lane() == 0) deposit(words, parts[0]), deposit(words, parts[1]), deposit(words, parts[2]);
  }
};
template <u64 flip> struct Extreme {
  u64* words;
  u64 best;
  __device__ __forceinline__ void keep(u64 key) { best = key > best ? key : best; }
  __device__ __forceinline__ void add(f64 value) {
    const i64 bits = bits_f64(value);
    keep(value != value ? ~0ull : bits ^ (bits >> 63 | 1ull << 63) ^ flip);
  }
  __device__ __forceinline__ void finish() {
    for (int half = 16; half > 0; half /= 2) keep(from_lane(best, half));
    if (lane() == 0) atomicMax(words + key_word, best);
  }
};
typedef Extreme<~0ull> Min;
typedef Extreme<0> Max;
)";

}  // namespace

std::string cuda_dialect(const lower::Pass& pass) {
  std::string text = fmt::format("{}{}\n{}\n{}", shared_declarations(), lower::tile_types, gpu_types, scalars);
  if (std::none_of(pass.channels.begin(), pass.channels.end(), [](const auto& c) { return c.reduction.has_value(); }))
    return text;
  using ir::Accumulator;
  return text + fmt::format(
                    "enum {{ limb_bits = {}, nan_word = {}, plus_infinity_word = {}, minus_infinity_word = {}, "
                    "key_word = {} }};\n{}",
                    Accumulator::limb_bits, Accumulator::nan_word, Accumulator::plus_infinity_word,
                    Accumulator::minus_infinity_word, Accumulator::key_word, reductions);
}

}  // namespace inspan::emit
