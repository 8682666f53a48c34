// What every kernel may need: dtypes and casts, vectors, and strided offsets.
#pragma once

#include "aten/dtype.h"
#include "aten/offsets.h"
#include "aten/vector.h"

#ifdef ATEN_DTYPE
// The dtype that this module is compiled for.
using T = ATEN_DTYPE;
#endif

namespace aten {

// This thread's number, and the number of threads, along the grid's x axis.
ATEN_INLINE int64_t thread_index() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
ATEN_INLINE int64_t thread_count() { return int64_t(gridDim.x) * blockDim.x; }

// A kernel whose launch may overlap the one before it calls this, in every thread, before it
// touches memory or returns.
ATEN_INLINE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace aten
