// cuBLAS's common functions for real numbers, for C++17. They run on the emulated device, take their
// factors from the host, and never round more than their types ask.
#pragma once

#define CUBLAS_API_H_

#include <cuda_runtime.h>
#include <hip_rt/cuda/factorise.h>
#include <hip_rt/cuda/product.h>

typedef enum {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_ARCH_MISMATCH = 8,
  CUBLAS_STATUS_MAPPING_ERROR = 11,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_INTERNAL_ERROR = 14,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
  CUBLAS_STATUS_LICENSE_ERROR = 16,
} cublasStatus_t;

typedef enum { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1, CUBLAS_OP_C = 2 } cublasOperation_t;

typedef enum { CUBLAS_GEMM_DEFAULT = -1, CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99 } cublasGemmAlgo_t;

typedef enum {
  CUBLAS_DEFAULT_MATH = 0,
  CUBLAS_TENSOR_OP_MATH = 1,
  CUBLAS_PEDANTIC_MATH = 2,
  CUBLAS_TF32_TENSOR_OP_MATH = 3,
} cublasMath_t;

typedef enum {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_16F_PEDANTIC = 65,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_PEDANTIC = 69,
  CUBLAS_COMPUTE_64F = 70,
  CUBLAS_COMPUTE_64F_PEDANTIC = 71,
  CUBLAS_COMPUTE_32F_FAST_16F = 74,
  CUBLAS_COMPUTE_32F_FAST_16BF = 75,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
} cublasComputeType_t;

typedef struct cublasContext {
  hipStream_t stream;
  cublasMath_t math;
}* cublasHandle_t;

namespace hip_rt::blas {

template <class T> constexpr cudaDataType type_of = sizeof(T) == 8 ? CUDA_R_64F : sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_16F;

// The type of alpha and beta.
inline cudaDataType factor_type(cublasComputeType_t compute) {
  if (compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC) return CUDA_R_16F;
  return compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC ? CUDA_R_64F : CUDA_R_32F;
}

inline double factor(const void* value, cudaDataType type) { return Matrix{value, type, 0, 0}.read<double>(0, 0, 0); }

// A matrix that is stored by columns, after an operation.
inline Matrix operand(cublasOperation_t op, const void* data, cudaDataType type, long long leading, long long batch_step = 0) {
  return op == CUBLAS_OP_N ? Matrix{data, type, 1, leading, batch_step} : Matrix{data, type, leading, 1, batch_step};
}

// Whether the stored columns of an operand of this shape do not overlap.
inline bool fits(cublasOperation_t op, long long rows, long long columns, long long leading) {
  return unsigned(op) <= CUBLAS_OP_C && rows >= 0 && columns >= 0 && leading >= max(1, op == CUBLAS_OP_N ? rows : columns);
}

// With a negative step, BLAS starts at the far end.
template <class T> Matrix column(const T* data, long long count, long long step) {
  return {step < 0 && count > 0 ? data - (count - 1) * step : data, type_of<T>, step, 0};
}

inline cublasStatus_t launched(hipError_t status) {
  return status == hipSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

inline cublasStatus_t run(const Product& product, hipStream_t stream) { return launched(launch(product, stream)); }

inline cublasStatus_t copied(hipError_t status) {
  return status == hipSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_MAPPING_ERROR;
}

}  // namespace hip_rt::blas

#define HIP_RT_REQUIRE(valid)                        \
  using namespace hip_rt::blas;                      \
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED; \
  if (!(valid)) return CUBLAS_STATUS_INVALID_VALUE

// Handles

inline cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  HIP_RT_REQUIRE(true);
  *handle = new cublasContext{};
  return CUBLAS_STATUS_SUCCESS;
}

#define HIP_RT_ON_HANDLE(valid, action) \
  {                                     \
    HIP_RT_REQUIRE(valid);              \
    action;                             \
    return CUBLAS_STATUS_SUCCESS;       \
  }
inline cublasStatus_t cublasDestroy(cublasHandle_t handle) HIP_RT_ON_HANDLE(true, delete handle)
inline cublasStatus_t cublasSetStream(cublasHandle_t handle, hipStream_t stream) HIP_RT_ON_HANDLE(true, handle->stream = stream)
inline cublasStatus_t cublasGetStream(cublasHandle_t handle, hipStream_t* stream) HIP_RT_ON_HANDLE(stream, *stream = handle->stream)
inline cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) HIP_RT_ON_HANDLE(true, handle->math = math)
inline cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* math) HIP_RT_ON_HANDLE(math, *math = handle->math)
#undef HIP_RT_ON_HANDLE

