// Cooperative groups, on the emulated device.
//
// Whatever waits for other threads takes its caller's line as a last argument, for errors to name.
#pragma once

#include <hip/detail/groups/algorithms.h>
#include <hip/detail/groups/group.h>
#include <hip/detail/groups/partition.h>
#include <hip/detail/groups/tile.h>
