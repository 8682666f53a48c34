// The names of arrays, which a program may mention though it cannot use them.
#include "check.h"

static bool is(hipChannelFormatDesc found, hipChannelFormatDesc wanted) {
  return !memcmp(&found, &wanted, sizeof found);
}

int main() {
  hipArray_t array;
  const hipChannelFormatDesc channels = hipCreateChannelDesc<int>();
  GIVES(hipErrorNotSupported, hipMallocArray(&array, &channels, 4));
  CHECK(is(hipCreateChannelDesc<float>(), {32, 0, 0, 0, hipChannelFormatKindFloat}));
  CHECK(is(hipCreateChannelDesc<short2>(), {16, 16, 0, 0, hipChannelFormatKindSigned}));
  CHECK(is(hipCreateChannelDesc<uchar4>(), {8, 8, 8, 8, hipChannelFormatKindUnsigned}));
}
