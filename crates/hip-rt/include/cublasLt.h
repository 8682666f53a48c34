// cuBLASLt's product of matrices that are stored by columns, with a bias and an activation.
#pragma once

#include <cublas_v2.h>

typedef enum {
  CUBLASLT_EPILOGUE_DEFAULT = 1,
  CUBLASLT_EPILOGUE_RELU = 2,
  CUBLASLT_EPILOGUE_BIAS = 4,
  CUBLASLT_EPILOGUE_RELU_BIAS = 6,
  CUBLASLT_EPILOGUE_GELU = 32,
  CUBLASLT_EPILOGUE_GELU_BIAS = 36,
} cublasLtEpilogue_t;

typedef enum {
  CUBLASLT_MATMUL_DESC_TRANSA = 3,
  CUBLASLT_MATMUL_DESC_TRANSB = 4,
  CUBLASLT_MATMUL_DESC_EPILOGUE = 7,
  CUBLASLT_MATMUL_DESC_BIAS_POINTER = 8,
} cublasLtMatmulDescAttributes_t;

typedef enum {
  CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 5,
  CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6,
} cublasLtMatrixLayoutAttribute_t;

typedef enum { CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1 } cublasLtMatmulPreferenceAttributes_t;

typedef struct cublasLtContext {}* cublasLtHandle_t;

typedef struct cublasLtMatmulDesc {
  cudaDataType factors;
  cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
}* cublasLtMatmulDesc_t;

typedef struct cublasLtMatrixLayout {
  cudaDataType type;
  long long rows, columns, leading, batch_step = 0;
  int batches = 1;
}* cublasLtMatrixLayout_t;

typedef struct cublasLtMatmulPreference {
  uint64_t workspace = 0;
}* cublasLtMatmulPreference_t;

// There is one algorithm, which needs no workspace.
struct cublasLtMatmulAlgo_t {
  uint64_t data[8];
};

struct cublasLtMatmulHeuristicResult_t {
  cublasLtMatmulAlgo_t algo;
  size_t workspaceSize;
  cublasStatus_t state;
  float wavesCount;
  int reserved[4];
};

namespace hip_rt::blas {

template <class T> cublasStatus_t create(T** handle, T value = {}) {
  if (handle) *handle = new T(value);
  return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

template <class T> cublasStatus_t destroy(T* handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

template <class T, class Field> cublasStatus_t set(T* handle, Field T::*field, const void* value, size_t size) {
  if (!handle || !value || size != sizeof(Field)) return CUBLAS_STATUS_INVALID_VALUE;
  memcpy(&(handle->*field), value, size);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace hip_rt::blas

inline cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return hip_rt::blas::create(handle); }
inline cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return hip_rt::blas::destroy(handle); }

inline cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* matmul, cublasComputeType_t, cudaDataType factors) {
  return hip_rt::blas::create(matmul, {factors});
}
inline cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmul) { return hip_rt::blas::destroy(matmul); }
inline cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmul, cublasLtMatmulDescAttributes_t attribute,
                                                     const void* value, size_t size) {
  using hip_rt::blas::set;
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return set(matmul, &cublasLtMatmulDesc::op_a, value, size);
    case CUBLASLT_MATMUL_DESC_TRANSB: return set(matmul, &cublasLtMatmulDesc::op_b, value, size);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return set(matmul, &cublasLtMatmulDesc::epilogue, value, size);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set(matmul, &cublasLtMatmulDesc::bias, value, size);
  }
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

inline cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                                 uint64_t columns, int64_t leading) {
  return hip_rt::blas::create(layout, {type, static_cast<long long>(rows), static_cast<long long>(columns), leading});
}
inline cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return hip_rt::blas::destroy(layout); }
inline cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute,
                                                       const void* value, size_t size) {
  using hip_rt::blas::set;
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return set(layout, &cublasLtMatrixLayout::batches, value, size);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return set(layout, &cublasLtMatrixLayout::batch_step, value, size);
  }
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

inline cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return hip_rt::blas::create(preference);
}
inline cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return hip_rt::blas::destroy(preference);
}
inline cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                           cublasLtMatmulPreferenceAttributes_t attribute,
                                                           const void* value, size_t size) {
  if (attribute != CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return CUBLAS_STATUS_NOT_SUPPORTED;
  return hip_rt::blas::set(preference, &cublasLtMatmulPreference::workspace, value, size);
}

inline cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatmulPreference_t, int room,
                                                     cublasLtMatmulHeuristicResult_t* results, int* count) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (room <= 0 || !results || !count) return CUBLAS_STATUS_INVALID_VALUE;
  *results = {};
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul, const void* alpha,
                                     const void* a, cublasLtMatrixLayout_t of_a, const void* b, cublasLtMatrixLayout_t of_b,
                                     const void* beta, const void* c, cublasLtMatrixLayout_t of_c, void* d,
                                     cublasLtMatrixLayout_t of_d, const cublasLtMatmulAlgo_t*, void*, size_t,
                                     hipStream_t stream) {
  using namespace hip_rt::blas;
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!matmul || !alpha || !beta || !of_a || !of_b || !of_c || !of_d) return CUBLAS_STATUS_INVALID_VALUE;
  const long long m = of_d->rows, n = of_d->columns, k = matmul->op_a == CUBLAS_OP_N ? of_a->columns : of_a->rows;
  const bool has_bias = matmul->epilogue & CUBLASLT_EPILOGUE_BIAS;
  bool valid = of_d->batches >= 0 && (matmul->bias || !has_bias);
  const auto matrix = [&](cublasOperation_t op, const void* data, cublasLtMatrixLayout_t of, long long rows, long long columns) {
    const bool plain = op == CUBLAS_OP_N;
    valid &= of->rows == (plain ? rows : columns) && of->columns == (plain ? columns : rows) &&
             of->batches == of_d->batches && fits(op, rows, columns, of->leading);
    return operand(op, data, of->type, of->leading, of->batch_step);
  };
  const Product product = {
      m, n, k, of_d->batches, factor(alpha, matmul->factors), factor(beta, matmul->factors),
      matrix(matmul->op_a, a, of_a, m, k), matrix(matmul->op_b, b, of_b, k, n),
      matrix(CUBLAS_OP_N, c, of_c, m, n), matrix(CUBLAS_OP_N, d, of_d, m, n),
      {has_bias ? matmul->bias : nullptr, of_d->type, 1, 0},
      matmul->epilogue & CUBLASLT_EPILOGUE_GELU ? Activation::Gelu
          : matmul->epilogue & CUBLASLT_EPILOGUE_RELU ? Activation::Relu : Activation::None};
  return valid ? run(product, stream) : CUBLAS_STATUS_INVALID_VALUE;
}
