// Cooperative groups within a block. The program runs again with warps of 64.
#include <hip/hip_cooperative_groups.h>

#include <string>

#include "check.h"

namespace cg = cooperative_groups;

// The line of a condition that did not hold in a kernel.
__device__ int wrong_line;
#define EXPECT(...) ((__VA_ARGS__) ? 0 : wrong_line = __LINE__)

static void passes(void (*kernel)(), dim3 grid, dim3 block) {
  kernel<<<grid, block>>>();
  OK(hipGetLastError());
  OK(hipDeviceSynchronize());
  check_at(wrong_line == 0, "the condition", __FILE__, wrong_line);
}

static void fails_at(void (*kernel)(), hipError_t code, int line, const char* what) {
  kernel<<<1, 256>>>();
  GIVES(code, hipDeviceSynchronize());
  const std::string place = "groups.hip:" + std::to_string(line);
  CHECK(strstr(hipRtGetLastErrorMessage(), place.c_str()) && strstr(hipRtGetLastErrorMessage(), what));
}

// Sums the ranks through memory, as a group of any kind.
__device__ unsigned sum_of_ranks(cg::thread_group group, unsigned* scratch) {
  scratch[group.thread_rank()] = group.thread_rank();
  group.sync();
  unsigned sum = 0;
  for (unsigned rank = 0; rank < group.size(); ++rank) sum += scratch[rank];
  cg::sync(group);
  return sum;
}

__global__ void blocks_and_grids() {
  __shared__ unsigned scratch[256];
  const cg::thread_block block = cg::this_thread_block();
  const cg::grid_group grid = cg::this_grid();
  const unsigned rank = threadIdx.x + 16 * threadIdx.y + 64 * threadIdx.z;
  EXPECT(block.size() == 256 && block.thread_rank() == rank && block.group_index().y == blockIdx.y);
  EXPECT(grid.size() == 6 * 256 && grid.thread_rank() == 256 * (blockIdx.x + 2 * blockIdx.y) + rank);
  EXPECT(!grid.is_valid() && block.is_valid() && cg::this_thread().size() == 1);
  EXPECT(sum_of_ranks(block, scratch) == 256 * 255 / 2);
  for (unsigned size = 1; size <= 256; size *= 2) {
    const cg::thread_group tile = cg::tiled_partition(block, size);
    EXPECT(sum_of_ranks(tile, scratch + rank / size * size) == size * (size - 1) / 2);
    block.sync();
  }
}

struct Odd {
  int numbers[5];
};

template <class Group> __device__ void collectives(const Group& group) {
  const int rank = group.thread_rank(), size = group.size();
  EXPECT(group.shfl(Odd{{0, 1, 2, 3, rank}}, size - 1).numbers[4] == size - 1);
  EXPECT(group.shfl_up(rank, 2) == (rank < 2 ? rank : rank - 2));
  EXPECT(group.shfl_down(0.5 * rank, 3) == 0.5 * (rank + 3 < size ? rank + 3 : rank));
  EXPECT(group.any(rank == size - 1) && !group.any(0) && group.all(7) && !group.all(rank));
  EXPECT(cg::reduce(group, rank, cg::plus<int>()) == size * (size - 1) / 2);
  EXPECT(cg::reduce(group, 5.f - rank, cg::less<float>()) == 6 - size);
  EXPECT(cg::reduce(group, rank, cg::greater<int>()) == size - 1);
  EXPECT(cg::reduce(group, rank ? 6 : 3, cg::bit_and<int>()) == (size > 1 ? 2 : 3));
  EXPECT(cg::reduce(group, rank ? 6 : 3, cg::bit_or<int>()) == (size > 1 ? 7 : 3));
  EXPECT(cg::reduce(group, 1, cg::bit_xor<int>()) == size % 2);
  EXPECT(cg::inclusive_scan(group, rank) == rank * (rank + 1) / 2);
  EXPECT(cg::exclusive_scan(group, 2) == 2 * rank);
  EXPECT(cg::inclusive_scan(group, rank + 9, [](int first, int) { return first; }) == 9);
}

template <class Group> __device__ void masks(const Group& group) {
  const unsigned long long all = ~0ull >> (64 - group.size()), even = all & 0x5555555555555555;
  const int odd = group.thread_rank() % 2;
  int same;
  EXPECT(group.ballot(!odd) == even && group.match_any(odd) == (odd ? all - even : even));
  EXPECT(group.match_all(1.5, same) == all && same);
  EXPECT(group.size() == 1 || (group.match_all(odd, same) == 0 && !same));
}

