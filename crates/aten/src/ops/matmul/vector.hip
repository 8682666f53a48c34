// One row times a matrix, with a linear layer's bias, activation and residual. Memory sets the
// speed, so each thread asks for several 16-byte pieces of the matrix before it uses any. The
// grid's y runs over the batch.

#include "activations.h"
#include "aten/group.h"

constexpr int V = lanes<T>;

static_assert(ROWS_THREADS <= 512 && ROWS_WIDTH <= 32, "sum_down has room for no more");

struct Strides {
  int64_t batch, column;
};

struct Product {
  int n, k;
  // The matrix's `line` is its one stride that is not 1.
  int64_t x_batch, matrix_batch, line;
  Strides addend, residual;
  // RELU, GELU, GELU_TANH, SILU, or 0 for none.
  int64_t activation;
};

ATEN_INLINE Acc activate(int64_t activation, Acc x) {
  switch (activation) {
    case RELU: return aten::scalar::relu(x);
    case GELU: return aten::scalar::gelu(x);
    case GELU_TANH: return aten::scalar::gelu_tanh(x);
    case SILU: return aten::scalar::silu(x);
    default: return x;
  }
}

// What becomes of one sum. It is read first, so that the wait for it hides behind the product.
struct Epilogue {
  T addend = T(0.f), residual = T(0.f);

  ATEN_INLINE void load(const Product& p, const T* addends, const T* residuals, int column) {
    if (addends) addend = addends[blockIdx.y * p.addend.batch + column * p.addend.column];
    if (residuals) residual = residuals[blockIdx.y * p.residual.batch + column * p.residual.column];
  }

  // Rounds after each step, as separate ops would.
  ATEN_INLINE T finish(const Product& p, Acc sum, Acc alpha, Acc beta) const {
    const T linear = T(alpha * sum + beta * Acc(addend));
    return T(Acc(T(activate(p.activation, Acc(linear)))) + Acc(residual));
  }
};

// For contiguous columns. Each row of the block takes one.
extern "C" __global__ void __launch_bounds__(COLUMNS_THREADS, 4)
    dot_columns(T* out, const T* x, const T* matrix, const T* addend, const T* residual, Product p,
                Acc alpha, Acc beta) {
  constexpr int LOADS = 4;
  const int column = blockIdx.x * blockDim.y + threadIdx.y;
  const unsigned end = column < p.n ? p.k : 0, step = blockDim.x * V;
  const T* weights = matrix + blockIdx.y * p.matrix_batch + column * p.line;
  const T* inputs = x + blockIdx.y * p.x_batch;
  // Only the first blocks can start before the previous kernel ends.
  if (blockIdx.x < 1024) {
#pragma unroll 1
    for (unsigned at = threadIdx.x * 2 * V; at < end; at += 2 * step) prefetch(weights + at);
  }
  await_previous_kernel();

  const bool writes = threadIdx.x == 0 && column < p.n;
  Epilogue epilogue;
  if (writes) epilogue.load(p, addend, residual, column);
  Acc sums[2] = {};
#pragma unroll 1
  for (unsigned first = threadIdx.x * V; first < end; first += LOADS * step) {
    Piece<> w[LOADS], a[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const unsigned at = first + i * step;
      if (at < end) w[i].load(weights + at), a[i].load(inputs + at);
    }
#pragma unroll
    for (int i = 0; i < LOADS * V; ++i) sums[i % 2] += w[i / V][i % V] * a[i / V][i % V];
  }
  const Acc sum = reduce_across(sums[0] + sums[1], Sum{});
  if (writes) out[int64_t(blockIdx.y) * p.n + column] = epilogue.finish(p, sum, alpha, beta);
}

// For contiguous rows. The block's x runs along them, V columns to a thread, and its y down them.
extern "C" __global__ void __launch_bounds__(ROWS_THREADS, 1)
    add_rows(T* out, const T* x, const T* matrix, const T* addend, const T* residual, Product p,
             Acc alpha, Acc beta) {
  // Narrower types need the registers for their sums, and wider ones for the vector.
  constexpr int LOADS = sizeof(T) == 4 ? 16 : 8;
  await_previous_kernel();
  const int left = (blockIdx.x * blockDim.x + threadIdx.x) * V, column = left + threadIdx.y;
  const unsigned end = left < p.n ? p.k : 0;
  const T* weights = matrix + blockIdx.y * p.matrix_batch + left;
  const T* inputs = x + blockIdx.y * p.x_batch;

  const bool writes = threadIdx.y < V && left < p.n;
  Epilogue epilogue;
  if (writes) epilogue.load(p, addend, residual, column);
  Acc sums[V] = {};
#pragma unroll 1
  for (unsigned first = threadIdx.y; first < end; first += LOADS * blockDim.y) {
    Piece<> w[LOADS];
    Piece<1> a[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const unsigned row = first + i * blockDim.y;
      if (row < end) w[i].load(weights + row * p.line), a[i].load(inputs + row);
    }
#pragma unroll
    for (int i = 0; i < LOADS * V; ++i) sums[i % V] += w[i / V][i % V] * a[i / V][0];
  }
  const Acc sum = sum_down(sums);
  if (writes) out[int64_t(blockIdx.y) * p.n + column] = epilogue.finish(p, sum, alpha, beta);
}
