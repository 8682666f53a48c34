// Sampling with replacement. `philox::cuda::Categorical` says in what order the sums are taken.
#include "philox/philox.h"
#include "random/weights.h"

ATEN_INLINE Real rounded(Real value) { return Real(T(value)); }

// Leaves the sum of each TREE of the values, `step` apart, in the first of them.
ATEN_INLINE void sum_trees(Real* values, uint32_t count, uint32_t step) {
  const uint32_t i = threadIdx.x;
  for (uint32_t half = TREE / 2; half > 0; half /= 2) {
    if (half >= count) continue;
    if (i % TREE < half && i + half < count) values[i * step] = rounded(values[i * step] + values[(i + half) * step]);
    __syncthreads();
  }
}

// Gives each row its total, and the running sums of its shares of that. A block to each row.
extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    accumulate(T* sums, T* totals, const T* weights, int64_t rows, uint32_t columns, uint32_t width, c10::Fault* fault) {
  __shared__ Real shared[MOST_THREADS];
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    const T* from = weights + row * columns;
    Real total = 0;
    for (uint32_t column = threadIdx.x; column < columns; column += blockDim.x) {
      if (!is_weight(from[column])) report_weight(fault, row, column);
      total = rounded(total + Real(from[column]));
    }
    shared[threadIdx.x] = total;
    __syncthreads();
    sum_trees(shared, min(blockDim.x, columns), 1);
    sum_trees(shared, blockDim.x / TREE, TREE);
    total = shared[0];
    if (threadIdx.x == 0) {
      if (total == 0) report_zeros(fault, row);
      if (!is_weight(total)) c10::report(fault, "multinomial: the sum of the weights of row {} overflows", row);
      totals[row] = T(total);
    }

    Real before = 0;
    for (uint32_t begin = 0; begin < columns; begin += width) {
      const uint32_t length = min(width, columns - begin);
      __syncthreads();
      // The block has at least `length` threads.
      const uint32_t i = threadIdx.x;
      if (i < length) shared[i] = rounded(rounded(Real(from[begin + i]) / total) + (i == 0 ? before : 0));
      __syncthreads();
      for (uint32_t half = 1; half < length; half *= 2) {
        if (i < length && (i & half)) shared[i] = rounded(shared[i] + shared[(i & -half) - 1]);
        __syncthreads();
      }
      if (i < length) sums[row * columns + begin + i] = T(shared[i]);
      before = shared[length - 1];
    }
    __syncthreads();
  }
}

extern "C" __global__ void sample(int64_t* out, const T* sums, const T* totals, const T* weights, int64_t count,
                                  int64_t samples, uint32_t columns, uint64_t grid_rows, uint64_t row_subsequences,
                                  philox::Reservation reserved) {
  const philox::Start start = reserved.start();
  for (int64_t i = aten::thread_index(); i < count; i += aten::thread_count()) {
    const int64_t row = i / samples, first = row * columns;
    const philox::Block words = start(row % grid_rows * row_subsequences + i % samples, row / grid_rows);
    const Real target = rounded(philox::unit(words.word[0]));
    uint32_t begin = 0;
    for (uint32_t end = columns; begin < end;) {
      const uint32_t middle = (begin + end) / 2;
      if (Real(sums[first + middle]) < target) begin = middle + 1;
      else end = middle;
    }
    // Rounding can end the search past the last column, or on one that has no chance.
    begin = min(begin, columns - 1);
    while (begin > 0 && rounded(Real(weights[first + begin]) / Real(totals[row])) == 0) --begin;
    // PyTorch stops there, even if that leaves it on a first column of weight 0.
    while (begin < columns - 1 && Real(weights[first + begin]) == 0) ++begin;
    out[i] = begin;
  }
}
