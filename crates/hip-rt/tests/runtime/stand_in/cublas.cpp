// cuBLAS MAJOR.MINOR, or with LT its cuBLASLt. They compute nothing, and refuse some products.

#include <stdio.h>

enum { Success, NotSupported = 15 };

#define SUCCEEDS(name) int name() { return Success; }

extern "C" {

#ifdef LT
int cublasLtGetProperty(int which, int* value) { return *value = which ? MINOR : MAJOR, Success; }
int cublasLtCreate(long* handle) { return *handle = 1, Success; }
// A layout is its number of columns.
int cublasLtMatrixLayoutCreate(long* layout, int, long, long columns) { return *layout = columns, Success; }
// Having no algorithm is a success.
int cublasLtMatmulAlgoGetHeuristic(long, long, long, long, long columns, long, long, int, void*, int* found) {
  return *found = columns % 2 == 0, Success;
}
int cublasLtMatmul() { return dprintf(1, "> cuBLASLt %d.%d\n", MAJOR, MINOR), Success; }
SUCCEEDS(cublasLtMatmulDescCreate) SUCCEEDS(cublasLtMatmulDescSetAttribute)
SUCCEEDS(cublasLtMatmulDescDestroy) SUCCEEDS(cublasLtMatrixLayoutDestroy)
SUCCEEDS(cublasLtMatmulPreferenceCreate) SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
SUCCEEDS(cublasLtMatmulPreferenceDestroy)
#else
int cublasGetProperty(int which, int* value) { return *value = which ? MINOR : MAJOR, Success; }
int cublasGemmEx(long, int, int, int, int columns) {
  if (columns == 5) return NotSupported;
  return dprintf(1, "> cuBLAS %d.%d\n", MAJOR, MINOR), Success;
}
SUCCEEDS(cublasCreate_v2) SUCCEEDS(cublasSetMathMode) SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetWorkspace_v2) SUCCEEDS(cublasGemmStridedBatchedEx)
#endif
}