// Copies between the host and the device

#define HIP_RT_COPIES(Way, kind)                                                                     \
  inline cublasStatus_t cublas##Way##Matrix(int rows, int columns, int size, const void* from,       \
                                            int from_step, void* to, int to_step) {                  \
    if (min(rows, columns) < 0 || min(size, min(from_step, to_step)) <= 0) return CUBLAS_STATUS_INVALID_VALUE; \
    const size_t bytes = size;                                                                       \
    return hip_rt::blas::copied(hipMemcpy2D(to, to_step * bytes, from, from_step * bytes, rows * bytes, columns, kind)); \
  }                                                                                                  \
  inline cublasStatus_t cublas##Way##Vector(int count, int size, const void* from, int from_step,    \
                                            void* to, int to_step) {                                 \
    return cublas##Way##Matrix(1, count, size, from, from_step, to, to_step);                        \
  }
HIP_RT_COPIES(Set, hipMemcpyHostToDevice)
HIP_RT_COPIES(Get, hipMemcpyDeviceToHost)
#undef HIP_RT_COPIES

// Products of matrices

inline cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType type_a, int lda, long long step_a, const void* b,
    cudaDataType type_b, int ldb, long long step_b, const void* beta, void* c, cudaDataType type_c,
    int ldc, long long step_c, int batches, cublasComputeType_t compute, cublasGemmAlgo_t) {
  HIP_RT_REQUIRE(alpha && beta && batches >= 0 && fits(op_a, m, k, lda) && fits(op_b, k, n, ldb) &&
                 fits(CUBLAS_OP_N, m, n, ldc));
  const cudaDataType factors = factor_type(compute);
  // Only a sum in float takes operands of other types, and it widens them or keeps their type.
  const bool mixes = factors == CUDA_R_32F && type_a != CUDA_R_64F && (type_c == type_a || type_c == factors);
  if (type_a != type_b || !(mixes || (type_a == factors && type_c == factors))) return CUBLAS_STATUS_NOT_SUPPORTED;
  const Matrix result = operand(CUBLAS_OP_N, c, type_c, ldc, step_c);
  return run({m, n, k, batches, factor(alpha, factors), factor(beta, factors), operand(op_a, a, type_a, lda, step_a),
              operand(op_b, b, type_b, ldb, step_b), result, result}, handle->stream);
}

inline cublasStatus_t cublasGemmEx(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType type_a, int lda, const void* b, cudaDataType type_b,
    int ldb, const void* beta, void* c, cudaDataType type_c, int ldc, cublasComputeType_t compute,
    cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0,
                                    beta, c, type_c, ldc, 0, 1, compute, algorithm);
}

#define HIP_RT_GEMM(Letter, T, compute)                                                              \
  inline cublasStatus_t cublas##Letter##gemmStridedBatched(                                          \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,    \
      const T* alpha, const T* a, int lda, long long step_a, const T* b, int ldb, long long step_b,  \
      const T* beta, T* c, int ldc, long long step_c, int batches) {                                 \
    constexpr cudaDataType type = hip_rt::blas::type_of<T>;                                          \
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, step_a, b,   \
                                      type, ldb, step_b, beta, c, type, ldc, step_c, batches,        \
                                      compute, CUBLAS_GEMM_DEFAULT);                                 \
  }                                                                                                  \
  inline cublasStatus_t cublas##Letter##gemm(                                                        \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,    \
      const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {      \
    return cublas##Letter##gemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, \
                                              0, beta, c, ldc, 0, 1);                                \
  }
HIP_RT_GEMM(H, __half, CUBLAS_COMPUTE_16F)
HIP_RT_GEMM(S, float, CUBLAS_COMPUTE_32F)
HIP_RT_GEMM(D, double, CUBLAS_COMPUTE_64F)
#undef HIP_RT_GEMM

// LU factorisation

