// The types of copies and arrays, which come with the functions.
#pragma once

#include <hip/hip_runtime_api.h>
