// The functions of the kernel language, which come with the rest of it.
#pragma once

#include <hip/hip_runtime.h>
