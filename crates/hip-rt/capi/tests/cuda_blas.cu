// cuBLAS against plain loops. The numbers are small integers, so that every sum is exact.

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>

#include <cmath>

#include "cuda_check.h"

// Each is a little over a tile or a slab, and each matrix has room for any operation's shape.
constexpr int m = 67, n = 70, k = 35, leading = 72, room = leading * leading;

template <class T> T* numbers(int seed) {
  T* data = managed<T>(2 * room);
  for (int i = 0; i < 2 * room; ++i) data[i] = T(float((i * seed + i / 7) % 5 - 2));
  return data;
}

template <class T> double entry(const T* a, cublasOperation_t op_a, const T* b, cublasOperation_t op_b, int i, int j) {
  double sum = 0;
  for (int l = 0; l < k; ++l) {
    sum += float(a[op_a ? l + i * leading : i + l * leading]) * float(b[op_b ? j + l * leading : l + j * leading]);
  }
  return sum;
}

template <class In, class Out, class Factor>
void batches(cublasHandle_t handle, cudaDataType in, cudaDataType out, cublasComputeType_t compute) {
  const In *a = numbers<In>(3), *b = numbers<In>(7);
  const Out* before = numbers<Out>(11);
  const Factor alpha = 2.0f, beta = -1.0f;
  for (int ops = 0; ops < 4; ++ops) {
    const auto op_a = cublasOperation_t(ops & 1), op_b = cublasOperation_t(ops >> 1);
    Out* c = numbers<Out>(11);
    OK(cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, &alpha, a, in, leading, room, b, in, leading, 0,
                                  &beta, c, out, leading, room, 2, compute, CUBLAS_GEMM_DEFAULT));
    OK(cudaDeviceSynchronize());
    for (int at = 0; at < 2 * room; ++at) {
      const int i = at % leading, j = at % room / leading;
      const double old = float(before[at]);
      GIVES(i < m && j < n ? 2 * entry(a + at / room * room, op_a, b, op_b, i, j) - old : old, float(c[at]));
    }
  }
}

void zero_does_not_read_and_bad_shapes_are_refused(cublasHandle_t handle) {
  const float *a = numbers<float>(3), one = 1, zero = 0;
  float* c = managed<float>(1);
  *c = NAN;
  OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, 1, a, 1, &zero, c, 1));
  OK(cudaDeviceSynchronize());
  GIVES(4, *c);
  GIVES(CUBLAS_STATUS_INVALID_VALUE, cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 1, &one, a, 1, a, 1, &zero, c, 2));
}

void vectors(cublasHandle_t handle) {
  const double given[] = {1, 2, 3, 4, 5, 6}, two = 2, one = 1;
  double *x = managed<double>(6), *y = managed<double>(3), found[3], sum;
  OK(cublasSetVector(6, sizeof(double), given, 1, x, 1));
  OK(cublasDcopy(handle, 3, x, -2, y, 1));                                 // 5 3 1
  OK(cublasDaxpy(handle, 3, &two, x, 1, y, 1));                            // 7 7 7
  OK(cublasDscal(handle, 2, &two, y, 2));                                  // 14 7 14
  OK(cublasDgemv(handle, CUBLAS_OP_T, 2, 3, &one, x, 2, x, 1, &one, y, 1));  // 19 18 31
  OK(cublasGetVector(3, sizeof(double), y, 1, found, 1));
  CHECK(found[0] == 19 && found[1] == 18 && found[2] == 31);
  OK(cublasDdot(handle, 3, x, 2, y, 1, &sum));
  GIVES(19 + 54 + 155, sum);
}

void lu_swaps_rows_and_finds_a_zero_pivot(cublasHandle_t handle) {
  // Two matrices of 2 by 2, with a gap after each column. The second is singular.
  const double given[] = {1, 4, 9, 3, 8, 9, 2, 1, 9, 4, 2, 9};
  const double swapped[] = {4, 0.25, 9, 8, 1, 9, 2, 0.5, 9, 4, 0, 9}, in_order[] = {1, 4, 9, 3, -4, 9};
  double *a = managed<double>(12), **each = managed<double*>(2);
  int *pivots = managed<int>(4), *info = managed<int>(2);
  each[0] = a, each[1] = a + 6;
  OK(cublasSetVector(12, sizeof(double), given, 1, a, 1));
  OK(cublasDgetrfBatched(handle, 2, each, 3, pivots, info, 2));
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < 12; ++i) GIVES(swapped[i], a[i]);
  CHECK(pivots[0] == 2 && pivots[1] == 2 && pivots[2] == 1 && pivots[3] == 2 && info[0] == 0 && info[1] == 2);
  OK(cublasSetVector(6, sizeof(double), given, 1, a, 1));
  OK(cublasDgetrfBatched(handle, 2, each, 3, nullptr, info, 1));
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < 6; ++i) GIVES(in_order[i], a[i]);
  GIVES(CUBLAS_STATUS_INVALID_VALUE, cublasDgetrfBatched(handle, -1, each, 3, pivots, info, 2));
}

void a_product_takes_a_bias_and_an_activation() {
  const float *a = numbers<float>(3), *b = numbers<float>(7), *bias = numbers<float>(11), alpha = 0.25, zero = 0;
  float* d = managed<float>(room);
  const cublasOperation_t transposed = CUBLAS_OP_T;
  const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_GELU_BIAS;
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t matmul;
  cublasLtMatrixLayout_t of_a, of_b, of_d;
  OK(cublasLtCreate(&handle));
  OK(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  OK(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
  OK(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  OK(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
  OK(cublasLtMatrixLayoutCreate(&of_a, CUDA_R_32F, k, m, leading));
  OK(cublasLtMatrixLayoutCreate(&of_b, CUDA_R_32F, k, n, leading));
  OK(cublasLtMatrixLayoutCreate(&of_d, CUDA_R_32F, m, n, m));
  OK(cublasLtMatmul(handle, matmul, &alpha, a, of_a, b, of_b, &zero, d, of_d, d, of_d, nullptr, nullptr, 0, 0));
  OK(cudaDeviceSynchronize());
  for (int at = 0; at < m * n; ++at) {
    const double x = entry(a, transposed, b, CUBLAS_OP_N, at % m, at / m) / 4 + bias[at % m];
    CHECK(fabs(d[at] - x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)))) < 1e-4);
  }
}

int main() {
  cublasHandle_t handle;
  OK(cublasCreate(&handle));
  batches<float, float, float>(handle, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  batches<double, double, double>(handle, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F);
  batches<__half, __half, __half>(handle, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
  batches<__nv_bfloat16, float, float>(handle, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  zero_does_not_read_and_bad_shapes_are_refused(handle);
  vectors(handle);
  lu_swaps_rows_and_finds_a_zero_pivot(handle);
  OK(cublasDestroy(handle));
  a_product_takes_a_bias_and_an_activation();
}
