// `__half` and its functions, which are part of the kernel language here.
#pragma once

#include <hip/hip_fp16.h>
#include <hip_rt/cuda/language.h>
