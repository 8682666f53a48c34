// NVIDIA's tensor cores and asynchronous copies, each with a portable twin, for a float or a 16-bit T.
//
// 32 threads multiply matrices of 16 x 16, a `Left` by a `Right`, and hold the sums between them.
// Thread l has parts of rows l / 4 and l / 4 + 8: in every eight columns, the pair from column
// 2 * (l % 4).
#pragma once

#include "aten/group.h"

// 16 x 8 sums: the upper pair, then the lower one.
using Sums = float[4];

// The elements that are copied at a time.
constexpr int PIECE = lanes<T>;

#if __CUDA_ARCH__ >= 800

// Within 2^-22.
ATEN_INLINE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x));
  return x;
}

// Starts to copy 16 bytes to shared memory. If they are not `present`, it reads nothing and writes
// zeros.
ATEN_INLINE void start_copy(T* to, const T* from, bool present) {
  const unsigned address = __cvta_generic_to_shared(to);
  asm volatile(
      "{ .reg .pred absent; setp.eq.s32 absent, %2, 0;"
      "  cp.async.cg.shared.global.L2::128B [%0], [%1], 16, absent; }" ::"r"(address),
      "l"(from), "r"(int(present))
      : "memory");
}

ATEN_INLINE void await_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

#if IS_FLOAT
#include "mma_float.h"
#else

ATEN_INLINE unsigned pack(float low, float high) {
  unsigned pair;
  if constexpr (is_same<T, __half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

ATEN_INLINE Vector<T, 2> round_pair(float low, float high) { return bit_cast<Vector<T, 2>>(pack(low, high)); }

// The upper and the lower pair of the left half, then those of the right half.
struct Left {
  unsigned pairs[4];
};
// The two pairs of terms for the left half, then those for the right half.
struct Right {
  unsigned pairs[4];
};

// Each run of eight threads gives the addresses of the rows of one matrix of 8 x 8. The constant
// part of an address is added last, so that it takes no register.
#define LDMATRIX(how, to, row)                                                           \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                      \
               : "r"(unsigned(__cvta_generic_to_shared(row)) + 32 * (down * Stride + across)))

// Reads one of the matrices that make up a tile in shared memory.
template <int Stride> ATEN_INLINE Left load_left(const T* tile, int down, int across) {
  const int lane = threadIdx.x % 32;
  Left a;
  LDMATRIX("", a.pairs, tile + lane % 16 * Stride + lane / 16 * 8);
  return a;
}

// Reads such a matrix, or its transpose.
template <bool Transposed, int Stride>
ATEN_INLINE Right load_right(const T* tile, int down, int across) {
  const int lane = threadIdx.x % 32, term = lane / 8 % 2 * 8, column = lane / 16 * 8;
  Right b;
  if constexpr (Transposed) LDMATRIX("", b.pairs, tile + (column + lane % 8) * Stride + term);
  else LDMATRIX(".trans", b.pairs, tile + (term + lane % 8) * Stride + column);
  return b;
}

// Rounds the two halves of a product to T.
ATEN_INLINE Left round_to_left(const Sums* halves) {
  const Sums &x = halves[0], &y = halves[1];
  return {{pack(x[0], x[1]), pack(x[2], x[3]), pack(y[0], y[1]), pack(y[2], y[3])}};
}

#define MMA(type)                                                           \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "        \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"     \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                      \
      : "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), \
        "r"(b.pairs[2 * half]), "r"(b.pairs[2 * half + 1]))

// Adds `a` times `b` to the two halves of a product.
ATEN_INLINE void multiply_add(Sums* halves, const Left& a, const Right& b) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    Sums& c = halves[half];
    if constexpr (is_same<T, __half>) MMA("f16");
    else MMA("bf16");
  }
}

#endif
#else

ATEN_INLINE Vector<T, 2> round_pair(float low, float high) { return {{T(low), T(high)}}; }

ATEN_INLINE float fast_exp2(float x) { return exp2f(x); }

ATEN_INLINE void start_copy(T* to, const T* from, bool present) {
  store_vector(to, present ? load_vector<PIECE>(from) : Vector<T>{});
}

ATEN_INLINE void await_copies() { __syncthreads(); }

// The whole of this thread's two rows.
struct Left {
  float rows[2][16];
};
struct Right {
  const T* matrix;
  int term_stride, column_stride;
};

template <int Stride> __device__ __noinline__ Left load_left(const T* tile, int down, int across) {
  const T* upper = tile + (16 * down + threadIdx.x % 32 / 4) * Stride + 16 * across;
  Left a;
  for (int i = 0; i < 32; ++i) a.rows[i / 16][i % 16] = float(upper[i / 16 * 8 * Stride + i % 16]);
  return a;
}

template <bool Transposed, int Stride>
ATEN_INLINE Right load_right(const T* tile, int down, int across) {
  return {tile + 16 * (down * Stride + across), Transposed ? 1 : Stride, Transposed ? Stride : 1};
}

__device__ __noinline__ Left round_to_left(const Sums* halves) {
  Left a;
  for (int half = 0; half < 2; ++half) {
    const Sums& x = halves[half];
    const Array<T, 4> own = {{T(x[0]), T(x[1]), T(x[2]), T(x[3])}};
    for (int owner = 0; owner < 4; ++owner) {
      const Array<T, 4> terms = shuffle(own, owner, 4);
      for (int i = 0; i < 4; ++i) a.rows[i / 2][8 * half + 2 * owner + i % 2] = float(terms[i]);
    }
  }
  return a;
}

__device__ __noinline__ void multiply_add(Sums* halves, const Left& a, const Right& b) {
  for (int i = 0; i < 4; ++i) {
    const T* column = b.matrix + (i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2) * b.column_stride;
    float upper = 0, lower = 0;
    for (int term = 0; term < 16; ++term) {
      const float x = float(column[term * b.term_stride]);
      upper += a.rows[0][term] * x;
      lower += a.rows[1][term] * x;
    }
    halves[i / 2][i % 2] += upper;
    halves[i / 2][2 + i % 2] += lower;
  }
}

#endif
