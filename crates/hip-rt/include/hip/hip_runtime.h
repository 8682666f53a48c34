// The runtime's functions and, from C++17 on, the kernel language for the emulated device.
#pragma once

#include <hip/hip_runtime_api.h>

#if defined(__cplusplus) && __cplusplus >= 201703L
#include <hip/detail/amd.h>
#include <hip/detail/language.h>
#include <hip/detail/launch.h>
#include <hip/detail/maths.h>
#include <hip/detail/rounding.h>
#endif
