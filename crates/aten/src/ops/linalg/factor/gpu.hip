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
#define EACH(i, from, to) for (int64_t i = (from) + threadIdx.x; i < (to); i += blockDim.x)
#define EACH_COLUMN(j, from, to) for (int64_t j = (from) + threadIdx.x / LANES; j < (to); j += blockDim.x / LANES)
#define EACH_ROW(i, from, to) for (int64_t i = (from) + threadIdx.x % LANES; i < (to); i += LANES)
#define EACH_MATRIX(item) for (int64_t item = blockIdx.x; item < batch; item += gridDim.x)

#define BOUNDS __launch_bounds__(THREADS, sizeof(N) == 8 ? 3 : 1)

// Lets the block work on a matrix in shared memory, if the launch has any.
struct Staged {
  N *home, *elements;
  int64_t count;

  ATEN_INLINE Staged(N* home, int64_t count, bool has_room) : home(home), elements(home), count(has_room ? count : 0) {
    extern __shared__ Vector<double> room[];
    if (has_room) elements = reinterpret_cast<N*>(room);
    EACH(i, 0, this->count) elements[i] = home[i];
    __syncthreads();
  }
  ATEN_INLINE ~Staged() {
    __syncthreads();
    EACH(i, 0, count) home[i] = elements[i];
  }
};

// The routines go through a matrix by panels of this many columns, and update the rest once for each.
constexpr int PANEL = 16;

struct Span {
  int64_t from, to;
};

ATEN_INLINE Span panel_at(int64_t first, int64_t end) { return {first, first + PANEL < end ? first + PANEL : end}; }

