// The direct routines, on packed batches of matrices by columns. `host` has the same ones for the CPU.
// A block takes one matrix at a time, so these suit many small ones.

#include "aten/collective.h"
#include "aten/complex.h"
#include "c10/fault.h"

using namespace aten;

using N = ELEMENT;

ATEN_INLINE Complex<double> parts(Complex<double> x) { return x; }
ATEN_INLINE double conjugate(double x) { return x; }
ATEN_INLINE Complex<double> conjugate(Complex<double> x) { return x.conj(); }
ATEN_INLINE double length(N x) { return ::hypot(parts(x).re, parts(x).im); }

// The threads of a block, as lanes down a column and groups of those across the columns.
constexpr int LANES = 16;
#define EACH(i, from, to) for (int64_t i = (from) + threadIdx.x; i < (to); i += blockDim.x)
#define EACH_COLUMN(j, from, to) for (int64_t j = (from) + threadIdx.x / LANES; j < (to); j += blockDim.x / LANES)
#define EACH_ROW(i, from, to) for (int64_t i = (from) + threadIdx.x % LANES; i < (to); i += LANES)
#define EACH_MATRIX(item) for (int64_t item = blockIdx.x; item < batch; item += gridDim.x)

// Solves with a triangle of m by m. Each `width` columns of a matrix count as one of the batch.
extern "C" __global__ void triangular(N* matrices, int64_t batch, int64_t m, int64_t n, const N* triangles,
                                      int64_t width, int64_t upper, int64_t unit) {
  const int64_t strips = (n + width - 1) / width;
  for (int64_t strip = blockIdx.x; strip < batch * strips; strip += gridDim.x) {
    const int64_t item = strip / strips, first = strip % strips * width, last = first + width < n ? first + width : n;
    N* x = matrices + item * m * n;
    const N* a = triangles + item * m * m;
    for (int64_t step = 0; step < m; ++step) {
      const int64_t k = upper ? m - 1 - step : step;
      if (!unit) EACH(j, first, last) x[k + j * m] = x[k + j * m] / a[k + k * m];
      __syncthreads();
      EACH_COLUMN(j, first, last) {
        EACH_ROW(i, upper ? 0 : k + 1, upper ? k : m) x[i + j * m] = x[i + j * m] - a[i + k * m] * x[k + j * m];
      }
      __syncthreads();
    }
  }
}

// A thread takes a column.
extern "C" __global__ void exchange(N* matrices, int64_t batch, int64_t m, int64_t n, const int32_t* pivots,
                                    int64_t count, int64_t undo, c10::Fault* fault) {
  for (int64_t column = thread_index(); column < batch * n; column += thread_count()) {
    N* x = matrices + column * m;
    for (int64_t step = 0; step < count; ++step) {
      const int64_t i = undo ? count - 1 - step : step, row = int64_t(pivots[column / n * count + i]) - 1;
      if (row < 0 || row >= m) {
        c10::report(fault, "matrix {} of the batch has pivots outside its {} rows", column / n, m);
        break;
      }
      const N other = x[row];
      x[row] = x[i];
      x[i] = other;
    }
  }
}

struct Candidate {
  double size;
  int64_t row;
};

extern "C" __global__ void lu(N* matrices, int64_t batch, int64_t m, int64_t n, int32_t* pivots, int64_t pivot) {
  const int64_t count = m < n ? m : n;
  const auto better = [](Candidate a, Candidate b) {
    return a.size > b.size || (a.size == b.size && a.row < b.row) ? a : b;
  };
  EACH_MATRIX(item) {
    N* a = matrices + item * m * n;
    for (int64_t k = 0; k < count; ++k) {
      const Candidate none = {-1, k};
      Candidate best = none;
      if (pivot) {
        EACH(i, k, m) best = better({::fabs(parts(a[i + k * m]).re) + ::fabs(parts(a[i + k * m]).im), i}, best);
        best = block_reduce(best, better, none);
      }
      if (threadIdx.x == 0) pivots[item * count + k] = int32_t(best.row + 1);
      EACH(j, 0, n) {
        const N other = a[best.row + j * m];
        a[best.row + j * m] = a[k + j * m];
        a[k + j * m] = other;
      }
      __syncthreads();
      const N head = a[k + k * m];
      if (head != N(0)) EACH(i, k + 1, m) a[i + k * m] = a[i + k * m] / head;
      __syncthreads();
      EACH_COLUMN(j, k + 1, n) EACH_ROW(i, k + 1, m) a[i + j * m] = a[i + j * m] - a[i + k * m] * a[k + j * m];
      __syncthreads();
    }
  }
}

