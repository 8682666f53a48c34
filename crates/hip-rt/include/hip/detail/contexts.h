// Contexts: a part of hip_runtime_api.h.
//
// As on AMD, each device has one context, which is always there. Making a context current chooses
// its device, and choosing a device makes its context current.
#pragma once

hipError_t hipCtxCreate(hipCtx_t* context, unsigned flags, hipDevice_t device);
// This takes the context off the thread's stack, and frees nothing.
hipError_t hipCtxDestroy(hipCtx_t context);
hipError_t hipCtxPushCurrent(hipCtx_t context);
hipError_t hipCtxPopCurrent(hipCtx_t* context);
hipError_t hipCtxSetCurrent(hipCtx_t context);
hipError_t hipCtxGetCurrent(hipCtx_t* context);
hipError_t hipCtxGetDevice(hipDevice_t* device);
hipError_t hipCtxGetFlags(unsigned* flags);
hipError_t hipCtxSynchronize(void);
hipError_t hipDevicePrimaryCtxRetain(hipCtx_t* context, hipDevice_t device);
hipError_t hipDevicePrimaryCtxRelease(hipDevice_t device);
hipError_t hipDevicePrimaryCtxGetState(hipDevice_t device, unsigned* flags, int* active);
