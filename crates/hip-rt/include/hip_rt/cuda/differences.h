// The types and functions whose form in CUDA is not their form in HIP.
#pragma once

static inline const char* cudaGetErrorName(hipError_t error) { return hipRtGetCudaErrorName(error); }

static inline hipError_t cudaRuntimeGetVersion(int* version) {
  const hipError_t status = hipRuntimeGetVersion(version);
  if (status == hipSuccess) *version = CUDART_VERSION;
  return status;
}

static inline hipError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

// With no profiler attached, these succeed and do nothing.
static inline hipError_t cudaProfilerStart(void) { return hipSuccess; }
static inline hipError_t cudaProfilerStop(void) { return hipSuccess; }

// These two have HIP's fields in another order, on which an initialiser list depends.

typedef struct cudaKernelNodeParams {
  void* func;
  dim3 gridDim, blockDim;
  unsigned sharedMemBytes;
  void** kernelParams;
  void** extra;
} cudaKernelNodeParams;

typedef struct cudaMemsetParams {
  void* dst;
  size_t pitch;
  unsigned value, elementSize;
  size_t width, height;
} cudaMemsetParams;

#define HIP_RT_COPY_Kernel(to, from)                                                 \
  (to.func = from.func, to.gridDim = from.gridDim, to.blockDim = from.blockDim,      \
   to.sharedMemBytes = from.sharedMemBytes, to.kernelParams = from.kernelParams,     \
   to.extra = from.extra)
#define HIP_RT_COPY_Memset(to, from)                                \
  (to.dst = from.dst, to.pitch = from.pitch, to.value = from.value, \
   to.elementSize = from.elementSize, to.width = from.width, to.height = from.height)

// Calls HIP's function with `given`, the parameters in its order, or with null as it was given.
#define HIP_RT_REORDERED(Kind, Params, call)             \
  hip##Params own, *given = params ? &own : NULL;        \
  if (params) HIP_RT_COPY_##Kind(own, (*params));        \
  return call;
#define HIP_RT_NODE(Kind, Params)                                                                   \
  static inline hipError_t cudaGraphAdd##Kind##Node(hipGraphNode_t* node, hipGraph_t graph,         \
                                                    const hipGraphNode_t* after, size_t count,      \
                                                    const cuda##Params* params) {                   \
    HIP_RT_REORDERED(Kind, Params, hipGraphAdd##Kind##Node(node, graph, after, count, given))       \
  }                                                                                                 \
  static inline hipError_t cudaGraph##Kind##NodeSetParams(hipGraphNode_t node,                      \
                                                          const cuda##Params* params) {             \
    HIP_RT_REORDERED(Kind, Params, hipGraph##Kind##NodeSetParams(node, given))                      \
  }                                                                                                 \
  static inline hipError_t cudaGraphExec##Kind##NodeSetParams(                                      \
      hipGraphExec_t exec, hipGraphNode_t node, const cuda##Params* params) {                       \
    HIP_RT_REORDERED(Kind, Params, hipGraphExec##Kind##NodeSetParams(exec, node, given))            \
  }                                                                                                 \
  static inline hipError_t cudaGraph##Kind##NodeGetParams(hipGraphNode_t node,                      \
                                                          cuda##Params* params) {                   \
    hip##Params own;                                                                                \
    const hipError_t status = hipGraph##Kind##NodeGetParams(node, params ? &own : NULL);            \
    if (status == hipSuccess) HIP_RT_COPY_##Kind((*params), own);                                   \
    return status;                                                                                  \
  }
HIP_RT_NODE(Kernel, KernelNodeParams)
HIP_RT_NODE(Memset, MemsetParams)
#undef HIP_RT_NODE
#undef HIP_RT_REORDERED
#undef HIP_RT_COPY_Memset
#undef HIP_RT_COPY_Kernel

typedef struct cudaGraphExecUpdateResultInfo {
  hipGraphExecUpdateResult result;
  hipGraphNode_t errorNode, errorFromNode;
} cudaGraphExecUpdateResultInfo;

static inline hipError_t cudaGraphExecUpdate(hipGraphExec_t exec, hipGraph_t graph,
                                             cudaGraphExecUpdateResultInfo* info) {
  if (!info) return hipGraphExecUpdate(exec, graph, NULL, NULL);
  info->errorFromNode = NULL;
  return hipGraphExecUpdate(exec, graph, &info->errorNode, &info->result);
}

static inline hipError_t cudaGraphInstantiate(hipGraphExec_t* exec, hipGraph_t graph,
                                              unsigned long long flags) {
  return hipGraphInstantiateWithFlags(exec, graph, flags);
}

// HIP has no answer for the null stream.
static inline hipError_t cudaStreamGetFlags(hipStream_t stream, unsigned* flags) {
  return hipStreamGetFlags(stream ? stream : hipStreamLegacy, flags);
}

static inline hipError_t cudaEventCreate(hipEvent_t* event) { return hipEventCreate(event); }

static inline hipError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block,
                                                     void** arguments, size_t shared_bytes,
                                                     hipStream_t stream) {
  const unsigned bytes = shared_bytes < ~0u ? (unsigned)shared_bytes : ~0u;
  return hipLaunchCooperativeKernel(kernel, grid, block, arguments, bytes, stream);
}

static inline hipError_t cudaMallocHost(void** pointer, size_t bytes) {
  return hipHostMalloc(pointer, bytes, 0);
}

#ifdef __cplusplus

inline hipError_t cudaGraphExecUpdate(hipGraphExec_t exec, hipGraph_t graph, hipGraphNode_t* culprit,
                                      hipGraphExecUpdateResult* result) {
  return hipGraphExecUpdate(exec, graph, culprit, result);
}

inline hipError_t cudaGraphInstantiate(hipGraphExec_t* exec, hipGraph_t graph) {
  return hipGraphInstantiateWithFlags(exec, graph, 0);
}

inline hipError_t cudaGraphInstantiate(hipGraphExec_t* exec, hipGraph_t graph, hipGraphNode_t* culprit,
                                       char* log, size_t room) {
  return hipGraphInstantiate(exec, graph, culprit, log, room);
}

inline hipError_t cudaEventCreate(hipEvent_t* event, unsigned flags) {
  return hipEventCreateWithFlags(event, flags);
}

template <class T>
inline hipError_t cudaLaunchCooperativeKernel(T* kernel, dim3 grid, dim3 block, void** arguments,
                                              size_t shared_bytes = 0, hipStream_t stream = 0) {
  return cudaLaunchCooperativeKernel((const void*)kernel, grid, block, arguments, shared_bytes, stream);
}

template <class T> hipError_t cudaMallocHost(T** pointer, size_t bytes, unsigned flags = 0) {
  return hipHostMalloc(pointer, bytes, flags);
}

#endif
