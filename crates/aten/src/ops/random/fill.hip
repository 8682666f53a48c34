// Fills packed memory from philox::DISTRIBUTION.
//
// PyTorch's grid decides which counter an element gets, but it need not be our grid. One of our
// threads stands for several neighbouring threads of PyTorch's, so it can store whole vectors.
#include "philox/philox.h"
#include "random/pack.h"

using Distribution = philox::DISTRIBUTION<T>;
using Value = Distribution::Value;
constexpr int lanes = Distribution::lanes;
constexpr int width = aten::lanes<T> < MOST_WIDTH ? aten::lanes<T> : MOST_WIDTH;

template <class D>
ATEN_INLINE aten::Vector<T, width> finish(const D& distribution, const Value (&values)[width][lanes], int lane) {
  if constexpr (__is_class(decltype(distribution.finish({})))) {
    aten::Vector<uint32_t, width / 2> pairs;
#pragma unroll
    for (int i = 0; i < width / 2; ++i) {
      pairs[i] = narrow_pair(float(values[2 * i][lane]), float(values[2 * i + 1][lane]));
      if constexpr (aten::is_same<D, philox::Uniform<T>>) {
        const uint32_t at_end = equal_halves(pairs[i], narrow_pair(distribution.b, distribution.b));
        pairs[i] = (pairs[i] & ~at_end) | (narrow_pair(distribution.a, distribution.a) & at_end);
      }
    }
    return aten::bit_cast<aten::Vector<decltype(distribution.finish({})), width>>(pairs);
  } else {
    aten::Vector<T, width> vector;
#pragma unroll
    for (int i = 0; i < width; ++i) vector[i] = distribution.finish(values[i][lane]);
    return vector;
  }
}

struct Work {
  T* out;
  uint32_t count, threads;
  uint64_t rounds;
  philox::Parameters parameters;
};

// The x axis covers PyTorch's threads, and the y axis loops over its rounds.
extern "C" __global__ __launch_bounds__(BLOCK) void fill(Work work, philox::Reservation reserved) {
  T* const out = work.out;
  const uint32_t count = work.count, threads = work.threads, rounds = work.rounds;
  aten::await_previous_kernel();
  const uint32_t first = (blockIdx.x * blockDim.x + threadIdx.x) * width;
  if (first >= threads || first >= count) return;
  const Distribution distribution(work.parameters);
  const philox::Start start = reserved.start();
  // Vectors that end here or before can be stored whole.
  const uint32_t whole = aten::is_aligned(out, width * sizeof(T)) ? count : 0;

#pragma unroll 1
  for (uint32_t round = blockIdx.y; round < rounds; round += gridDim.y) {
    Value values[width][lanes];
#pragma unroll
    for (int i = 0; i < width; ++i) distribution(start(first + i, round), values[i]);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      const uint32_t at = (round * lanes + lane) * threads + first;
      const auto vector = finish(distribution, values, lane);
      if (at + width <= whole) {
        aten::store_vector(out + at, vector);
      } else if (at < count) {
#pragma unroll
        for (int i = 0; i < width; ++i) {
          if (at + i < count) (out + at)[i] = vector[i];
        }
      }
    }
  }
}
