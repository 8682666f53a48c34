// softmax along the middle dimension of a contiguous [outer, length, inner] tensor. The block's x
// runs over the columns, and its y down them. They are read twice, the second time from the cache.

#include "rules.h"

constexpr int LOADS = 8;

// Some elements of one column.
struct Stretch {
  Acc x[LOADS];

  ATEN_INLINE Stretch(const T* column, int64_t inner, int first, int end) {
    Piece<1> pieces[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      if (first + i < end) pieces[i].load(column + (first + i) * inner);
    }
#pragma unroll
    for (int i = 0; i < LOADS; ++i) x[i] = first + i < end ? pieces[i][0] : Rule::padding();
  }

  template <class Term, class Combine> ATEN_INLINE Acc fold(Term term, Combine combine) const {
    Acc result = term(x[0]);
#pragma unroll
    for (int i = 1; i < LOADS; ++i) result = combine(result, term(x[i]));
    return result;
  }
};

struct Down {
  template <class Combine> ATEN_INLINE Acc operator()(Acc value, Combine combine) const {
    __shared__ Acc values[MOST_DOWN][SIDE_BY_SIDE];
    __syncthreads();
    values[threadIdx.y][threadIdx.x] = value;
    __syncthreads();
    value = values[0][threadIdx.x];
    for (unsigned y = 1; y < blockDim.y; ++y) value = combine(value, values[y][threadIdx.x]);
    return value;
  }
};

extern "C" __global__ void __launch_bounds__(SIDE_BY_SIDE * MOST_DOWN, 2)
    columns(T* output, const T* input, int64_t count, int length, Divider inner) {
  const int step = LOADS * blockDim.y;
  for (int64_t left = blockIdx.x * int64_t(SIDE_BY_SIDE); left < count; left += gridDim.x * int64_t(SIDE_BY_SIDE)) {
    const int64_t column = left + threadIdx.x;
    const int64_t start = column + inner.div(column) * inner.divisor * (length - 1);
    const int end = column < count ? length : 0;
    Summary summary = Rule::empty();
    for (int first = LOADS * threadIdx.y; first < end; first += step) {
      Stretch stretch(input + start, inner.divisor, first, end);
      summary = Rule::merge(summary, Rule::measure(stretch, 0, Alone{}));
    }
    const Rule rule(Rule::combine(summary, Down{}), 0);
    for (int first = LOADS * threadIdx.y; first < end; first += step) {
      const Stretch stretch(input + start, inner.divisor, first, end);
#pragma unroll
      for (int i = 0; i < LOADS; ++i) {
        if (first + i < end) output[start + (first + i) * inner.divisor] = T(rule(stretch.x[i]));
      }
    }
  }
}
