// ROCm 7's runtime, with two devices whose target is STAND_IN_GPUS. Its memory is the host's, and
// copies happen at once. Where the real one would read a freed stream, this one aborts.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { Success, StreamCaptureImplicit = 906 };

struct Stream {
  bool is_live, is_capturing;
};

static thread_local int current;
static int open_captures;

static Stream& live(Stream* stream) {
  if (!stream->is_live) dprintf(1, "a destroyed stream was used\n"), abort();
  return *stream;
}

#define SUCCEEDS(name) int name() { return Success; }

extern "C" {

int hipRuntimeGetVersion(int* version) { return *version = 70000000, Success; }
const char* hipGetErrorString(int) { return "an error"; }
int hipGetDeviceCount(int* count) { return *count = 2, Success; }
int hipGetDevice(int* device) { return *device = current, Success; }
int hipSetDevice(int device) { return current = device, Success; }
int hipGetDevicePropertiesR0600(char* properties) {
  const int gcnArchName = 1160;
  return strcpy(properties + gcnArchName, getenv("STAND_IN_GPUS")), Success;
}
int hipDeviceCanAccessPeer(int* can, int device, int peer) { return *can = device != peer, Success; }
int hipDeviceEnablePeerAccess(int peer) { return dprintf(1, "> %d reaches %d\n", current, peer), Success; }

int hipMalloc(void** out, size_t bytes) { return posix_memalign(out, 256, bytes); }
int hipHostMalloc(void** out, size_t bytes) { return posix_memalign(out, 256, bytes); }
int hipFree(void* address) { return free(address), Success; }
int hipHostFree(void* address) { return free(address), Success; }
int hipMemcpyAsync(void* to, void* from, size_t bytes) { return memcpy(to, from, bytes), Success; }
// A capture in any thread and any mode forbids this.
int hipMemset() { return __atomic_load_n(&open_captures, __ATOMIC_SEQ_CST) ? StreamCaptureImplicit : Success; }

int hipStreamCreateWithPriority(Stream** out) { return *out = new Stream{true, false}, Success; }
int hipStreamDestroy(Stream* stream) { return live(stream).is_live = false, Success; }
int hipStreamIsCapturing(Stream* stream, int* status) { return *status = live(stream).is_capturing, Success; }
int hipStreamBeginCapture(Stream* stream) {
  __atomic_add_fetch(&open_captures, 1, __ATOMIC_SEQ_CST);
  return live(stream).is_capturing = true, Success;
}
int hipStreamEndCapture(Stream* stream) {
  __atomic_sub_fetch(&open_captures, 1, __ATOMIC_SEQ_CST);
  return live(stream).is_capturing = false, Success;
}

SUCCEEDS(hipInit) SUCCEEDS(hipGetLastError) SUCCEEDS(hipDeviceGetStreamPriorityRange)
SUCCEEDS(hipMemGetInfo) SUCCEEDS(hipStreamQuery) SUCCEEDS(hipStreamSynchronize)
SUCCEEDS(hipDeviceSynchronize)
SUCCEEDS(hipStreamWaitEvent) SUCCEEDS(hipEventCreateWithFlags) SUCCEEDS(hipEventDestroy)
SUCCEEDS(hipEventRecord) SUCCEEDS(hipEventQuery) SUCCEEDS(hipEventSynchronize)
SUCCEEDS(hipEventElapsedTime) SUCCEEDS(hipModuleLoadData) SUCCEEDS(hipModuleUnload)
SUCCEEDS(hipModuleGetFunction) SUCCEEDS(hipModuleGetGlobal) SUCCEEDS(hipFuncGetAttribute)
SUCCEEDS(hipModuleLaunchKernel) SUCCEEDS(hipMemcpy2DAsync) SUCCEEDS(hipMemsetD8Async)
SUCCEEDS(hipMemsetD16Async) SUCCEEDS(hipMemsetD32Async) SUCCEEDS(hipMemset2DAsync)
SUCCEEDS(hipLaunchHostFunc) SUCCEEDS(hipStreamGetCaptureInfo_v2)
SUCCEEDS(hipStreamUpdateCaptureDependencies) SUCCEEDS(hipGraphAddEmptyNode)
SUCCEEDS(hipGraphAddEventRecordNode) SUCCEEDS(hipGraphAddEventWaitNode)
SUCCEEDS(hipGraphAddChildGraphNode) SUCCEEDS(hipGraphInstantiateWithFlags) SUCCEEDS(hipGraphLaunch)
SUCCEEDS(hipGraphDestroy) SUCCEEDS(hipGraphExecDestroy)
}
