// Lets a host compiler build a generated CUDA kernel. Each thread of a block is a fibre, which yields at
// shuffles and barriers. A fibre runs as far ahead as those allow, so a missing barrier gives a wrong result.
#pragma once

#include <math.h>
#include <string.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(n) alignas(n)

struct alignas(16) int4 {
  int x, y, z, w;
};
struct SimulatedIndex {
  unsigned x, y, z;
};

/// What the simulated driver shares with a kernel.
struct SimulatedBlock {
  SimulatedIndex thread, block, size, blocks;
  char* shared;
  unsigned long long (*shuffle)(unsigned long long value, int lanes);
  void (*barrier)();
  void (*check)(const void* address, unsigned long bytes);
};

#ifdef SIMULATED_KERNEL
extern "C" {
SimulatedBlock* simulated;
}
#define threadIdx (simulated->thread)
#define blockIdx (simulated->block)
#define blockDim (simulated->size)
#define gridDim (simulated->blocks)
#define FRESH __ldg
#define shared (simulated->shared)
inline void __syncthreads() { simulated->barrier(); }
inline void __syncwarp() { simulated->shuffle(0, 0); }
#define __float_as_int(x) __builtin_bit_cast(int, x)
#define __int_as_float(x) __builtin_bit_cast(float, x)
#define __double_as_longlong(x) __builtin_bit_cast(long long, x)
#define __longlong_as_double(x) __builtin_bit_cast(double, x)
#define __shfl_up_sync(mask, value, lanes) __shfl_down_sync(mask, value, -(lanes))
#define ex2_approx exp2f
#define lg2_approx log2f
#define rcp_approx(x) (1 / (x))
#define rsqrt_approx(x) (1 / sqrtf(x))

template <class T>
T __shfl_down_sync(unsigned, T value, int lanes) {
  unsigned long long word = 0;
  memcpy(&word, &value, sizeof value);
  word = simulated->shuffle(word, lanes);
  memcpy(&value, &word, sizeof value);
  return value;
}
template <class T>
T __ldg(const T* address) {
  simulated->check(address, sizeof(T));
  return *address;
}
template <class T, class... More>
void do_write_if(bool wanted, char* address, T first, T second, More... more) {
  const T pack[] = {first, second, more...};
  if (wanted) simulated->check(address, sizeof pack), memcpy(address, pack, sizeof pack);
}
template <class T, class Value>
T atomicAdd(T* word, Value value) {
  return (*word += value) - value;
}
template <class T>
void atomicMax(T* word, T value) {
  *word = value > *word ? value : *word;
}
#endif
