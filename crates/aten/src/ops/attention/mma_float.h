// The part of mma.h for float32. A tensor core reads only 11 bits of a float, so each is split into that
// and the rest, and three products take the place of one. They are within 2^-19 of it.
//
// One instruction has eight terms, of which thread l holds l % 4 and 4 + l % 4. Sums that become a `Left` hold
// 2 * (l % 4) and the next instead, so the `Right` that goes with them is read in that order too.
#pragma once

ATEN_INLINE Vector<T, 2> round_pair(float low, float high) { return {{low, high}}; }

struct Split {
  unsigned head, rest;

  Split() = default;
  ATEN_INLINE Split(float x) : head(__float_as_uint(x) & 0xffffe000) {
    rest = __float_as_uint(x - __uint_as_float(head));
  }
};

// For each eight terms: the first of the upper row and of the lower one, and then their second.
struct Left {
  Split terms[2][4];
};
// For each half of the columns: two of the first eight terms, and two of the others.
struct Right {
  Split terms[2][4];
};

// Each run of eight threads gives the addresses of the rows of one matrix of 8 x 4.
ATEN_INLINE void load_four(Split (&to)[4], const float* row, int offset) {
  unsigned words[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(unsigned(__cvta_generic_to_shared(row)) + 4 * offset));
#pragma unroll
  for (int i = 0; i < 4; ++i) to[i] = __uint_as_float(words[i]);
}

template <int Stride> ATEN_INLINE Left load_left(const T* tile, int down, int across) {
  const int lane = threadIdx.x % 32;
  Left a;
#pragma unroll
  for (int eight = 0; eight < 2; ++eight) {
    load_four(a.terms[eight], tile + lane % 16 * Stride + lane / 16 * 4, 16 * (down * Stride + across) + 8 * eight);
  }
  return a;
}

template <bool Transposed, int Stride>
ATEN_INLINE Right load_right(const T* tile, int down, int across) {
  const int lane = threadIdx.x % 32, corner = 16 * (down * Stride + across);
  Right b;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    if constexpr (Transposed) {
      load_four(b.terms[half], tile + lane % 8 * Stride + lane / 8 * 4, corner + 8 * half * Stride);
    } else {
      const T* own = tile + lane % 4 * 2 * Stride + lane / 4;
#pragma unroll
      for (int i = 0; i < 4; ++i) b.terms[half][i] = own[corner + (i / 2 * 8 + i % 2) * Stride + 8 * half];
    }
  }
  return b;
}

ATEN_INLINE Left round_to_left(const Sums* halves) {
  const Sums &x = halves[0], &y = halves[1];
  return {{{x[0], x[2], x[1], x[3]}, {y[0], y[2], y[1], y[3]}}};
}

#define MMA(of_a, of_b)                                                   \
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "               \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"   \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                    \
      : "r"(x[0].of_a), "r"(x[1].of_a), "r"(x[2].of_a), "r"(x[3].of_a), "r"(y[0].of_b), "r"(y[1].of_b))

// A tensor core rounds its sums towards zero, which would add up over a long row. So it starts from zero
// each time, with the small products first.
ATEN_INLINE void multiply_add(Sums* halves, const Left& a, const Right& b) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    Sums c = {};
#pragma unroll
    for (int eight = 0; eight < 2; ++eight) {
      const Split *x = a.terms[eight], *y = b.terms[half] + 2 * eight;
      MMA(rest, head);
      MMA(head, rest);
    }
#pragma unroll
    for (int eight = 0; eight < 2; ++eight) {
      const Split *x = a.terms[eight], *y = b.terms[half] + 2 * eight;
      MMA(head, head);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) halves[half][i] += c[i];
  }
}
