// A stand-in for ROCm 7's hipBLAS, for testing the AMD back end on the emulated device, whose
// memory the host can reach. It has the calls that the back end makes, and checks their arguments.
// With STAND_IN_REFUSES set, it refuses every product.

#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace {

enum Status { Success = 0, InvalidValue = 3, ExecutionFailed = 5, NotSupported = 7 };
enum Operation { Plain = 111, Transposed = 112 };
enum Type { F32 = 0, F64 = 1, F16 = 2, BF16 = 14 };
enum Compute { Compute32F = 2, Compute64F = 7 };

struct Handle {
  hipStream_t stream;
  void* workspace;
};

// A batch of column-major matrices.
template <class T> struct Matrix {
  T* data;
  bool transposed;
  int leading;
  int64_t stride;

  T& at(int64_t batch, int64_t row, int64_t column) const {
    return data[batch * stride + (transposed ? column + row * leading : row + column * leading)];
  }
  bool holds(int rows, int columns) const { return leading >= std::max(1, transposed ? columns : rows); }
};

template <class T, class Sum>
__global__ void product(Matrix<T> a, Matrix<T> b, Matrix<T> c, int m, int k, Sum alpha, Sum beta) {
  const int64_t column = blockIdx.x, batch = blockIdx.y;
  for (int row = 0; row < m; ++row) {
    Sum sum = 0;
    for (int i = 0; i < k; ++i) sum += Sum(a.at(batch, row, i)) * Sum(b.at(batch, i, column));
    T& out = c.at(batch, row, column);
    out = beta == 0 ? alpha * sum : alpha * sum + beta * Sum(out);
  }
}

}  // namespace

extern "C" {

Status hipblasCreate(Handle** handle) { return *handle = new Handle{}, Success; }
Status hipblasSetAtomicsMode(Handle*, int mode) { return mode == 0 || mode == 1 ? Success : InvalidValue; }
Status hipblasSetStream(Handle* handle, hipStream_t stream) {
  // rocBLAS asks this of the old stream, and ROCm 7 would follow the pointer to a destroyed one.
  hipStreamCaptureStatus status;
  if (handle->stream && hipStreamIsCapturing(handle->stream, &status) != hipSuccess) std::abort();
  return handle->stream = stream, Success;
}
Status hipblasSetWorkspace(Handle* handle, void* address, size_t) { return handle->workspace = address, Success; }

Status hipblasGemmStridedBatchedEx(
    Handle* handle, Operation op_a, Operation op_b, int m, int n, int k, const void* alpha,
    void* a, Type type_a, int leading_a, int64_t stride_a,
    void* b, Type type_b, int leading_b, int64_t stride_b, const void* beta,
    void* c, Type type, int leading_c, int64_t stride_c, int batch, Compute compute, int algorithm) {
  if (std::getenv("STAND_IN_REFUSES")) return NotSupported;
  const auto known = [](Operation op) { return op == Plain || op == Transposed; };
  if (!known(op_a) || !known(op_b) || algorithm != 160 || !handle->workspace) return InvalidValue;
  if (type_a != type || type_b != type || compute != (type == F64 ? Compute64F : Compute32F)) return NotSupported;
  const auto run = [&](auto element, auto sum) {
    using T = decltype(element);
    using Sum = decltype(sum);
    const Matrix<T> left{static_cast<T*>(a), op_a == Transposed, leading_a, stride_a};
    const Matrix<T> right{static_cast<T*>(b), op_b == Transposed, leading_b, stride_b};
    const Matrix<T> out{static_cast<T*>(c), false, leading_c, stride_c};
    if (!left.holds(m, k) || !right.holds(k, n) || !out.holds(m, n)) return InvalidValue;
    (void)hipGetLastError();
    hipLaunchKernelGGL((product<T, Sum>), dim3(n, batch), 1, 0, handle->stream, left, right, out, m, k,
                       *static_cast<const Sum*>(alpha), *static_cast<const Sum*>(beta));
    return hipGetLastError() == hipSuccess ? Success : ExecutionFailed;
  };
  switch (type) {
    case F32: return run(float(), float());
    case F64: return run(double(), double());
    case F16: return run(__half(), float());
    case BF16: return run(__hip_bfloat16(), float());
  }
  return NotSupported;
}
}
