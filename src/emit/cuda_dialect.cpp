#include "emit/gpu_common.hpp"
#include "emit/handwritten.hpp"

namespace inspan::emit {
namespace {

constexpr std::string_view interface = R"(#define GLOBAL
#define LOCAL
#define KERNEL(threads, resident) \
  extern "C" __global__ void __launch_bounds__(threads, resident) walk(const __grid_constant__ Arguments a)
#define OPEN_KERNEL
#define given(pointer) a.launch.pointer
#define origin(slot) a.arrays[slot].origin
#define block() ((int)blockIdx.x)
)";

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
#define div_f32(a, b) ((a) / (b))
typedef f64 Sample;
#define to_sample_f32 (f64)
#define to_sample_f64
#define from_sample_f32 (f32)
#define from_sample_f64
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
#define WRITE4(T, name, R) INLINE void do_write_if(bool wanted, char* p, T a, T b, T c, T d) { \
  IF("st.global.v4." name " [%1], {%2, %3, %4, %5}", , R(a), R(b), R(c), R(d)); }
#define WRITE2(T, name, R) INLINE void do_write_if(bool wanted, char* p, T a, T b) { \
  IF("st.global.v2." name " [%1], {%2, %3}", , R(a), R(b)); }
WRITE4(f32, "f32", "f") WRITE4(i32, "b32", "r") WRITE2(f64, "f64", "d") WRITE2(i64, "b64", "l")
extern __shared__ __align__(16) char shared[];
#define FRESH(pointer) (__builtin_assume(__isGlobal(pointer)), *(pointer))
#endif
/* The library's forms have a branch, across which no work overlaps. On Hopper these equal them for every float. */
#if __CUDA_ARCH__ == 900 && !FAST_MATH
INLINE f32 straight_sqrt(f32 a) {
  const bool small = a < 0x1p-100f;
  const f32 x = small ? a * 0x1p64f : a, r = rsqrt_approx(x), s = x * r, root = fmaf(fmaf(-s, s, x), 0.5f * r, s);
  return x + x == x ? (x < 0 ? r : x) : small ? root * 0x1p-32f : root;
}
INLINE f32 reciprocal_f32(f32 a) {
  f32 guess;
  asm("rcp.approx.f32 %0, %1;" : "=f"(guess) : "f"(a));
  const f32 miss = fmaf(-a, guess, 1), better = fmaf(guess, fmaf(miss, miss, miss), guess);
  return better == better ? better : guess;
}
#define sqrt_f32 straight_sqrt
#else
#define reciprocal_f32(a) (1 / (a))
#endif
#if __CUDA_ARCH__ >= 800
template <int bytes> INLINE void do_fetch_if(bool wanted, char* to, const char* p) {
  const u32 offset = __cvta_generic_to_shared(to);
  if (bytes == 16) IF("cp.async.cg.shared.global [%2], [%1], 16", , "r"(offset) : "memory");
  else IF("cp.async.ca.shared.global [%2], [%1], %3", , "r"(offset), "n"(bytes) : "memory");
}
INLINE void end_fetches() { asm volatile("cp.async.commit_group;"); }
template <int pending> INLINE void do_await_fetches() { asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory"); }
#else
template <int bytes> INLINE void do_fetch_if(bool wanted, char* to, const char* p) {
  for (int i = 0; wanted && i < bytes / 4; ++i) ((int*)to)[i] = __ldg((const int*)p + i);
}
INLINE void end_fetches() {}
template <int pending> INLINE void do_await_fetches() {}
#endif

template <class T, int N> struct __align__(sizeof(T) * N) Cells { T at[N]; };
template <class T> INLINE void do_write_if(bool wanted, char* p, T a) { if (wanted) *(T*)p = a; }
template <class T> INLINE T read(const char* p) { return __ldg((const T*)p); }
template <class T> INLINE void do_read_pack(T* to, const char* p) {
  union { int4 raw; T at[16 / sizeof(T)]; } pack = {read<int4>(p)};
  for (int i = 0; i < 16 / sizeof(T); ++i) to[i] = pack.at[i];
}
template <class T> INLINE void do_put_pack(char* p, const T* from) {
  Cells<T, 16 / sizeof(T)> pack;
  for (int i = 0; i < 16 / sizeof(T); ++i) pack.at[i] = from[i];
  *(Cells<T, 16 / sizeof(T)>*)p = pack;
}
template <class T> INLINE void do_take_pack(T* to, const char* p) {
  const Cells<T, 16 / sizeof(T)> pack = *(const Cells<T, 16 / sizeof(T)>*)p;
  for (int i = 0; i < 16 / sizeof(T); ++i) to[i] = pack.at[i];
}
template <class T> INLINE T from_lane(T value, int lanes) {
  return lanes < 0 ? __shfl_up_sync(~0u, value, -lanes) : __shfl_down_sync(~0u, value, lanes);
}
INLINE mask from_lane(mask value, int lanes) { return from_lane((int)value, lanes); }

#define THREAD_X threadIdx.x
#define THREAD_Y threadIdx.y
#define sync_block __syncthreads
#define sync_lanes __syncwarp
INLINE int blocks() { return gridDim.x; }
INLINE int thread(int axis) { return axis == 0 ? threadIdx.z : axis == 1 ? threadIdx.y : threadIdx.x; }
INLINE int threads(int axis) { return axis == 0 ? blockDim.z : axis == 1 ? blockDim.y : blockDim.x; }
/* Barriers do not wait for a thread that has returned. */
#define may_retire(done) if (done) return
/* A launch may start while the one before it runs, and must then wait before it touches an array. */
#if __CUDA_ARCH__ >= 900
INLINE void follow_earlier_launch() { asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory"); }
#else
INLINE void follow_earlier_launch() {}
#endif
/* Unlike read(), it is never moved before that wait. */
template <class T, int N> INLINE Cells<T, N> do_read_fresh(const char* p) { return FRESH((const Cells<T, N>*)p); }

#define LIST(...) __VA_ARGS__
#define Pack(T, N) Cells<T, N>
#define pack_of(T, N, values) {{LIST values}}
#define item(N, pack, i) pack.at[i]
#define read_cell(T, p) read<T>(p)
#define read_fresh(T, N, p) do_read_fresh<T, N>(p)
#define read_pack(T, N, to, p) do_read_pack(to, p)
#define put_pack(T, N, p, from) do_put_pack(p, from)
#define take_pack(T, N, to, p) do_take_pack(to, p)
#define write_if(T, N, wanted, p, values) do_write_if(wanted, p, LIST values)
#define fetch_if(bytes, wanted, to, p) do_fetch_if<bytes>(wanted, to, p)
#define await_fetches(pending) do_await_fetches<pending>()
#define from_lane_mask from_lane
#define from_lane_i32 from_lane
#define from_lane_i64 from_lane
#define from_lane_f32 from_lane
#define from_lane_f64 from_lane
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
  /* Up to 16 floats whose exponents are near enough add up in a double with no rounding. */
  template <int N> __device__ __forceinline__ void add_floats(const f32 (&some)[N]) {
    u32 least = ~0u, most = 0;
    f64 all = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const u32 size = (u32)bits_f32(some[i]) << 1;
      least = size - 1 < least ? size - 1 : least, most = size > most ? size : most, all += some[i];
    }
    if ((int)(most >> 24) - (int)(least >> 24) <= 24) return add(all);
#pragma unroll
    for (int i = 0; i < N; ++i) add(some[i]);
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
#define add_at atomicAdd
#define max_at atomicMax
#define add_word(p, value) if ((value) != 0) atomicAdd(p, (u64)(value))
#define max_word(p, value) atomicMax(p, (u64)(value))
#define put_word(p, value) (*(volatile u64*)(p) = (value))
#define get_word(p) (*(volatile u64*)(p))
#define start_total(Kind, total, slot) Kind total = {given(accumulators) + slot * total_words}
#define add_floats_to_sum(total, slot, some) total.add_floats(some)
#define add_to_total(Kind, total, slot, value) total.add(value)
#define finish_total(Kind, total, slot) total.finish()
)";

}  // namespace

std::string cuda_source(const lower::Pass& pass, const lower::Schedule& schedule) {
  std::string text = pass.handwritten ? handwritten_opening(pass, pass.handwritten->cuda, "long long") : "";
  text += fmt::format("{}#define POINTER(T) T*\n{}\n{}\n{}", shared_declarations(), lower::tile_types, gpu_types,
                      interface);
  if (!pass.handwritten)
    text += fmt::format("#define FAST_MATH {:d}\n{}{}", pass.fast_math, scalars, position_functions);
  if (pass.reductions() > 0 || pass.routine) text += fmt::format("{}{}", accumulator_layout(), reductions);
  return text + gpu_kernel(pass, schedule);
}

}  // namespace inspan::emit
