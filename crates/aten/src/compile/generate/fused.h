// What generated kernels are made of.
//
// A thread has N positions of its loop, in pieces of V neighbours. A value that differs among them is an
// array of N. `tile` says which positions those are, and combines values over the threads of a row.
#pragma once

#include "aten/collective.h"
#include "aten/common.h"
#include "c10/fault.h"

using namespace aten;

#define EACH _Pragma("unroll") for (int k = 0; k < N; ++k)
#define EACH_PIECE _Pragma("unroll") for (int k = 0; k < N; k += V)

// For a loop with no rows, of COLUMNS pieces.
template <class Int, int V, int N, int THREADS, int64_t COLUMNS> struct Run {
  static constexpr int PER_BLOCK = THREADS * N / V;
  Int block;

  ATEN_INLINE Int column(int k) const { return block * PER_BLOCK + k / V * THREADS + threadIdx.x; }
  ATEN_INLINE bool has_row() const { return true; }
  ATEN_INLINE bool has(int k) const { return COLUMNS % PER_BLOCK == 0 || column(k) < COLUMNS; }
};

// For ROWS rows of COLUMNS pieces, each in the registers of WIDTH threads. A thread past the last row has no
// positions, and still takes part in what the threads do together.
template <class Int, int V, int N, int THREADS, int WIDTH, int64_t ROWS, int COLUMNS> struct Rows {
  static constexpr int HEIGHT = THREADS / WIDTH, LENGTH = COLUMNS * V;
  Int row;

  ATEN_INLINE explicit Rows(Int block) : row(block * HEIGHT + threadIdx.x / WIDTH) {}

  static ATEN_INLINE Int column(int k) { return k / V * WIDTH + threadIdx.x % WIDTH; }
  ATEN_INLINE bool has_row() const { return ROWS % HEIGHT == 0 || row < ROWS; }
  ATEN_INLINE bool has(int k) const { return has_row() && ((k / V + 1) * WIDTH <= COLUMNS || column(k) < COLUMNS); }
  ATEN_INLINE bool leads() const { return has_row() && threadIdx.x % WIDTH == 0; }

  // Combines each of the values over the row's threads, and gives all of them the results.
  template <class A, int M, class Combine> static ATEN_INLINE void reduce(A (&values)[M], Combine combine) {
    const int warp = warp_size();
#pragma unroll
    for (int i = 0; i < M; ++i) values[i] = warp_reduce(values[i], combine, WIDTH < warp ? WIDTH : warp);
    if constexpr (WIDTH > 32) {
      if (WIDTH <= warp) return;
      __shared__ A of_warp[THREADS / 32][M];
      const int warps = WIDTH / warp, first = threadIdx.x / WIDTH * warps;
      __syncthreads();
#pragma unroll
      for (int i = 0; i < M; ++i) {
        if (threadIdx.x % warp == 0) of_warp[threadIdx.x / warp][i] = values[i];
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < M; ++i) {
        values[i] = of_warp[first][i];
        for (int other = 1; other < warps; ++other) values[i] = combine(values[i], of_warp[first + other][i]);
      }
    }
  }

  // Divides x, less its mean if it is to be Centered, by its deviation. See Note [Rescaling a row].
  template <bool Centered, class A> ATEN_INLINE void normalize(A (&x)[N], A eps) const {
    // The mean is `rough + rest`. Summing the distances from the first keeps its rounding from showing.
    A rough = 0, rest = 0, spread;
    const auto measure = [&] {
      if constexpr (Centered) {
        A total[1] = {};
        EACH total[0] += has(k) ? x[k] : 0;
        reduce(total, Sum{});
        rough = total[0] / LENGTH;
      }
      A sums[1 + Centered] = {};
      EACH if (has(k)) {
        sums[0] += (x[k] - rough) * (x[k] - rough);
        if constexpr (Centered) sums[1] += x[k] - rough;
      }
      reduce(sums, Sum{});
      if constexpr (Centered) rest = sums[1] / LENGTH;
      spread = sums[0] / LENGTH - rest * rest;
      spread = spread < 0 ? 0 : spread;
    };
    measure();
    if constexpr (is_same<A, float>) {
      const bool is_tiny = spread + eps < 0x1p-100f && fabs(rough) < 0x1p-20f;
      const float scale = !(spread < INFINITY) ? 0x1p-90f : is_tiny ? 0x1p90f : 1;
      if (WIDTH <= warp_size() ? __any(scale != 1) : __syncthreads_or(scale != 1)) {
        EACH x[k] *= scale;
        eps = eps * scale * scale;
        measure();
      }
    }
    const A factor = rsqrt(spread + eps);
    EACH x[k] = (Centered ? x[k] - rough - rest : x[k]) * factor;
  }

  // Adds up the sums that the block's rows of threads hold for each column, and stores them as one line.
  template <class A> static ATEN_INLINE void store_sums(A* line, const A (&sums)[N]) {
    __shared__ A held[V][THREADS];
    EACH_PIECE {
      __syncthreads();
#pragma unroll
      for (int lane = 0; lane < V; ++lane) held[lane][threadIdx.x] = sums[k + lane];
      __syncthreads();
      for (int at = threadIdx.x; at < WIDTH * V && k * WIDTH + at < LENGTH; at += THREADS) {
        A total = 0;
        for (int team = 0; team < HEIGHT; ++team) total += held[at % V][team * WIDTH + at / V];
        line[k * WIDTH + at] = total;
      }
    }
  }
};