template <unsigned Size> __global__ void tiles() {
  __shared__ cg::block_tile_memory<256> memory;
  const cg::thread_block_tile<Size> tile = cg::tiled_partition<Size>(cg::this_thread_block(memory));
  static_assert(cg::thread_block_tile<Size>::size() == Size);
  EXPECT(tile.meta_group_rank() == threadIdx.x / Size && tile.meta_group_size() == 256 / Size);
  EXPECT(tile.shfl_xor(threadIdx.x, Size / 2) == (threadIdx.x ^ Size / 2));
  // A tile does not wait for the others.
  if (tile.meta_group_rank() % 2 == 0) collectives(tile);
  if constexpr (Size <= 64) masks(tile);
  if constexpr (Size > 1) {
    const auto half = cg::tiled_partition<Size / 2>(tile);
    EXPECT(half.meta_group_size() == 2 && half.meta_group_rank() == tile.thread_rank() / (Size / 2));
    if (half.meta_group_rank() == 1) collectives(half);
    tile.sync();
  }
  __syncthreads();
}

__global__ void coalesced() {
  const int lane = __lane_id();
  if (lane % 3 == 1) {
    const cg::coalesced_group active = cg::coalesced_threads();
    EXPECT(int(active.size()) == (warpSize + 1) / 3 && int(active.thread_rank()) == lane / 3);
    collectives(active);
    masks(active);
    const cg::coalesced_group four = cg::tiled_partition(active, 4);
    EXPECT(four.shfl(lane, 0) == lane / 12 * 12 + 1 && int(four.meta_group_rank()) == lane / 12);
    collectives(four);
  }
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  const unsigned rank = tile.thread_rank();
  const auto side = cg::binary_partition(tile, rank < 5);
  EXPECT(side.size() == (rank < 5 ? 5 : 11) && side.meta_group_size() == 2);
  collectives(side);
  const auto part = cg::labeled_partition(tile, rank % 3);
  EXPECT(part.thread_rank() == rank / 3 && part.meta_group_rank() == rank % 3);
  EXPECT(part.meta_group_size() == 3 && cg::binary_partition(part, true).size() == part.size());
  collectives(part);
}

__global__ void copies() {
  __shared__ int from[100], to[100];
  const auto block = cg::this_thread_block();
  cg::invoke_one(block, [](int count) { while (count--) from[count] = count + 1; }, 100);
  block.sync();
  cg::memcpy_async(block, to, 99, from, 100);
  cg::wait(block);
  EXPECT(to[threadIdx.x] == int(threadIdx.x + 1) && to[98] == 99 && to[99] == 0);
}

template <unsigned Size> __global__ void partial_reduce() {
  const auto tile = cg::tiled_partition<Size>(cg::this_thread_block());
  if (threadIdx.x != 3) cg::reduce(tile, 1, cg::plus<int>());
  __syncthreads();
}
constexpr int partial_reduce_line = __LINE__ - 3;

__global__ void odd_tile() { cg::tiled_partition(cg::this_thread_block(), 3); }
__global__ void grid_barrier() { cg::this_grid().sync(); }
constexpr int grid_barrier_line = __LINE__ - 1;

int main(int, char** arguments) {
  passes(blocks_and_grids, {2, 3}, {16, 4, 4});
  for (auto kernel : {tiles<1>, tiles<8>, tiles<32>, tiles<64>, tiles<256>}) passes(kernel, 2, 256);
  passes(coalesced, 2, 128);
  passes(copies, 1, 64);
  fails_at(partial_reduce<16>, hipErrorLaunchFailure, partial_reduce_line, "only some threads");
  fails_at(partial_reduce<128>, hipErrorLaunchFailure, partial_reduce_line, "only some threads");
  fails_at(odd_tile, hipErrorAssert, grid_barrier_line - 1, "a power of two");
  fails_at(grid_barrier, hipErrorLaunchFailure, grid_barrier_line, "needs a cooperative launch");
  if (!getenv("HIP_RT_EMULATED_WARP_SIZE")) {
    setenv("HIP_RT_EMULATED_WARP_SIZE", "64", 1);
    CHECK(system(arguments[0]) == 0);
  }
}
