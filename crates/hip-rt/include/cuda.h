// Many programs include this header of the driver's and use only its version. Its functions, whose
// names start with `cu`, are not implemented.
#pragma once

#include <cuda_runtime_api.h>

#define CUDA_VERSION CUDART_VERSION
