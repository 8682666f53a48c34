// A library's kernel, in a source that includes nothing.

__global__ void store_architecture(int* to) { *to = __CUDA_ARCH__; }

extern "C" void launch(int* to) { store_architecture<<<1, 1>>>(to); }