// N elements that were loaded V at a time, or zeros. They stay in whole words until they are used.
template <class E, int V, int N> struct Pieces {
  using Piece = Words<Vector<E, V>>;
  Piece words[N / V] = {};

  ATEN_INLINE void load(int k, const E* from) { words[k / V] = *reinterpret_cast<const Piece*>(from); }
  ATEN_INLINE E operator[](int k) const {
    if constexpr (is_same<E, __hip_bfloat16>) return E::from_bits(words[k / V][k % V / 2] >> k % 2 * 16);
    else return bit_cast<Vector<E, V>>(words[k / V])[k % V];
  }
};

// One value for all positions.
template <class E> struct Same {
  E value;
  ATEN_INLINE E operator[](int) const { return value; }
};

template <int V, class E, class Values> ATEN_INLINE void store_piece(E* to, const Values& values, int k) {
  Vector<E, V> piece;
#pragma unroll
  for (int lane = 0; lane < V; ++lane) piece[lane] = values[k + lane];
  store_vector(to, piece);
}

// `convert`. NVIDIA's GPUs round a pair of floats to 16 bits several times as fast as a single one.
template <class To, class From> ATEN_INLINE To to(From x) {
#if __CUDA_ARCH__ >= 800
  if constexpr (is_same<To, __hip_bfloat16> && is_same<From, float>) {
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(x), "f"(0.f));
    return To::from_bits(pair >> 16);
  } else
#endif
    return convert<To>(x);
}

// The value itself. No compiler knows that `zero` is, so none can contract the op before with the op after.
ATEN_INLINE float rounded(float x, uint32_t zero) { return __uint_as_float(__float_as_uint(x) ^ zero); }
ATEN_INLINE double rounded(double x, uint32_t zero) { return __longlong_as_double(__double_as_longlong(x) ^ zero); }

// Follows indices, and remembers one that is out of range.
struct Checker {
  int64_t bad_index = 0, its_size = 0;

  // The offset that an index leads to, after an `earlier` one. It is negative if there is none.
  ATEN_INLINE int64_t operator()(bool has, int64_t size, int64_t stride, bool wraps, int64_t given, int64_t earlier = 0) {
    const int64_t index = wraps && given < 0 ? given + size : given;
    const bool is_inside = uint64_t(index) < uint64_t(size);
    if (has && !is_inside) bad_index = given, its_size = size;
    return has && is_inside && earlier >= 0 ? earlier + index * stride : -1;
  }

  ATEN_INLINE void report(c10::Fault* fault) const {
    if (its_size != 0) c10::report(fault, "index {} is out of range for size {}", bad_index, its_size);
  }
};

// The first half of `await_previous_kernel`. A kernel may load what no node writes between the two.
ATEN_INLINE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
