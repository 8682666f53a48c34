// Correct code that looks like a mistake. The sanitizer must report none of it.
#include <cooperative_groups.h>
#include <cuda_fp16.h>

#include <atomic>
#include <thread>
#include <vector>

#include "planted.h"

__global__ void all_raise_a_flag(int* flag) {
  __shared__ int size;
  size = blockDim.x;
  if (size > 0) *flag = 1;
}

__global__ void maximum_by_swapping(int* most, const int* x) {
  const int value = x[blockIdx.x * blockDim.x + threadIdx.x];
  for (int seen = *most; seen < value;) seen = atomicCAS(most, seen, value);
}

__global__ void maximum_after_a_look(int* most, const int* x) {
  const int value = x[blockIdx.x * blockDim.x + threadIdx.x];
  if (value > *most) atomicMax(most, value);
}

__global__ void under_a_lock(int* total, int* lock) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *total += 1;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void in_place_after_shuffles(int* x) {
  int sum = x[0] + x[threadIdx.x];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  if (threadIdx.x == 0) x[0] = sum;
}

__global__ void through_tiles(int* x) {
  __shared__ int staged[256];
  const auto block = cooperative_groups::this_thread_block();
  const int i = threadIdx.x;
  staged[i] = x[i];
  cooperative_groups::tiled_partition<4>(block).sync();
  const int near = staged[i ^ 3];
  cooperative_groups::tiled_partition<128>(block).sync();
  x[i] = near + staged[i ^ 100];
}

// Neighbours share a word, and blocks a page, at widths that change from launch to launch.
template <class T> __global__ void one_each(T* x, T value) { x[blockIdx.x * blockDim.x + threadIdx.x] = value; }

struct Padded {
  char tag;
  double value;
};

__device__ __attribute__((noinline)) Padded make(int i) { return {'a', double(i)}; }

__global__ void pad(Padded* made, Padded* copied, double* out) {
  __shared__ Padded staged[2];
  made[0] = make(3);
  made[1].tag = 'b', made[1].value = 4;
  staged[0] = make(5), staged[1] = made[1];
  __syncthreads();
  memcpy(copied, made, 2 * sizeof(Padded));
  *out = copied[0].value + staged[0].value + staged[1].value;
}

struct Shape {
  __device__ virtual int sides() const = 0;
  __device__ virtual ~Shape() {}
};
struct Square : Shape {
  __device__ int sides() const override { return 4; }
};

__constant__ int factors[2] = {2, 3};
__device__ const int offsets[2] = {10, 20};
__managed__ int managed_result;

__global__ void create(Shape** shape, int** cell) {
  *shape = new Square;
  *(*cell = static_cast<int*>(malloc(sizeof(int)))) = 100;
}

__global__ void consume(int* out, Shape** shape, int** cell, int which) {
  static int calls;
  *out = (*shape)->sides() * factors[which] + offsets[which] + **cell + ++calls;
  delete *shape;
  free(*cell);
}

__global__ void add(int* x, int value) { x[threadIdx.x] += value; }

static int in_kernels() {
  int *flag = fresh(1), *most = counting(1), *total = counting(1), *x = counting(32), *y = counting(256);
  all_raise_a_flag<<<4, 64>>>(flag);
  maximum_by_swapping<<<64, 64>>>(most, counting(4096));
  maximum_after_a_look<<<64, 64>>>(most, counting(4096, 100));
  under_a_lock<<<64, 1>>>(total, counting(1));
  in_place_after_shuffles<<<1, 32>>>(x);
  through_tiles<<<1, 256>>>(y);
  char* bytes = fresh<char>(9000);
  one_each<<<30, 75>>>(reinterpret_cast<int*>(bytes), 1);
  one_each<<<60, 75>>>(reinterpret_cast<__half*>(bytes), __half(1.0f));
  one_each<<<120, 75>>>(bytes, 'x');
  double* sum = fresh<double>(1);
  pad<<<1, 1>>>(fresh<Padded>(2), fresh<Padded>(2), sum);
  auto* shape = fresh<Shape*>(1);
  auto* cell = fresh<int*>(1);
  int* result;
  cudaGetSymbolAddress(reinterpret_cast<void**>(&result), managed_result);
  create<<<1, 1>>>(shape, cell);
  consume<<<1, 1>>>(result, shape, cell, 1);
  return expect(flag, 1) | expect(most, 4195) | expect(total, 64) | expect(x, 496) | expect(y, 103) |
         expect(bytes + 8999, 'x') | expect(sum, 12.0) | (managed_result != 133);
}

static int between_streams() {
  cudaStream_t first, second;
  cudaEvent_t event;
  cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&event);
  int* x = counting(64);
  // Halves of a page, then the null stream, a poll, a host function, and another thread's wait.
  add<<<1, 32, 0, first>>>(x, 1);
  add<<<1, 32, 0, second>>>(x + 32, 1);
  add<<<1, 64>>>(x, 1);
  add<<<1, 64, 0, first>>>(x, 1);
  while (cudaStreamQuery(first) == cudaErrorNotReady) {}
  add<<<1, 64, 0, second>>>(x, 1);
  std::atomic<bool> called{false};
  cudaLaunchHostFunc(second, [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }, &called);
  while (!called) {}
  add<<<1, 64, 0, first>>>(x, 1);
  std::thread(cudaStreamSynchronize, first).join();

  // A graph that forks and joins, launched on one stream and then on the other.
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  cudaEventRecord(event, first), cudaStreamWaitEvent(second, event);
  add<<<1, 32, 0, first>>>(x, 1);
  add<<<1, 32, 0, second>>>(x + 32, 1);
  cudaEventRecord(event, second), cudaStreamWaitEvent(first, event);
  add<<<1, 64, 0, first>>>(x, 1);
  cudaStreamEndCapture(first, &graph);
  cudaGraphInstantiate(&ready, graph, 0);
  cudaGraphLaunch(ready, first), cudaGraphLaunch(ready, second);
  return expect(x + 63, 63 + 9);
}

// Each launch allocates at the same address, and the program frees it.
static int from_a_graph() {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  int *x, status = 0;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMallocAsync(&x, 32 * sizeof(int), stream);
  one_each<<<1, 32, 0, stream>>>(x, 6);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph, 0);
  for (int launch = 0; launch < 2; ++launch) {
    cudaGraphLaunch(ready, stream);
    status |= expect(x + 31, 6);
    cudaFreeAsync(x, stream);
  }
  return status;
}

int main() { return in_kernels() | between_streams() | from_a_graph(); }