// A pivot that is not positive stays on the diagonal, where `inspect` finds it.
extern "C" __global__ void cholesky(N* matrices, int64_t batch, int64_t m, int64_t) {
  EACH_MATRIX(item) {
    N* a = matrices + item * m * m;
    for (int64_t k = 0; k < m; ++k) {
      const double square = parts(a[k + k * m]).re, root = ::sqrt(square);
      __syncthreads();
      if (square > 0) EACH(i, k, m) a[i + k * m] = i == k ? N(root) : a[i + k * m] / N(root);
      __syncthreads();
      if (square > 0) {
        EACH_COLUMN(j, k + 1, m) EACH_ROW(i, j, m) a[i + j * m] = a[i + j * m] - a[i + k * m] * conjugate(a[j + k * m]);
      }
      __syncthreads();
    }
  }
}

extern "C" __global__ void qr(N* matrices, int64_t batch, int64_t m, int64_t n, N* taus) {
  const int64_t count = m < n ? m : n;
  EACH_MATRIX(item) {
    N* a = matrices + item * m * n;
    for (int64_t k = 0; k < count; ++k) {
      N* v = a + k * m;
      const N head = v[k];
      double tail = 0;
      EACH(i, k + 1, m) tail = ::hypot(tail, length(v[i]));
      tail = block_reduce(tail, [](double x, double y) { return x < y ? ::hypot(x, y) : ::hypot(y, x); }, 0.0);
      const bool reflects = tail != 0 || parts(head).im != 0;
      const N image = N(-::copysign(::hypot(length(head), tail), parts(head).re));
      const N tau = reflects ? (image - head) / image : N(0);
      __syncthreads();
      if (threadIdx.x == 0) taus[item * count + k] = tau;
      if (reflects) EACH(i, k, m) v[i] = i == k ? image : v[i] / (head - image);
      __syncthreads();
      if (reflects) EACH(j, k + 1, n) {
        N* x = a + j * m;
        N along = x[k];
        for (int64_t i = k + 1; i < m; ++i) along = along + conjugate(v[i]) * x[i];
        along = conjugate(tau) * along;
        x[k] = x[k] - along;
        for (int64_t i = k + 1; i < m; ++i) x[i] = x[i] - along * v[i];
      }
      __syncthreads();
    }
  }
}

// Sets `info` to the number of the first diagonal element that is zero or, if it `must_be_positive`, is not so.
// Then a number that `info` holds counts too. With `values`, it also gives the determinant of LU factors, its
// sign and the logarithm of its magnitude. A thread takes a matrix.
extern "C" __global__ void inspect(int32_t* info, int64_t batch, int64_t m, int64_t n, const N* matrices,
                                   int64_t must_be_positive, N* values, const int32_t* pivots) {
  const int64_t count = m < n ? m : n;
  for (int64_t item = thread_index(); item < batch; item += thread_count()) {
    int64_t first = must_be_positive ? info[item] : 0;
    N product = N(1), sign = N(1);
    double logarithm = 0;
    for (int64_t k = 0; k < count; ++k) {
      N x = matrices[item * m * n + k + k * m];
      const bool is_useless = must_be_positive ? !(parts(x).re > 0 && parts(x).re < INFINITY) : x == N(0);
      if (is_useless && (first == 0 || k < first)) first = k + 1;
      if (!values) continue;
      if (pivots[item * count + k] != k + 1) x = -x;
      const double size = length(x);
      product = product * x;
      sign = sign * (size == 0 ? N(0) : size == INFINITY && parts(x).im == 0 ? N(::copysign(1.0, parts(x).re)) : x / N(size));
      logarithm += ::log(size);
    }
    info[item] = int32_t(first);
    if (values) values[3 * item] = product, values[3 * item + 1] = sign, values[3 * item + 2] = N(logarithm);
  }
}

extern "C" __global__ void clear_above_diagonal(N* matrices, int64_t batch, int64_t m, int64_t) {
  for (int64_t at = thread_index(); at < batch * m * m; at += thread_count()) {
    if (at % m < at / m % m) matrices[at] = N(0);
  }
}
