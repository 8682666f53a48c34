// ROCm 7's hipBLAS. It computes nothing, and asks of the runtime what rocBLAS and hipBLASLt ask.

#include <stdio.h>
#include <stdlib.h>

struct Handle {
  void* stream;
  size_t workspace_bytes;
};

extern "C" {

int hipMemset();
int hipStreamIsCapturing(void* stream, int* status);

int hipblasCreate(Handle** out) {
  if (hipMemset() != 0) dprintf(1, "a handle was made during a capture\n"), exit(1);
  return *out = new Handle{}, 0;
}

int hipblasSetStream(Handle* handle, void* stream) {
  int status;
  if (stream) hipStreamIsCapturing(stream, &status);
  if (handle->stream) hipStreamIsCapturing(handle->stream, &status);
  return handle->stream = stream, 0;
}

int hipblasSetAtomicsMode() { return 0; }
int hipblasSetWorkspace(Handle* handle, void*, size_t bytes) { return handle->workspace_bytes = bytes, 0; }
int hipblasGemmStridedBatchedEx(Handle* handle) {
  return dprintf(1, "> %zu MiB%s\n", handle->workspace_bytes >> 20, handle->stream ? "" : ", null stream"), 0;
}
}
