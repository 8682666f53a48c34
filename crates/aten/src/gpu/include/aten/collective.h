// Shuffles and reductions of any plain value, for a warp of any size. All its lanes take part.
#pragma once

#include "aten/common.h"

namespace aten {

// `warpSize`, which NVRTC does not know at compile time.
ATEN_INLINE int warp_size() {
#ifdef __CUDA_ARCH__
  return 32;
#else
  return warpSize;
#endif
}

template <class V> using Registers = Array<int, (sizeof(V) + 3) / 4>;

template <class V> ATEN_INLINE Registers<V> to_registers(V value) {
  Registers<V> registers = {};
  memcpy(&registers, &value, sizeof value);
  return registers;
}

// The emulated device shuffles 8 bytes as cheaply as 4, and a GPU splits them itself.
#define ATEN_SHUFFLE(name, intrinsic)                                                  \
  template <class V> ATEN_INLINE V name(V value, int operand, int width = warp_size()) {  \
    using Word = Conditional<sizeof(V) % 8 == 0, long long, int>;                      \
    constexpr int count = (sizeof(V) + sizeof(Word) - 1) / sizeof(Word);               \
    Array<Word, count> words = bit_cast<Array<Word, count>>(to_registers(value));      \
    _Pragma("unroll") for (int i = 0; i < count; ++i) {                                \
      words[i] = intrinsic(words[i], operand, width);                                  \
    }                                                                                  \
    return bit_cast<V>(words);                                                         \
  }
ATEN_SHUFFLE(shuffle, __shfl)
ATEN_SHUFFLE(shuffle_xor, __shfl_xor)
ATEN_SHUFFLE(shuffle_up, __shfl_up)
ATEN_SHUFFLE(shuffle_down, __shfl_down)
#undef ATEN_SHUFFLE

struct Sum {
  template <class V> ATEN_INLINE V operator()(V a, V b) const { return a + b; }
};
// These two keep NaN.
struct Max {
  template <class V> ATEN_INLINE V operator()(V a, V b) const { return a > b || a != a ? a : b; }
};
struct Min {
  template <class V> ATEN_INLINE V operator()(V a, V b) const { return a < b || a != a ? a : b; }
};

// Gives each lane the result for its group of `width` lanes, a power of two. `combine` commutes.
template <class V, class Combine>
ATEN_INLINE V warp_reduce(V value, Combine combine, int width = warp_size()) {
#pragma unroll
  for (int distance = 32; distance > 0; distance /= 2) {
    if (distance < width) value = combine(value, shuffle_xor(value, distance));
  }
  return value;
}

// Gives each thread the result for its block, which has one dimension and whole warps.
template <class V, class Combine>
ATEN_INLINE V block_reduce(V value, Combine combine, hip_rt::Like<V> identity) {
  __shared__ Registers<V> partial[32];
  value = warp_reduce(value, combine);
  const unsigned lane = threadIdx.x % warp_size(), warps = blockDim.x / warp_size();
  if (warps == 1) return value;
  // The threads may still be reading the results of an earlier call.
  __syncthreads();
  if (lane == 0) partial[threadIdx.x / warp_size()] = to_registers(value);
  __syncthreads();
  return warp_reduce(lane < warps ? bit_cast<V>(partial[lane]) : identity, combine);
}

}  // namespace aten
