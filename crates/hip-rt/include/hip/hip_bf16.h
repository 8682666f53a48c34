// `__hip_bfloat16` and its functions. The common ones are part of the kernel language here.
#pragma once

#include <hip/hip_runtime.h>

#if defined(__cplusplus) && __cplusplus >= 201703L
#include <hip/detail/halves.h>
#endif
