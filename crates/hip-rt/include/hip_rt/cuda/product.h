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

constexpr int tile = 32;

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
  Real sums[tile][tile] = {}, slice[tile] = {};
  // As in BLAS, a factor of zero means that its matrices are not read.
  for (long long k = 0; p.alpha != 0 && k < p.depth; ++k) {
    for (int i = 0; i < rows; ++i) slice[i] = p.a.read<Real>(batch, top + i, k);
    for (int j = 0; j < columns; ++j) {
      const Real factor = p.b.read<Real>(batch, k, left + j);
      for (int i = 0; i < tile; ++i) sums[j][i] += slice[i] * factor;
    }
  }
  for (int j = 0; j < columns; ++j) {
    for (int i = 0; i < rows; ++i) {
      Real value = Real(p.alpha) * sums[j][i];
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
