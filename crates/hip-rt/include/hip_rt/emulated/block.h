// Runs the threads of a block. The layouts here are shared with src/backend/emulated/abi.rs.
#pragma once

#include "hip_rt/emulated/vectors.h"

// Kernels read the variables by their plain names, and this file sets them by those in `own`.
#ifdef __HIP_SANITIZE__
// The compiler adds no check to the read of a constant.
#define HIP_RT_BUILT_IN(T, Plain, name)                                                                \
  extern __thread const Plain name;                                                                    \
  namespace hip_emulated::own { __attribute__((used)) inline thread_local T name __asm__(#name); }
#else
#define HIP_RT_BUILT_IN(T, Plain, name) \
  inline thread_local T name;           \
  namespace hip_emulated::own { using ::name; }
#endif
HIP_RT_BUILT_IN(uint3, uint3, threadIdx)
HIP_RT_BUILT_IN(uint3, uint3, blockIdx)
HIP_RT_BUILT_IN(dim3, uint3, blockDim)
HIP_RT_BUILT_IN(dim3, uint3, gridDim)
HIP_RT_BUILT_IN(int, int, warpSize)
#undef HIP_RT_BUILT_IN

// For a function whose own accesses the sanitizer leaves alone. Without the sanitizer, a module's
// kernel is inlined into such functions, and must keep its checks of addresses.
#ifdef __HIP_SANITIZE__
#define HIP_RT_UNCHECKED __attribute__((no_sanitize("thread", "alignment", "null")))
#else
#define HIP_RT_UNCHECKED
#endif

namespace hip_emulated {

namespace sanitizer {
struct Watch;
}

constexpr unsigned abi_version = 1;

// Why a thread stops.
enum class Reason : unsigned {
  Barrier,
  WarpBarrier,
  Shuffle,
  Ballot,
  ActiveMask,
  // The thread never resumes from these four.
  Assert,
  Trap,
  BadAddress,
  DivisionByZero,
  // In a tile of several warps, whose size is in `mask`. A union gives the bits that any thread set.
  TileShuffle,
  TileUnion,
  GridBarrier,
  // A ballot of whichever lanes are active.
  Vote,
};

// A line of the kernel's source. As a default argument, `Site::here()` is the caller's.
struct Site {
  const char* file;
  unsigned line;

  static constexpr Site here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return {file, line};
  }
};

struct Stop {
  Reason reason;
  unsigned thread;
  // The lane that a shuffle reads.
  unsigned source;
  unsigned line;
  const char* file;
  // The lanes that take part.
  unsigned long long mask;
  // What the thread offers, and then what it gets back.
  unsigned long long value;
};

struct Block {
  dim3 grid, size, index;
  unsigned warp_size;
  // The first thread that has not started.
  unsigned next;
  void* dynamic_shared;
  // Lets the other threads run, and returns once they have answered.
  void (*stop)(Block*, Stop*);
  long long (*nanoseconds)();
  // Whether all blocks of the grid run at once.
  bool cooperative;
  // The rank of the thread that is running, and the top of its stack.
  unsigned thread;
  sanitizer::Watch* watch;
  const void* stack_top;
};

struct Kernel {
  // Runs the block's threads from `next` on. It gets a pointer to each argument.
  void (*run)(Block*, void* const*);
  const char* name;
  // Each parameter's size, and then each one's alignment.
  const unsigned* parameter_sizes;
  unsigned parameter_count;
  unsigned max_threads;
};

inline thread_local Block* current;
// Tells a kernel from the host functions that the same host thread runs.
inline thread_local bool in_kernel;

struct InKernel {
  __forceinline__ InKernel() { in_kernel = true; }
  __forceinline__ ~InKernel() { in_kernel = false; }
};

// Calls `body` as each thread that has not started. See Note [Fibers only on demand].
template <class Body> __forceinline__ void run_threads(Block* block, Body body) {
  const dim3 size = block->size;
  const unsigned first = block->next, count = size.x * size.y * size.z;
  current = block;
  const InKernel inside;
  own::gridDim = block->grid;
  own::blockDim = size;
  own::blockIdx = {block->index.x, block->index.y, block->index.z};
  own::warpSize = block->warp_size;
  unsigned x = first % size.x, y = first / size.x % size.y, z = first / size.x / size.y;
  for (unsigned thread = first; thread < count; ++thread) {
    own::threadIdx = {x, y, z};
    block->thread = thread;
    body();
    // This thread stopped on its way, so other fibers have started the rest.
    if (block->next != first) return;
    if (++x == size.x) {
      x = 0;
      if (++y == size.y) y = 0, ++z;
    }
  }
  block->next = count;
}

HIP_RT_UNCHECKED inline unsigned thread_rank() { return current->thread; }

HIP_RT_UNCHECKED inline __attribute__((noinline)) unsigned long long stop(
    Reason reason, Site site, unsigned long long value = 0, unsigned long long mask = 0,
    unsigned source = 0) {
  const uint3 index = own::threadIdx;
  Stop record = {reason, thread_rank(), source, site.line, site.file, mask, value};
  in_kernel = false;
  current->stop(current, &record);
  in_kernel = true;
  own::threadIdx = index;
  current->thread = record.thread;
  return record.value;
}

// Ends the kernel with an error.
[[noreturn]] inline void fail(Reason reason, Site site, unsigned long long value = 0) {
  stop(reason, site, value);
  __builtin_unreachable();
}

// `extern __shared__ T name[];` is rewritten as `thread_local T* const name = DynamicShared{};`,
// which holds because a host thread gives all its blocks the same address.
struct DynamicShared {
  // A program's own threads may run the initialiser too, outside any block.
  template <class T> operator T*() const {
    return static_cast<T*>(current ? current->dynamic_shared : nullptr);
  }
};

}  // namespace hip_emulated

#define HIP_RT_SITE hip_emulated::Site site = hip_emulated::Site::here()

inline int __syncthreads_count(int predicate, HIP_RT_SITE) {
  return hip_emulated::stop(hip_emulated::Reason::Barrier, site, predicate != 0);
}
inline void __syncthreads(HIP_RT_SITE) { __syncthreads_count(0, site); }
inline int __syncthreads_or(int predicate, HIP_RT_SITE) {
  return __syncthreads_count(predicate, site) != 0;
}
inline int __syncthreads_and(int predicate, HIP_RT_SITE) {
  return __syncthreads_count(!predicate, site) == 0;
}

[[noreturn]] inline void __trap(HIP_RT_SITE) { hip_emulated::fail(hip_emulated::Reason::Trap, site); }
