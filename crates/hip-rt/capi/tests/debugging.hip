// `assert` and `clock` are a GPU's in a kernel, and the C library's on the host.
#include <cassert>
#include <ctime>

#include <hip/hip_runtime.h>
// Each inclusion defines the macro anew.
#include <assert.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

__host__ __device__ void insist(bool holds) { assert(holds); }

__global__ void all_but(unsigned thread) {
  __syncthreads();
  insist(threadIdx.x != thread);
}

__global__ void read_clocks(long long* readings) {
  readings[0] = clock64();
  readings[1] = clock();
  __syncthreads();
  readings[2] = std::clock();
  readings[3] = clock64();
}

static bool clock_is_the_hosts() {
  timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return fabs(double(clock()) / CLOCKS_PER_SEC - (used.tv_sec + 1e-9 * used.tv_nsec)) < 0.5;
}

// On the thread that has just run a kernel, if the stream has one.
static void on_host(void (*function)(void*)) {
  OK(hipLaunchHostFunc(0, function, nullptr));
}

static void the_host_still_aborts() {
  const pid_t child = fork();
  if (child == 0) {
    CHECK(freopen("/dev/null", "w", stderr));
    all_but<<<1, 8>>>(8);
    on_host([](void*) { insist(false); });
    OK(hipDeviceSynchronize());
    exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static void a_failed_assertion_is_an_error() {
  all_but<<<2, 64>>>(37);
  GIVES(hipErrorAssert, hipDeviceSynchronize());
  CHECK(strstr(hipRtGetLastErrorMessage(), "thread 37 failed the assertion `holds` at"));
  CHECK(strstr(hipRtGetLastErrorMessage(), "debugging.hip:14"));
  on_host([](void*) { CHECK(clock_is_the_hosts()); });
  all_but<<<2, 64>>>(64);
  OK(hipDeviceSynchronize());
}

static void a_kernels_clock_counts_cycles() {
  long long *readings = (long long*)new_ints(8), seen[4];
  read_clocks<<<1, 1>>>(readings);
  on_host([](void*) { CHECK(clock_is_the_hosts()); });
  OK(hipMemcpy(seen, readings, sizeof seen, hipMemcpyDeviceToHost));
  CHECK(seen[0] <= seen[1] && seen[1] <= seen[2] && seen[2] <= seen[3]);
  CHECK(clock_is_the_hosts());
}

int main() {
  // First, since a child cannot use its parent's runtime.
  the_host_still_aborts();
  a_kernels_clock_counts_cycles();
  a_failed_assertion_is_an_error();
  a_kernels_clock_counts_cycles();
}