#define HIP_RT_GETRF(Letter, T)                                                                      \
  inline cublasStatus_t cublas##Letter##getrfBatched(cublasHandle_t handle, int n, T* const a[],     \
                                                     int lda, int* pivots, int* info, int batches) { \
    HIP_RT_REQUIRE(batches >= 0 && fits(CUBLAS_OP_N, n, n, lda));                                    \
    if (n == 0 || batches == 0) return CUBLAS_STATUS_SUCCESS;                                        \
    if (!a || !info) return CUBLAS_STATUS_INVALID_VALUE;                                             \
    void* arguments[] = {&n, &a, &lda, &pivots, &info};                                              \
    return launched(hipLaunchKernel(factorise<T>, dim3(batches), dim3(1), arguments, 0, handle->stream)); \
  }
HIP_RT_GETRF(S, float)
HIP_RT_GETRF(D, double)
#undef HIP_RT_GETRF

// Vectors, each function as a product of thin matrices

#define HIP_RT_VECTOR_FUNCTIONS(Letter, T)                                                           \
  inline cublasStatus_t cublas##Letter##gemv(cublasHandle_t handle, cublasOperation_t op, int m,     \
                                             int n, const T* alpha, const T* a, int lda, const T* x, \
                                             int step_x, const T* beta, T* y, int step_y) {          \
    HIP_RT_REQUIRE(alpha && beta && step_x && step_y && unsigned(op) <= CUBLAS_OP_C && fits(CUBLAS_OP_N, m, n, lda)); \
    const int rows = op == CUBLAS_OP_N ? m : n, depth = op == CUBLAS_OP_N ? n : m;                   \
    const Matrix result = column(y, rows, step_y);                                                   \
    return run({rows, 1, depth, depth > 0, *alpha, *beta, operand(op, a, type_of<T>, lda),           \
                column(x, depth, step_x), result, result}, handle->stream);                          \
  }                                                                                                  \
  inline cublasStatus_t cublas##Letter##axpy(cublasHandle_t handle, int n, const T* alpha,           \
                                             const T* x, int step_x, T* y, int step_y) {             \
    HIP_RT_REQUIRE(alpha);                                                                           \
    const Matrix result = column(y, n, step_y);                                                      \
    return run({max(n, 0), 1, 0, 1, 0, *alpha, {}, {}, column(x, n, step_x), result, result}, handle->stream); \
  }                                                                                                  \
  inline cublasStatus_t cublas##Letter##copy(cublasHandle_t handle, int n, const T* x, int step_x,   \
                                             T* y, int step_y) {                                     \
    HIP_RT_REQUIRE(true);                                                                            \
    return run({max(n, 0), 1, 0, 1, 0, 1, {}, {}, column(x, n, step_x), column(y, n, step_y)}, handle->stream); \
  }                                                                                                  \
  inline cublasStatus_t cublas##Letter##scal(cublasHandle_t handle, int n, const T* alpha, T* x,     \
                                             int step) {                                             \
    HIP_RT_REQUIRE(alpha);                                                                           \
    const Matrix all = column(x, n, step);                                                           \
    return run({max(n, 0), 1, 0, step > 0, 0, *alpha, {}, {}, all, all}, handle->stream);            \
  }                                                                                                  \
  inline cublasStatus_t cublas##Letter##dot(cublasHandle_t handle, int n, const T* x, int step_x,    \
                                            const T* y, int step_y, T* result) {                     \
    HIP_RT_REQUIRE(result);                                                                          \
    double* sum;                                                                                     \
    /* The result is needed at once, so this finds a capture first. */                               \
    if (hipStreamSynchronize(handle->stream) != hipSuccess ||                                        \
        hipHostMalloc(reinterpret_cast<void**>(&sum), sizeof *sum, 0) != hipSuccess) {               \
      return CUBLAS_STATUS_EXECUTION_FAILED;                                                         \
    }                                                                                                \
    const Matrix row = {column(x, n, step_x).data, type_of<T>, 0, step_x}, total = column(sum, 1, 1); \
    const bool done =                                                                                \
        launch({1, 1, n, 1, 1, 0, row, column(y, n, step_y), total, total}, handle->stream) == hipSuccess && \
        hipStreamSynchronize(handle->stream) == hipSuccess;                                          \
    *result = *sum;                                                                                  \
    hipHostFree(sum);                                                                                \
    return done ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;                            \
  }
HIP_RT_VECTOR_FUNCTIONS(S, float)
HIP_RT_VECTOR_FUNCTIONS(D, double)
#undef HIP_RT_VECTOR_FUNCTIONS
#undef HIP_RT_REQUIRE
