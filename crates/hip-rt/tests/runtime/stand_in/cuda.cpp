// NVIDIA's driver for CUDA VERSION, with a device for each number in STAND_IN_GPUS, such as "90 61".
// Its memory is the host's, copies happen at once, and it loads no code.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { Success, InvalidImage = 200, PeerAccessUnsupported = 217, PeerAccessAlreadyEnabled = 704 };
enum { CapabilityMajor = 75, CapabilityMinor = 76 };

// A context is its device's index, plus 1.
static thread_local long current;
static long handles = 100;

static int architecture(int device) {
  char* rest = getenv("STAND_IN_GPUS");
  while (device-- > 0) strtol(rest, &rest, 10);
  return atoi(rest);
}

#define SUCCEEDS(name) int name() { return Success; }
#define CREATES(name) int name(long* out) { return *out = ++handles, Success; }

extern "C" {

int cuDriverGetVersion(int* version) { return *version = VERSION, Success; }
int cuDeviceGetCount(int* count) {
  for (*count = 0; architecture(*count);) ++*count;
  return Success;
}
int cuDeviceGetName(char* name) { return strcpy(name, "Stand-in"), Success; }
int cuDeviceTotalMem_v2(size_t* bytes) { return *bytes = 1 << 30, Success; }
int cuDeviceGetAttribute(int* value, int which, int device) {
  const int number = architecture(device);
  *value = which == CapabilityMajor ? number / 10 : which == CapabilityMinor ? number % 10 : 1024;
  return Success;
}

int cuDevicePrimaryCtxRetain(long* context, int device) {
  dprintf(1, "> open %d\n", device);
  return *context = device + 1, Success;
}
int cuCtxGetCurrent(long* context) { return *context = current, Success; }
int cuCtxSetCurrent(long context) { return current = context, Success; }

int cuDeviceCanAccessPeer(int* can, int device, int peer) {
  return *can = device != peer && architecture(device) == architecture(peer), Success;
}
int cuCtxEnablePeerAccess(long peer, unsigned) {
  dprintf(1, "> %ld reaches %ld\n", current - 1, peer - 1);
  if (architecture(current - 1) != architecture(peer - 1)) return PeerAccessUnsupported;
  // As if another library had enabled one direction.
  return current < peer ? PeerAccessAlreadyEnabled : Success;
}

int cuMemAlloc_v2(void** out, size_t bytes) { return posix_memalign(out, 256, bytes); }
int cuMemHostAlloc(void** out, size_t bytes) { return posix_memalign(out, 256, bytes); }
int cuMemFree_v2(void* address) { return free(address), Success; }
int cuMemFreeHost(void* address) { return free(address), Success; }
int cuMemcpyAsync(void* to, void* from, size_t bytes) { return memcpy(to, from, bytes), Success; }
int cuMemsetD32Async(unsigned* to, unsigned value, size_t count) {
  while (count-- > 0) to[count] = value;
  return Success;
}
int cuModuleLoadData() { return InvalidImage; }

int cuStreamEndCapture(long, long* graph) { return *graph = ++handles, Success; }
CREATES(cuStreamCreateWithPriority) CREATES(cuEventCreate) CREATES(cuGraphInstantiateWithFlags)
SUCCEEDS(cuInit) SUCCEEDS(cuStreamDestroy_v2) SUCCEEDS(cuStreamQuery) SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuStreamWaitEvent) SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventQuery) SUCCEEDS(cuEventSynchronize) SUCCEEDS(cuStreamBeginCapture_v2)
SUCCEEDS(cuStreamGetCaptureInfo_v3) SUCCEEDS(cuStreamUpdateCaptureDependencies_v2)
SUCCEEDS(cuGraphLaunch) SUCCEEDS(cuGraphDestroy) SUCCEEDS(cuGraphExecDestroy)
}
