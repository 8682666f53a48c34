// Batch norm, for contiguous and channels-last tensors alike. A thread keeps to one slot, which is a
// channel, or WIDTH channels that lie side by side. The slots lie along x, and their pieces along y.

#include "aten/group.h"

constexpr int N = WIDTH;

// The tensor as [outer, slots, inner] pieces of N elements.
struct Pieces {
  // `count` is outer * inner.
  int64_t slots, count;
  Divider inner;
  int64_t is_interleaved;

  ATEN_INLINE int64_t channel(int64_t slot, int lane) const { return is_interleaved ? slot * N + lane : slot; }
  ATEN_INLINE int64_t offset(int64_t slot, int64_t piece) const {
    const int64_t outer = is_interleaved ? piece : inner.div(piece);
    return ((outer * (slots - 1) + slot) * inner.divisor + piece) * N;
  }
};

ATEN_INLINE int64_t first_piece() { return int64_t(blockIdx.y) * blockDim.y + threadIdx.y; }
ATEN_INLINE int64_t piece_step() { return int64_t(gridDim.y) * blockDim.y; }

// A vector of T or of Acc, which may be absent.
struct PerChannel {
  void* data;
  int64_t stride, is_wide;

  ATEN_INLINE Acc get(int64_t channel, Acc absent = 0) const {
    if (!data) return absent;
    return is_wide ? static_cast<Acc*>(data)[channel * stride] : Acc(static_cast<T*>(data)[channel * stride]);
  }
  ATEN_INLINE void set(int64_t channel, Acc value) const {
    if (is_wide) static_cast<Acc*>(data)[channel * stride] = value;
    else static_cast<T*>(data)[channel * stride] = T(value);
  }
};

struct Sums {
  double plain, products;

  ATEN_INLINE Sums operator+(Sums other) const { return {plain + other.plain, products + other.products}; }
};

// With a gradient, the sums of that and of its products with x - mean. Otherwise those of the distances
// from the channel's first element, and of their squares. They go to [slots, N, gridDim.y].
extern "C" __global__ void __launch_bounds__(THREADS)
    sum_parts(Sums* parts, const T* x, const T* grad, PerChannel mean, Pieces pieces) {
  __shared__ Sums shared[N][THREADS];
  const unsigned rank = thread_rank();
  for (int64_t left = int64_t(blockIdx.x) * blockDim.x; left < pieces.slots; left += thread_count()) {
    const int64_t slot = left + threadIdx.x;
    const bool has_work = slot < pieces.slots && first_piece() < pieces.count;
    Acc centers[N] = {}, plain[N] = {}, products[N] = {};
    int64_t taken = 0;
    if (has_work) {
      // A thread measures from an element of its own, so one outlier cannot spoil every sum.
      const T* own = x + pieces.offset(slot, first_piece());
#pragma unroll
      for (int i = 0; i < N; ++i) centers[i] = grad ? mean.get(pieces.channel(slot, i)) : Acc(own[i]);
#pragma unroll 4
      for (int64_t piece = first_piece(); piece < pieces.count; piece += piece_step(), ++taken) {
        const int64_t offset = pieces.offset(slot, piece);
        Piece<N> values, grads;
        values.load(x + offset);
        if (grad) grads.load(grad + offset);
#pragma unroll
        for (int i = 0; i < N; ++i) {
          const Acc distance = values[i] - centers[i], term = grad ? grads[i] : distance;
          plain[i] += term;
          products[i] += term * distance;
        }
      }
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      Sums sums = {plain[i], products[i]};
      if (has_work && !grad) {
        const double shift = double(centers[i]) - double(Acc(x[pieces.offset(slot, 0) + (pieces.is_interleaved ? i : 0)]));
        sums = sums + Sums{taken * shift, (2 * sums.plain + taken * shift) * shift};
      }
      shared[i][rank] = sums;
    }
    // A thread writes only its own cells, and the last round leaves none that another still reads.
    for (unsigned rows = blockDim.y / 2; rows > 0; rows /= 2) {
      __syncthreads();
      if (threadIdx.y < rows) {
#pragma unroll
        for (int i = 0; i < N; ++i) shared[i][rank] = shared[i][rank] + shared[i][rank + rows * blockDim.x];
      }
    }
    __syncthreads();
    if (threadIdx.y == 0 && slot < pieces.slots) {
#pragma unroll
      for (int i = 0; i < N; ++i) parts[(slot * N + i) * gridDim.y + blockIdx.y] = shared[i][rank];
    }
  }
}

