// The kernel behind cuBLAS's `getrfBatched`: P A = L U in place, for matrices stored by columns.
#pragma once

#include <hip/hip_runtime.h>

#include <cmath>
#include <utility>

namespace hip_rt::blas {

// Each block is one thread, and takes one matrix. Rows count from 1 in `pivots`, without which none
// are swapped, and in `zeros`, which gets the first whose pivot is zero, or else 0.
template <class Real> void factorise(int n, Real* const* matrices, int leading, int* pivots, int* zeros) {
  const long long batch = blockIdx.x;
  const auto a = [&](int row, long long column) -> Real& { return matrices[batch][row + column * leading]; };
  zeros[batch] = 0;
  for (int k = 0; k < n; ++k) {
    if (pivots) {
      int largest = k;
      for (int i = k + 1; i < n; ++i) {
        if (std::abs(a(i, k)) > std::abs(a(largest, k))) largest = i;
      }
      for (int j = 0; j < n; ++j) std::swap(a(k, j), a(largest, j));
      pivots[batch * n + k] = largest + 1;
    }
    if (a(k, k) == 0) {
      if (zeros[batch] == 0) zeros[batch] = k + 1;
      continue;
    }
    for (int i = k + 1; i < n; ++i) a(i, k) /= a(k, k);
    for (int j = k + 1; j < n; ++j) {
      for (int i = k + 1; i < n; ++i) a(i, j) -= a(i, k) * a(k, j);
    }
  }
}

}  // namespace hip_rt::blas
