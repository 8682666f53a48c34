// a race between blocks
#include <cooperative_groups.h>

#include "planted.h"

__global__ void shift(int* x, int* staged, bool bug) {
  const auto grid = cooperative_groups::this_grid();
  const int i = grid.thread_rank();
  for (int step = 0; step < 2; ++step) {
    staged[i] = x[i];  // here
    grid.sync();
    x[i] = staged[(i + 32) % 128];  // here
    if (!bug) grid.sync();
  }
}

int main(int argc, char**) {
  bool bug = argc > 1;
  int *x = counting(128), *staged = fresh(128);
  void* arguments[] = {&x, &staged, &bug};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(shift), 4, 32, arguments);
  return expect(x, 64);
}
