// Casts an aligned run of any compute dtype to T.
#include "aten/common.h"

using namespace aten;

template <class From> ATEN_INLINE void cast_from(T* out, const From* source, int64_t count) {
  constexpr int V = lanes<T> < lanes<From> ? lanes<T> : lanes<From>;
  const int64_t whole = count & -int64_t(V), step = blockDim.x * V, per_block = UNROLL * step;
  for (int64_t first = blockIdx.x * per_block + threadIdx.x * V; first < whole; first += gridDim.x * per_block) {
    Vector<From, V> values[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      if (first + u * step < whole) values[u] = load_vector<V>(source + first + u * step);
    }
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      if (first + u * step >= whole) break;
      Vector<T, V> results;
#pragma unroll
      for (int k = 0; k < V; ++k) results[k] = convert<T>(values[u][k]);
      store_vector(out + first + u * step, results);
    }
  }
  if (const int64_t last = whole + thread_index(); last < count) out[last] = convert<T>(source[last]);
}

extern "C" __global__ void cast(T* out, const void* source, int dtype, int64_t count) {
  await_previous_kernel();
  switch (dtype) {
#define CASE(number, From) \
  case number: return cast_from(out, static_cast<const From*>(source), count);
    ATEN_FOR_EACH_DTYPE(CASE)
  }
}
