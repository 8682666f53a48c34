// Kernels over many tensors at once. Each block takes CHUNK elements of one of them.

#include "aten/collective.h"
#include "aten/common.h"

using namespace aten;
using Acc = OpMath<T>;

struct Batch {
  // For each entry, its tensors. They are contiguous, or null.
  T* tensors[ENTRIES][LISTS];
  int64_t lengths[ENTRIES];
  // The block after each entry's last, and the entry's place among the steps.
  uint32_t ends[ENTRIES], places[ENTRIES];
};

// This block's entry, and its elements there.
struct Chunk {
  int entry = 0;
  int64_t begin, end;

  ATEN_INLINE explicit Chunk(const Batch& batch) {
    for (int half = ENTRIES / 2; half > 0; half /= 2) entry += batch.ends[entry + half - 1] <= blockIdx.x ? half : 0;
    begin = int64_t(blockIdx.x - (entry > 0 ? batch.ends[entry - 1] : 0)) * CHUNK;
    end = begin + CHUNK < batch.lengths[entry] ? begin + CHUNK : batch.lengths[entry];
  }
};

#ifdef KIND

// As in rule.rs, which has the same arithmetic.
struct Numbers {
  double sign, penalty, decay, eps, own[3];
};

// An entry has a parameter, its gradient and three slots. Nothing changes if `skip` is not zero.
extern "C" __global__ void __launch_bounds__(BLOCK)
    update(Batch batch, Numbers numbers, const double* lr, const double* steps, const float* skip) {
  if (skip && *skip != 0) return;
  const Chunk chunk(batch);
  const double step = steps[batch.places[chunk.entry]] + 1, first = numbers.own[0], second = numbers.own[1];
  __shared__ Acc rate, correction;
  if (threadIdx.x == 0) {
    rate = Acc(KIND == ADAM ? *lr / (1 - pow(first, step)) : KIND == ADAGRAD ? *lr / (1 + (step - 1) * first) : *lr);
    correction = KIND == ADAM ? Acc(sqrt(1 - pow(second, step))) : 1;
  }
  __syncthreads();
  const Acc shrink = Acc(1 - *lr * numbers.decay), penalty = Acc(numbers.penalty), eps = Acc(numbers.eps);
  const Acc a = Acc(first), b = Acc(second), rest_a = Acc(1 - first), rest_b = Acc(1 - second);
  T* tensors[LISTS];
#pragma unroll
  for (int list = 0; list < LISTS; ++list) tensors[list] = batch.tensors[chunk.entry][list];

  // A thread loads several elements before it stores any.
  constexpr int AT_ONCE = 4;
  for (int64_t start = chunk.begin + threadIdx.x; start < chunk.end; start += AT_ONCE * BLOCK) {
    Acc values[AT_ONCE][LISTS];
#pragma unroll
    for (int i = 0; i < AT_ONCE * LISTS; ++i) {
      const int64_t at = start + i / LISTS * BLOCK;
      values[i / LISTS][i % LISTS] = tensors[i % LISTS] && at < chunk.end ? Acc(tensors[i % LISTS][at]) : Acc(0);
    }
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i) {
      Acc grad = values[i][1] * Acc(numbers.sign), descent;
      if (penalty != 0) grad += values[i][0] * penalty;
      Acc &x = values[i][2], &y = values[i][3], &z = values[i][4];
      if (KIND == SGD) {
        x = step == 1 ? grad : x * a + grad * rest_b;
        descent = rate * (!tensors[2] ? grad : numbers.own[2] != 0 ? grad + x * a : x);
      } else if (KIND == ADAM) {
        x += (grad - x) * rest_a, y = y * b + rest_b * grad * grad, z = tensors[4] && z > y ? z : y;
        descent = rate * x / (sqrt(z) / correction + eps);
      } else if (KIND == RMSPROP) {
        x = x * a + rest_a * grad * grad, z = tensors[4] ? z + (grad - z) * rest_a : 0;
        y = y * b + grad / (sqrt(x - z * z) + eps), descent = rate * y;
      } else if (KIND == ADAGRAD) {
        x += grad * grad, descent = rate * grad / (sqrt(x) + eps);
      } else {
        x += (grad - x) * rest_a, descent = rate * y;
      }
      values[i][0] = values[i][0] * shrink - descent;
#pragma unroll
      for (int list = 0; list < LISTS; ++list) {
        const int64_t at = start + i * BLOCK;
        if (list != 1 && tensors[list] && at < chunk.end) tensors[list][at] = T(values[i][list]);
      }
    }
  }
}

// One block of ENTRIES threads, after `update`.
extern "C" __global__ void count_steps(Batch batch, double* steps, const float* skip) {
  if (batch.lengths[threadIdx.x] > 0 && !(skip && *skip != 0)) steps[batch.places[threadIdx.x]] += 1;
}

#else

// Each block's sum of squares.
extern "C" __global__ void __launch_bounds__(BLOCK) squares(Batch batch, double* sums) {
  const Chunk chunk(batch);
  const T* x = batch.tensors[chunk.entry][0];
  double sum = 0;
#pragma unroll 8
  for (int64_t at = chunk.begin + threadIdx.x; at < chunk.end; at += BLOCK) sum += double(Acc(x[at])) * double(Acc(x[at]));
  sum = block_reduce(sum, Sum{}, 0.0);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// Multiplies each element, and sets `unsound`, if there is one, where an element is not finite.
extern "C" __global__ void __launch_bounds__(BLOCK) scale(Batch batch, const double* factor, float* unsound) {
  const Chunk chunk(batch);
  const Acc by = Acc(*factor);
  if (by == 1 && !unsound) return;
  T* x = batch.tensors[chunk.entry][0];
  bool is_sound = true;
#pragma unroll 8
  for (int64_t at = chunk.begin + threadIdx.x; at < chunk.end; at += BLOCK) {
    const Acc value = Acc(x[at]);
    is_sound &= fabs(value) < INFINITY;
    x[at] = T(value * by);
  }
  if (unsound && !is_sound) *unsound = 1;
}

#endif
