// cuFFT MAJOR, which refuses to plan 7 points and to run 9, and a cuDNN that was built for CUDA 13.

#include <stdio.h>

enum { Success, InvalidSize = 8, ExecFailed = 6 };

static int plans;
static long long lengths[16];

extern "C" {

int cufftGetProperty(int which, int* value) { return *value = which == 0 ? MAJOR : 0, Success; }
int cufftCreate(int* plan) { return *plan = plans++, Success; }
int cufftDestroy(int plan) { return dprintf(1, "> cuFFT drops %lld\n", lengths[plan]), Success; }
int cufftSetAutoAllocation(int, int allocates) { return allocates ? InvalidSize : Success; }
int cufftSetStream() { return Success; }
int cufftSetWorkArea() { return Success; }

int cufftXtMakePlanMany(int plan, int, long long* n, void*, long, long, int, void*, long, long, int, long, size_t* bytes) {
  dprintf(1, "> cuFFT %d plans %lld\n", MAJOR, lengths[plan] = *n);
  return *bytes = 32, *n == 7 ? InvalidSize : Success;
}

int cufftXtExec(int plan) {
  if (lengths[plan] == 9) return ExecFailed;
  return dprintf(1, "> cuFFT runs %lld\n", lengths[plan]), Success;
}

int cudnnGetProperty(int which, int* value) { return *value = which == 0 ? 9 : 1, Success; }
size_t cudnnGetCudartVersion() { return 13000; }
}
