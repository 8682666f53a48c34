// Launches whose blocks all run at once.
#include <hip/hip_cooperative_groups.h>
#include <hip/hiprtc.h>

#include <vector>

#include "check.h"

namespace cg = cooperative_groups;

// Passes each block's token on to the next block, `rounds` times, and keeps it in shared memory.
__global__ void pass_on(int* tokens, int rounds) {
  __shared__ int token;
  extern __shared__ int own[];
  const cg::grid_group grid = cg::this_grid();
  const int block = grid.block_rank(), blocks = grid.num_blocks();
  assert(grid.is_valid());
  if (threadIdx.x == 0) token = own[0] = block;
  for (int round = 0; round < rounds; ++round) {
    if (threadIdx.x == 0) tokens[(block + 1) % blocks] = token;
    grid.sync();
    if (threadIdx.x == blockDim.x - 1) token = tokens[block];
    cg::sync(grid);
  }
  assert(own[0] == block && token == (block + rounds * (blocks - 1)) % blocks);
}

static hipError_t launch_pass_on(dim3 grid, unsigned block, int* tokens, int rounds,
                                 hipStream_t stream = nullptr, unsigned shared_bytes = 4) {
  void* arguments[] = {&tokens, &rounds};
  return hipLaunchCooperativeKernel((void*)pass_on, grid, block, arguments, shared_bytes, stream);
}

static void blocks_wait_for_each_other() {
  int* tokens = new_ints(24);
  OK(launch_pass_on({4, 3, 2}, 70, tokens, 5));
  CHECK(fetch(tokens + 7) == 2 && fetch(tokens) == 19);
  OK(launch_pass_on(1, 1, tokens, 3));
  CHECK(fetch(tokens) == 0);
}

// The first block spins on the last.
__global__ void count_in(int* count) {
  atomicAdd(count, 1);
  while (blockIdx.x == 0 && atomicAdd(count, 0) < int(gridDim.x)) {}
}

static void blocks_may_spin_on_later_ones() {
  int* count = new_ints(1);
  void* arguments[] = {&count};
  OK(hipLaunchCooperativeKernel(count_in, 40, 1, arguments));
  CHECK(fetch(count) == 40);
}

static void the_limit_is_the_occupancy() {
  int multiprocessors, each, *tokens = new_ints(1 << 13);
  OK(hipDeviceGetAttribute(&multiprocessors, hipDeviceAttributeMultiprocessorCount, 0));
  const unsigned shapes[][2] = {{1, 4}, {512, 4}, {32, 100 << 10}};
  for (const auto [block, shared_bytes] : shapes) {
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, pass_on, block, shared_bytes));
    const int most = each * multiprocessors;
    GIVES(hipErrorCooperativeLaunchTooLarge, launch_pass_on(most + 1, block, tokens, 1, 0, shared_bytes));
    OK(launch_pass_on(most, block, tokens, 1, 0, shared_bytes));
    CHECK(fetch(tokens) == most - 1);
  }
  GIVES(hipErrorInvalidConfiguration, launch_pass_on(1, 0, tokens, 1));
  GIVES(hipErrorInvalidConfiguration, launch_pass_on(1, 1025, tokens, 1));
}

__global__ void one_block_leaves(bool fails) {
  assert(!fails || blockIdx.x != 5);
  if (blockIdx.x != 5) cg::this_grid().sync();
}

static void a_missing_block_is_an_error_and_no_hang() {
  bool fails = false;
  void* arguments[] = {&fails};
  OK(hipLaunchCooperativeKernel(one_block_leaves, 9, 32, arguments));
  GIVES(hipErrorLaunchFailure, hipDeviceSynchronize());
  CHECK(strstr(hipRtGetLastErrorMessage(), "waits for a block that has returned"));
  fails = true;
  OK(hipLaunchCooperativeKernel(one_block_leaves, 9, 32, arguments));
  GIVES(hipErrorAssert, hipDeviceSynchronize());
}

static void a_capture_keeps_the_launch_cooperative() {
  int* tokens = new_ints(8);
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(launch_pass_on(8, 4, tokens, 2, stream));
  OK(hipStreamEndCapture(stream, &graph));
  run_once(graph);
  CHECK(fetch(tokens) == 6);
}

static void a_module_has_groups_too() {
  const char source[] = R"(
    #include <hip/hip_cooperative_groups.h>
    namespace cg = cooperative_groups;
    extern "C" __global__ void count(int* totals) {
      const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
      const int threads = cg::reduce(tile, 1, cg::plus<int>());
      if (tile.thread_rank() == 0) atomicAdd(totals, threads);
      cg::this_grid().sync();
      if (cg::this_grid().thread_rank() == 0) totals[1] = totals[0];
    })";
  hiprtcProgram program;
  size_t size;
  CHECK(!hiprtcCreateProgram(&program, source, "count.hip", 0, nullptr, nullptr));
  CHECK(!hiprtcCompileProgram(program, 0, nullptr) && !hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  CHECK(!hiprtcGetCode(program, code.data()) && !hiprtcDestroyProgram(&program));
  hipModule_t module;
  hipFunction_t count;
  OK(hipModuleLoadData(&module, code.data()));
  OK(hipModuleGetFunction(&count, module, "count"));
  int* totals = new_ints(2);
  void* arguments[] = {&totals};
  OK(hipModuleLaunchCooperativeKernel(count, 5, 2, 1, 64, 1, 1, 0, nullptr, arguments));
  CHECK(fetch(totals + 1) == 640);
  OK(hipModuleUnload(module));
}

int main() {
  blocks_wait_for_each_other();
  blocks_may_spin_on_later_ones();
  the_limit_is_the_occupancy();
  a_missing_block_is_an_error_and_no_hang();
  a_capture_keeps_the_launch_cooperative();
  a_module_has_groups_too();
}
