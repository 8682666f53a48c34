// What the model kernels share: loads, and reductions over parts of a 2-D block.
// A block has a multiple of 64 threads, and all of them take part in every reduction.
#pragma once

#include "aten/collective.h"
#include "aten/common.h"

using namespace aten;

// The type that arithmetic on T is done in.
using Acc = OpMath<T>;

// N elements as they were loaded, or zeros. They stay in whole words until they are used, since a
// compiler would give each 16-bit element a register, and unpack it with two instructions.
template <int N = lanes<T>> struct Piece {
  Words<Vector<T, N>> words = {};

  ATEN_INLINE void load(const T* from) { words = *reinterpret_cast<const decltype(words)*>(from); }

  ATEN_INLINE Acc operator[](int i) const {
    if constexpr (N > 1 && is_same<T, __hip_bfloat16>) {
      return __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
    } else {
      return Acc(bit_cast<Vector<T, N>>(words)[i]);
    }
  }
};

// Skips NaN.
struct Greater {
  template <class A> ATEN_INLINE A operator()(A a, A b) const { return fmax(a, b); }
};

// What a softmax subtracts from its terms: their peak, unless every one is minus infinity.
template <class A> ATEN_INLINE A softmax_base(A peak) { return peak == -INFINITY ? A(0) : peak; }

ATEN_INLINE unsigned thread_rank() { return threadIdx.y * blockDim.x + threadIdx.x; }

// Gives every thread the Sum, or the Greater, of `width` threads from `first`, in whole warps.
template <class Combine>
ATEN_INLINE Acc reduce_warps(Acc value, Combine combine, unsigned first, unsigned width) {
  __shared__ Acc of_warp[32];
  const unsigned warp = warp_size(), lane = thread_rank() % warp;
  value = warp_reduce(value, combine, warp);
  __syncthreads();
  if (lane == 0) of_warp[thread_rank() / warp] = value;
  __syncthreads();
  const Acc identity = is_same<Combine, Sum> ? 0 : -INFINITY;
  return warp_reduce(lane < width / warp ? of_warp[first / warp + lane] : identity, combine, warp);
}

// Reduces each row of the block, which is a power of two or a multiple of 64 wide.
template <class Combine> ATEN_INLINE Acc reduce_across(Acc value, Combine combine) {
  if (blockDim.x <= warp_size()) return warp_reduce(value, combine, blockDim.x);
  return reduce_warps(value, combine, threadIdx.y * blockDim.x, blockDim.x);
}

// Sums `values` over the block's y. The thread at (x, i) gets the sum of `values[i]` in column x.
// The block has at most 512 threads, in at least N rows of a power of two up to 32.
template <int N> ATEN_INLINE Acc sum_down(Acc (&values)[N]) {
  for (unsigned step = blockDim.x; step < warp_size(); step *= 2) {
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] += shuffle_xor(values[i], step);
  }
  __shared__ Acc of_warp[16][N * 32];
  const unsigned rank = thread_rank(), warps = blockDim.x * blockDim.y / warp_size();
  __syncthreads();
  if (rank % warp_size() < blockDim.x) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      of_warp[rank / warp_size()][i * blockDim.x + threadIdx.x] = values[i];
    }
  }
  __syncthreads();
  Acc sum = 0;
  if (threadIdx.y < N) {
    for (unsigned warp = 0; warp < warps; ++warp) sum += of_warp[warp][rank];
  }
  return sum;
}

// Starts to bring memory into the level 2 cache. It is no access, so it cannot race.
ATEN_INLINE void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}
