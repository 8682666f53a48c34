// Dropout in one pass, with a mask only for a backward pass. `philox::cuda::Dropout` says which word an element gets.
#include "philox/philox.h"
#include "random/pack.h"

using Real = aten::OpMath<T>;

// How many turns of PyTorch's grid a thread loads before it computes.
constexpr int turns_at_once = 4;

template <int Width>
ATEN_INLINE aten::Vector<T, Width> scaled(aten::Vector<T, Width> x, const Real (&factors)[Width]) {
  if constexpr (sizeof(T) == 2 && Width > 1) {
    aten::Vector<uint32_t, Width / 2> pairs;
#pragma unroll
    for (int i = 0; i < Width; i += 2) {
      pairs[i / 2] = narrow_pair(Real(x[i]) * factors[i], Real(x[i + 1]) * factors[i + 1]);
    }
    return aten::bit_cast<aten::Vector<T, Width>>(pairs);
  } else {
#pragma unroll
    for (int i = 0; i < Width; ++i) x[i] = T(Real(x[i]) * factors[i]);
    return x;
  }
}

// The x axis is PyTorch's grid, and the y axis loops over its turns. WIDTH divides `count`.
extern "C" __global__ __launch_bounds__(BLOCK) void dropout(T* out, bool* mask, const T* x, int64_t count,
                                                            uint32_t threshold, Real scale,
                                                            philox::Reservation reserved) {
  const uint32_t thread = aten::thread_index();
  const int64_t stride = aten::thread_count() * WIDTH;
#pragma unroll 1
  for (int64_t group = blockIdx.y;; group += gridDim.y) {
    const int64_t first = group * turns_at_once * stride + int64_t(thread) * WIDTH;
    if (first >= count) return;
    aten::Vector<T, WIDTH> inputs[turns_at_once];
#pragma unroll
    for (int turn = 0; turn < turns_at_once; ++turn) {
      if (first + turn * stride < count) inputs[turn] = aten::load_vector<WIDTH>(x + first + turn * stride);
    }

    const philox::Start start = reserved.start();
    philox::Block words;
    if (WIDTH == 1) words = start(thread, group);
#pragma unroll
    for (int turn = 0; turn < turns_at_once; ++turn) {
      if (first + turn * stride >= count) return;
      Real factors[WIDTH];
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) {
        if (WIDTH > 1 && i % 4 == 0) {
          words = start(thread, (group * turns_at_once + turn) * ((WIDTH + 3) / 4) + i / 4);
        }
        factors[i] = words.word[WIDTH == 1 ? turn : i % 4] < threshold ? scale : 0;
      }
      aten::store_vector(out + first + turn * stride, scaled(inputs[turn], factors));
      if (mask == nullptr) continue;
      aten::Vector<bool, WIDTH> kept;
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) kept[i] = factors[i] != 0;
      aten::store_vector(mask + first + turn * stride, kept);
    }
  }
}
