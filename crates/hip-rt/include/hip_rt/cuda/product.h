// The one kernel behind cuBLAS's functions: D = activation(alpha A B + beta C + bias).
#pragma once

#include <cuda_bf16.h>

typedef enum cudaDataType_t {
  CUDA_R_32F = 0,
  CUDA_R_64F = 1,
  CUDA_R_16F = 2,
  CUDA_R_16BF = 14,
} cudaDataType_t, cudaDataType;

namespace hip_rt::blas {

// The steps are in elements.
struct Matrix {
  const void* data;
  cudaDataType type;
  long long row_step, column_step, batch_step = 0;

  // Calls `use` with a typed pointer to an element.
  template <class Use> auto at(long long batch, long long row, long long column, Use use) const {
    const long long index = batch * batch_step + row * row_step + column * column_step;
    void* const start = const_cast<void*>(data);
    switch (type) {
      case CUDA_R_64F: return use(static_cast<double*>(start) + index);
      case CUDA_R_16F: return use(static_cast<__half*>(start) + index);
      case CUDA_R_16BF: return use(static_cast<__nv_bfloat16*>(start) + index);
      default: return use(static_cast<float*>(start) + index);
    }
  }

  template <class Real> Real read(long long batch, long long row, long long column) const {
    return at(batch, row, column, [](auto* element) { return static_cast<Real>(*element); });
  }
};

enum class Activation { None, Relu, Gelu };

struct Product {
  long long rows, columns, depth, batches;
  double alpha, beta;
  Matrix a, b, c, d;
  // A column, or null.
  Matrix bias = {};
  Activation activation = Activation::None;
};

// A tile of the result is `tile` by `tile`, and takes in `slab` terms of its sums at a time.
constexpr int tile = 64, slab = 32;

// Copies `count` rows from `top` on and `terms` columns from `first` on, a column after another.
template <class Real>
void gather(Real (*to)[tile], const Matrix& from, long long batch, long long top, long long first, int count, int terms) {
  from.at(batch, top, first, [&](auto* corner) {
    const long long down = from.row_step, across = from.column_step;
    // Either way, the reads follow each other in memory.
    if (across == 1) {
      for (int i = 0; i < count; ++i) {
        for (int k = 0; k < terms; ++k) to[k][i] = static_cast<Real>(corner[i * down + k]);
      }
    } else {
      for (int k = 0; k < terms; ++k) {
        for (int i = 0; i < count; ++i) to[k][i] = static_cast<Real>(corner[i * down + k * across]);
      }
    }
  });
}

// Adds up a patch at a time, which is small enough to stay in any host's vector registers.
template <class Real>
void accumulate(Real (*sums)[tile], const Real (*a)[tile], const Real (*b)[tile], int rows, int columns, int terms) {
  typedef Real Vector __attribute__((vector_size(16), aligned(sizeof(Real)), may_alias));
  constexpr int lanes = sizeof(Vector) / sizeof(Real), down = 4, across = 2;
  for (int left = 0; left < columns; left += across) {
    for (int top = 0; top < rows; top += down * lanes) {
      Vector patch[across][down] = {};
      for (int k = 0; k < terms; ++k) {
#pragma GCC unroll 8
        for (int at = 0; at < across * down; ++at) {
          const int i = at % down, j = at / down;
          patch[j][i] += reinterpret_cast<const Vector*>(a[k] + top)[i] * b[k][left + j];
        }
      }
#pragma GCC unroll 8
      for (int at = 0; at < across * down; ++at) {
        const int i = at % down, j = at / down;
        reinterpret_cast<Vector*>(sums[left + j] + top)[i] += patch[j][i];
      }
    }
  }
}

template <class Real> Real activate(Activation activation, Real x) {
  if (activation == Activation::Relu) return x < 0 ? 0 : x;
  if (activation == Activation::None) return x;
  // cuBLASLt's GELU is the approximation by tanh.
  return x / 2 * (1 + std::tanh(Real(M_2_SQRTPI * M_SQRT1_2) * (x + Real(0.044715) * x * x * x)));
}

// Each block is one thread, and makes one tile of the result.
template <class Real> void multiply(Product p) {
  const long long down = (p.rows + tile - 1) / tile, across = (p.columns + tile - 1) / tile;
  const long long top = blockIdx.x % down * tile, left = blockIdx.x / down % across * tile;
  const long long batch = blockIdx.x / down / across;
  const int rows = min(tile, p.rows - top), columns = min(tile, p.columns - left);
  const Matrix b_transposed = {p.b.data, p.b.type, p.b.column_step, p.b.row_step, p.b.batch_step};
  // As in BLAS, a factor of zero means that its matrices are not read.
  const bool has_terms = p.alpha != 0 && p.depth > 0;
  Real sums[tile][tile];
  if (has_terms) {
    Real a[slab][tile] = {}, b[slab][tile] = {};
    __builtin_memset(sums, 0, sizeof sums);
    for (long long k = 0; k < p.depth; k += slab) {
      const int terms = min(slab, p.depth - k);
      gather(a, p.a, batch, top, k, rows, terms);
      gather(b, b_transposed, batch, left, k, columns, terms);
      accumulate(sums, a, b, rows, columns, terms);
    }
  }
  for (int j = 0; j < columns; ++j) {
    for (int i = 0; i < rows; ++i) {
      Real value = has_terms ? Real(p.alpha) * sums[j][i] : 0;
      if (p.beta != 0) value += Real(p.beta) * p.c.read<Real>(batch, top + i, left + j);
      if (p.bias.data) value += p.bias.read<Real>(0, top + i, 0);
      p.d.at(batch, top + i, left + j, [&](auto* element) { *element = activate(p.activation, value); });
    }
  }
}

// Sums in double for a result of that type, and in float for all others.
inline hipError_t launch(Product product, hipStream_t stream) {
  const long long tiles = (product.rows + tile - 1) / tile * ((product.columns + tile - 1) / tile);
  if (tiles * product.batches == 0) return hipSuccess;
  if (tiles > INT_MAX / product.batches) return hipErrorInvalidConfiguration;
  void* arguments[] = {&product};
  const auto kernel = product.d.type == CUDA_R_64F ? multiply<double> : multiply<float>;
  return hipLaunchKernel(kernel, dim3(tiles * product.batches), dim3(1), arguments, 0, stream);
}

}  // namespace hip_rt::blas