// Subtracts from a part of `c` the products of `a` with `b(term, column)`, in the order of the terms. A thread has
// sixteen elements. With `lower`, it leaves out most of those above the diagonal.
template <class Right>
ATEN_INLINE void subtract_product(N* c, const N* a, int64_t m, Right b, Span rows, Span columns, Span terms, bool lower) {
  const int64_t down = (rows.to - rows.from + 4 * LANES - 1) / (4 * LANES), across = (columns.to - columns.from + 3) / 4;
  EACH_COLUMN(tile, 0, down * across) {
    const int64_t top = rows.from + tile % down * 4 * LANES, left = columns.from + tile / down * 4;
    if (lower && top + 4 * LANES <= left) continue;
    // Past an edge, it reads the last row or column again.
    const auto row = [&](int i) { return top + i * LANES + threadIdx.x % LANES; };
    const auto own_row = [&](int i) { return min(row(i), rows.to - 1); };
    const auto own_column = [&](int j) { return min(left + j, columns.to - 1); };
    const auto is_own = [&](int i) { return row(i % 4) < rows.to && left + i / 4 < columns.to; };
    N sums[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[i] = is_own(i) ? c[row(i % 4) + (left + i / 4) * m] : N(0);
#pragma unroll 4
    for (int64_t k = terms.from; k < terms.to; ++k) {
      N x[4], y[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) x[i] = a[own_row(i) + k * m], y[i] = b(k, own_column(i));
#pragma unroll
      for (int i = 0; i < 16; ++i) sums[i] = sums[i] - x[i % 4] * y[i / 4];
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      if (is_own(i)) c[row(i % 4) + (left + i / 4) * m] = sums[i];
    }
  }
  __syncthreads();
}

// Solves for the panel's rows of some columns, with its triangle. The lanes of a group each have a row.
ATEN_INLINE void solve_panel(N* x, const N* a, int64_t m, Span panel, Span columns, bool upper, bool unit) {
  static_assert(PANEL == LANES, "a lane has a row");
  const int lane = threadIdx.x % LANES, size = panel.to - panel.from;
  const int64_t row = panel.from + min(lane, size - 1);
  N terms[PANEL];
#pragma unroll
  for (int step = 0; step < PANEL; ++step) terms[step] = a[row + (upper ? panel.to - 1 - min(step, size - 1) : panel.from + min(step, size - 1)) * m];
  for (int64_t first = columns.from; first < columns.to; first += blockDim.x / LANES) {
    const int64_t column = first + threadIdx.x / LANES;
    const bool is_own = lane < size && column < columns.to;
    N own = is_own ? x[row + column * m] : N(0);
#pragma unroll
    for (int step = 0; step < PANEL; ++step) {
      if (step >= size) break;
      const int k = upper ? size - 1 - step : step;
      if (!unit && lane == k) own = own / terms[step];
      const N found = shuffle(own, k, LANES);
      if (upper ? lane < k : lane > k) own = own - terms[step] * found;
    }
    if (is_own) x[row + column * m] = own;
  }
  __syncthreads();
}

// Solves with a triangle of m by m. Each `width` columns of a matrix count as one of the batch.
extern "C" __global__ void BOUNDS
    triangular(N* matrices, int64_t batch, int64_t m, int64_t n, const N* triangles, int64_t width, int64_t upper, int64_t unit) {
  const int64_t strips = (n + width - 1) / width;
  for (int64_t strip = blockIdx.x; strip < batch * strips; strip += gridDim.x) {
    const int64_t item = strip / strips, first = strip % strips * width;
    const Span columns = {first, min(first + width, n)};
    N* x = matrices + item * m * n;
    const N* a = triangles + item * m * m;
    for (int64_t done = 0; done < m; done += PANEL) {
      const Span next = panel_at(done, m), panel = upper ? Span{m - next.to, m - done} : next;
      solve_panel(x, a, m, panel, columns, upper, unit);
      const auto found = [&](int64_t k, int64_t j) { return x[k + j * m]; };
      subtract_product(x, a, m, found, upper ? Span{0, panel.from} : Span{panel.to, m}, columns, panel, false);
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

// Below row k, subtracts from each later column up to `end` column k times `factor(column)`. The loads of four rows
// come before their stores, so that they are waited for once.
template <class Factor> ATEN_INLINE void subtract_multiples(N* a, int64_t m, int64_t k, int64_t end, Factor factor) {
  EACH_COLUMN(j, k + 1, end) {
    const N times = factor(j), *from = a + k * m;
    N* to = a + j * m;
    for (int top = k + 1 + threadIdx.x % LANES; top < m; top += 4 * LANES) {
      N rest[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (top + i * LANES < int(m)) rest[i] = to[top + i * LANES] - from[top + i * LANES] * times;
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (top + i * LANES < int(m)) to[top + i * LANES] = rest[i];
      }
    }
  }
}

struct Candidate {
  double size;
  int64_t row;
};

extern "C" __global__ void BOUNDS
    lu(N* matrices, int64_t batch, int64_t m, int64_t n, int64_t has_room, int32_t* pivots, int64_t pivot) {
  const int64_t count = m < n ? m : n;
  const auto better = [](Candidate a, Candidate b) {
    return a.size > b.size || (a.size == b.size && a.row < b.row) ? a : b;
  };
  EACH_MATRIX(item) {
    const Staged staged(matrices + item * m * n, m * n, has_room);
    N* a = staged.elements;
    for (int64_t k = 0; k < count; ++k) {
      const Span panel = panel_at(k / PANEL * PANEL, count);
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
      subtract_multiples(a, m, k, panel.to, [&](int64_t j) { return a[k + j * m]; });
      __syncthreads();
      if (k + 1 < panel.to || panel.to == n) continue;
      solve_panel(a, a, m, panel, {panel.to, n}, false, true);
      subtract_product(a, a, m, [&](int64_t i, int64_t j) { return a[i + j * m]; }, {panel.to, m}, {panel.to, n}, panel, false);
    }
  }
}

// A pivot that is not positive stays on the diagonal, where `inspect` finds it.
extern "C" __global__ void BOUNDS cholesky(N* matrices, int64_t batch, int64_t m, int64_t, int64_t has_room) {
  EACH_MATRIX(item) {
    const Staged staged(matrices + item * m * m, m * m, has_room);
    N* a = staged.elements;
    const auto across = [&](int64_t k, int64_t j) { return conjugate(a[j + k * m]); };
    for (int64_t k = 0; k < m; ++k) {
      const Span panel = panel_at(k / PANEL * PANEL, m);
      const double square = parts(a[k + k * m]).re, root = ::sqrt(square);
      __syncthreads();
      if (!(square > 0)) break;
      EACH(i, k, m) a[i + k * m] = i == k ? N(root) : a[i + k * m] / N(root);
      __syncthreads();
      subtract_multiples(a, m, k, panel.to, [&](int64_t j) { return across(k, j); });
      __syncthreads();
      if (k + 1 == panel.to) subtract_product(a, a, m, across, {panel.to, m}, {panel.to, m}, panel, true);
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

// Sets `info` to the number of the first diagonal element that is zero or, for Cholesky's factor, is not positive.
// With `has_info`, a number that it holds counts too. A group of lanes takes a matrix.
//
// It also clears what lies above the diagonal of Cholesky's factor. With `values`, it gives the determinant of LU
// factors, its sign and the logarithm of its magnitude.
extern "C" __global__ void inspect(int32_t* info, int64_t batch, int64_t m, int64_t n, N* matrices, int64_t is_cholesky,
                                   int64_t has_info, N* values, const int32_t* pivots) {
  const int64_t count = m < n ? m : n;
  for (int64_t start = int64_t(blockIdx.x) * blockDim.x / LANES; start < batch; start += thread_count() / LANES) {
    const int64_t item = start + threadIdx.x / LANES;
    const auto diagonal = [&](int64_t k) { return matrices[item * m * n + k + k * m]; };
    int64_t first = has_info && item < batch && info[item] > 0 ? info[item] - 1 : count;
#pragma unroll 4
    EACH_ROW(k, 0, item < batch ? count : 0) {
      const N x = diagonal(k);
      if (is_cholesky ? !(parts(x).re > 0 && parts(x).re < INFINITY) : x == N(0)) first = min(first, k);
    }
    first = warp_reduce(first, Min{}, LANES);
    if (item >= batch || threadIdx.x % LANES > 0) continue;
    info[item] = first < count ? int32_t(first + 1) : 0;
    if (!values) continue;
    N product = N(1), sign = N(1);
    double logarithm = 0;
    for (int64_t k = 0; k < count; ++k) {
      const N x = pivots[item * count + k] == k + 1 ? diagonal(k) : -diagonal(k);
      const double size = length(x);
      product = product * x;
      sign = sign * (size == 0 ? N(0) : size == INFINITY && parts(x).im == 0 ? N(::copysign(1.0, parts(x).re)) : x / N(size));
      logarithm += ::log(size);
    }
    values[3 * item] = product, values[3 * item + 1] = sign, values[3 * item + 2] = N(logarithm);
  }
  for (int64_t column = thread_index() / LANES; is_cholesky && column < batch * m; column += thread_count() / LANES) {
    EACH_ROW(i, 0, column % m) matrices[column * m + i] = N(0);
  }
}
