// The names of arrays, which a program may mention though it cannot use them.
#include "check.h"

inline hipError_t never_called(hipArray_t array) { return hipFreeArray(array); }

static bool is(hipChannelFormatDesc found, hipChannelFormatDesc wanted) {
  return !memcmp(&found, &wanted, sizeof found);
}

int main() {
  CHECK(is(hipCreateChannelDesc<float>(), {32, 0, 0, 0, hipChannelFormatKindFloat}));
  CHECK(is(hipCreateChannelDesc<short2>(), {16, 16, 0, 0, hipChannelFormatKindSigned}));
  CHECK(is(hipCreateChannelDesc<uchar4>(), {8, 8, 8, 8, hipChannelFormatKindUnsigned}));
}
