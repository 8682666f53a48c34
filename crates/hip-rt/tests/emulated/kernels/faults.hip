// Each kernel is wrong in one way. The tests find a line by the word in its comment.
#define KERNEL(name) extern "C" __global__ void name(int* data, int n)

KERNEL(split_barrier) {
  if (threadIdx.x < n) {
    __syncthreads();  // split_barrier
  } else {
    __syncthreads();
  }
}

KERNEL(skipped_shuffle) {
  if (threadIdx.x < n) data[0] = __shfl(n, 0);  // skipped_shuffle
  __syncthreads();
}

KERNEL(outside_mask) {
  data[0] = __shfl_sync(0xffull, n, 0);  // outside_mask
}

KERNEL(failed_assert) {
  __syncthreads();
  assert(blockIdx.x != 1 || threadIdx.x != n);  // failed_assert
}

KERNEL(trap) {
  if (threadIdx.x == n) __trap();  // trap
}

KERNEL(misaligned) {
  data[0] = reinterpret_cast<int4*>(data + n)->x;  // misaligned
}

KERNEL(null_pointer) {
  *(n ? nullptr : data) = 1;  // null_pointer
}

KERNEL(zero_divisor) {
  data[0] = n / (n - int(threadIdx.x));  // zero_divisor
}

KERNEL(write_at) { data[n] = 1; }

KERNEL(write_shared_at) {
  extern __shared__ int shared[];
  shared[n] = 1;
}

KERNEL(read_shared_at) {
  extern __shared__ int shared[];
  data[blockIdx.x] &= shared[n];
  __syncthreads();
  if (threadIdx.x == 0) shared[n] = 0;
}

struct View {
  long long length;
  int* data;
};

extern "C" __global__ void write_past_view(View view) { view.data[view.length] = 1; }

KERNEL(greet) {
  if (threadIdx.x == 0) printf("block %u says %s %.1f\n", blockIdx.x, "hello", 0.5f * n);
}
