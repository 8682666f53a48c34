// Streams that wait for values, on the emulated device.
#include <unistd.h>

#include "check.h"

static void a_stream_waits_until_the_condition_holds(void) {
  const struct { unsigned flags; uint64_t value, mask, fails, holds; } cases[] = {
      {hipStreamWaitValueGte, 5, 0xff, 0x104, 6},
      {hipStreamWaitValueEq, 1ull << 40, UINT64_MAX, 0, 1ull << 40},
      {hipStreamWaitValueAnd, 6, 3, 5, 2},
      {hipStreamWaitValueNor, 1, 3, 2, 4},
  };
  hipStream_t waiter = new_stream(), writer = new_stream();
  void* signal;
  OK(hipExtMallocWithFlags(&signal, 8, hipMallocSignalMemory));
  for (int at = 0; at < 4; ++at) {
    *(uint64_t*)signal = cases[at].fails;
    OK(hipStreamWaitValue64(waiter, signal, cases[at].value, cases[at].flags, cases[at].mask));
    usleep(20000);
    GIVES(hipErrorNotReady, hipStreamQuery(waiter));
    OK(hipStreamWriteValue64(writer, signal, cases[at].holds, 0));
    OK(hipStreamSynchronize(waiter));
  }
  OK(hipFree(signal));
}

static void a_narrow_value_leaves_its_neighbour_alone(void) {
  hipStream_t waiter = new_stream(), writer = new_stream();
  int* words = new_ints(3);
  OK(hipStreamWaitValue32(waiter, words, 9, hipStreamWaitValueEq, UINT32_MAX));
  OK(hipMemcpyDtoDAsync(words + 2, words + 1, 4, waiter));
  OK(hipStreamWriteValue32(writer, words + 1, 7, 0));
  OK(hipStreamWriteValue32(writer, words, 9, 0));
  CHECK(fetch(words + 2) == 7);
  INVALID(hipStreamWriteValue64(writer, words + 1, 0, 0));
  INVALID(hipStreamWriteValue64(writer, words + 2, 0, 0));
  INVALID(hipStreamWriteValue32(writer, &words, 0, 0));
  INVALID(hipStreamWaitValue32(waiter, words, 0, 4, 0));
}

int main(void) {
  setenv("HIP_RT_CAPI_BACKEND", "emulated", 1);
  a_stream_waits_until_the_condition_holds();
  a_narrow_value_leaves_its_neighbour_alone();
}