// Gives every thread of the block the total of `count` parts.
ATEN_INLINE Sums total(const Sums* parts, int64_t count) {
  Sums sums = {0, 0};
  for (int64_t part = threadIdx.x; part < count; part += FINISHERS) sums = sums + parts[part];
  return block_reduce(sums, Sum{}, Sums{0, 0});
}

// A channel has `size` elements, and the first of each is `inner` after that of the one before.
extern "C" __global__ void finish_statistics(Acc* means, Acc* variances, const Sums* parts, int64_t channels,
                                             int64_t each, PerChannel running_mean, PerChannel running_variance,
                                             const T* x, int64_t inner, double size, double momentum) {
  for (int64_t channel = blockIdx.x; channel < channels; channel += gridDim.x) {
    const Sums sums = total(parts + channel * each, each);
    if (threadIdx.x > 0) continue;
    const double mean = double(Acc(x[channel * inner])) + sums.plain / size;
    const double difference = sums.products - sums.plain * sums.plain / size;
    const double squares = difference < 0 ? 0 : difference;
    means[channel] = Acc(mean);
    variances[channel] = Acc(squares / size);
    if (running_mean.data) {
      const double kept = 1 - momentum;
      running_mean.set(channel, Acc(kept * running_mean.get(channel) + momentum * mean));
      running_variance.set(channel, Acc(kept * running_variance.get(channel) + momentum * squares / (size - 1)));
    }
  }
}

extern "C" __global__ void finish_gradients(Acc* of_weight, Acc* of_bias, const Sums* parts, int64_t channels,
                                            int64_t each, PerChannel variance, double eps) {
  for (int64_t channel = blockIdx.x; channel < channels; channel += gridDim.x) {
    const Sums sums = total(parts + channel * each, each);
    if (threadIdx.x > 0) continue;
    of_weight[channel] = Acc(sums.products / sqrt(variance.get(channel) + eps));
    of_bias[channel] = Acc(sums.plain);
  }
}

// The result, or with the three gradients that of the input of training.
extern "C" __global__ void __launch_bounds__(THREADS)
    map(T* __restrict__ out, const T* __restrict__ x, const T* __restrict__ grad, const Acc* of_weight,
        const Acc* of_bias, PerChannel mean, PerChannel variance, PerChannel weight, PerChannel bias, double eps,
        double size, Pieces pieces) {
  for (int64_t slot = thread_index(); slot < pieces.slots; slot += thread_count()) {
    Acc means[N], slopes[N], offsets[N], scales[N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const int64_t channel = pieces.channel(slot, i);
      const Acc factor = rsqrt(variance.get(channel) + Acc(eps));
      means[i] = mean.get(channel);
      scales[i] = weight.get(channel, 1) * factor;
      const Acc share = -scales[i] / Acc(size);
      slopes[i] = grad ? share * of_weight[channel] * factor : scales[i];
      offsets[i] = grad ? share * of_bias[channel] : bias.get(channel);
    }
#pragma unroll 4
    for (int64_t piece = first_piece(); piece < pieces.count; piece += piece_step()) {
      const int64_t offset = pieces.offset(slot, piece);
      Piece<N> values, grads;
      values.load(x + offset);
      if (grad) grads.load(grad + offset);
      Vector<T, N> results;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const Acc y = fma(Acc(values[i]) - means[i], slopes[i], offsets[i]);
        results[i] = T(grad ? grads[i] * scales[i] + y : y);
      }
      store_vector(out + offset, results);
    }
  }
}
