// Uses each part of the kernel language. This one text compiles for every target.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

// Leaves the number of the first line whose check fails in `*failed`, which starts at INT_MAX.
#define CHECK(...) \
  if (!(__VA_ARGS__)) atomicMin(failed, __LINE__)

__device__ unsigned rank(unsigned x, unsigned y, unsigned z, unsigned width, unsigned height) {
  return x + width * (y + height * z);
}
__device__ unsigned thread() { return rank(threadIdx.x, threadIdx.y, threadIdx.z, blockDim.x, blockDim.y); }
__device__ unsigned threads() { return blockDim.x * blockDim.y * blockDim.z; }

extern "C" __global__ void positions(unsigned* out, int synchronise) {
  unsigned at = rank(blockIdx.x, blockIdx.y, blockIdx.z, gridDim.x, gridDim.y) * threads() + thread();
  if (synchronise) __syncthreads();
  const unsigned position[] = {threadIdx.x, threadIdx.y, threadIdx.z, blockIdx.x, blockIdx.y, blockIdx.z};
  for (int i = 0; i < 6; ++i) out[6 * at + i] = position[i];
}

// Reverses each block's share through static shared memory, then adds the first of each pair of
// neighbours through dynamic shared memory.
extern "C" __global__ void __launch_bounds__(256) through_shared(int* data, unsigned skip) {
  __shared__ int fixed[256];
  extern __shared__ int pairs[][2];
  HIP_DYNAMIC_SHARED(int, words)
  int* mine = data + blockIdx.x * 256 + threadIdx.x;
  fixed[threadIdx.x] = *mine;
  __syncthreads();
  pairs[skip + threadIdx.x / 2][threadIdx.x % 2] = fixed[255 - threadIdx.x];
  __syncthreads();
  *mine = fixed[255 - threadIdx.x] + words[2 * skip + threadIdx.x / 2 * 2];
}

extern "C" __global__ void barriers(int* failed) {
  const int me = thread();
  CHECK(__syncthreads_count(me % 3 == 0) == (threads() + 2) / 3);
  CHECK(__syncthreads_or(me == 5) && !__syncthreads_or(0));
  CHECK(__syncthreads_and(me >= 0) && !__syncthreads_and(me != 5));
}

// Thread 0, some lanes of each warp, and the whole of the last warps return early.
extern "C" __global__ void early_returns(int* failed) {
  __shared__ int values[128];
  const int me = thread();
  if (me % 4 == 0 || me >= 128) return;
  values[me] = me;
  __syncthreads();
  CHECK(values[me ^ 64] == (me ^ 64));
  if (me >= 64) return;
  CHECK(__syncthreads_count(me % 2) == 32);
}

extern "C" __global__ void shuffles(int* failed) {
  const int me = thread(), lane = me % warpSize, first = me - lane;
  CHECK(__lane_id() == lane);
  CHECK(__shfl(me, 3) == first + 3);
  CHECK(__shfl(me, 11, 8) == me / 8 * 8 + 3);
  CHECK(__shfl_up(me, 2) == (lane < 2 ? me : me - 2));
  CHECK(__shfl_up(me, 3, 8) == (me % 8 < 3 ? me : me - 3));
  CHECK(__shfl_down(me, 2) == (lane + 2 < warpSize ? me + 2 : me));
  CHECK(__shfl_down(me, 3, 16) == (me % 16 < 13 ? me + 3 : me));
  CHECK(__shfl_xor(me, 5) == (me ^ 5));
  CHECK(__shfl_xor(me + 0.1, 1) == (me ^ 1) + 0.1);
  CHECK(__shfl_xor(int64_t(me) << 40, 1) == int64_t(me ^ 1) << 40);
  CHECK(__shfl_xor_sync(~0ull, float(me), 2) == (me ^ 2));
  int sum = lane;
  for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor(sum, step);
  CHECK(sum == warpSize * (warpSize - 1) / 2);
  if (lane < 4) CHECK(__shfl_sync(0xfull, me, 3) == first + 3);
  __syncwarp();
}

extern "C" __global__ void votes(int* failed) {
  const int lane = thread() % warpSize;
  const unsigned long long whole = ~0ull >> (64 - warpSize);
  CHECK(__ballot(lane % 2) == (0xaaaaaaaaaaaaaaaaull & whole));
  CHECK(__any(lane == warpSize - 1) && !__any(0));
  CHECK(__match_any_sync(~0ull, lane / 4) == 0xfull << lane / 4 * 4);
  CHECK(__all(1) && !__all(lane != 7));
  if (lane < 8) {
    CHECK(__ballot_sync(0xffull, lane > 5) == 0xc0);
  }
  __syncwarp();
  if (lane == 3) CHECK(__activemask() == 8);
  __syncwarp();
  // Lanes that have returned take no part.
  if (lane >= 10) return;
  CHECK(__ballot(1) == 0x3ff);
}

extern "C" __global__ void divergent_votes(int* failed) {
  const int lane = thread() % warpSize;
  const unsigned long long whole = ~0ull >> (64 - warpSize);
  if (lane < 8) {
    CHECK(__ballot(lane % 2) == 0xaa);
    CHECK(__all(lane < 8));
  } else {
    CHECK(!__any(lane < 8));
  }
  CHECK(__ballot(1) == whole);
  for (int round = 0; round < lane % 4; ++round) {
    CHECK(__popcll(__ballot(1)) == warpSize / 4 * (3 - round));
  }
  CHECK(__ballot(1) == whole);
  if (lane == 5) CHECK(__ballot(1) == 32);
  __syncthreads();
}

struct Totals {
  unsigned long long wide;
  double real;
  int count, low, high;
  unsigned bits, wrapped, swapped;
  float single;
  unsigned tickets;
};

extern "C" __global__ void atomics(Totals* totals) {
  const int me = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&totals->wide, 1ull << 32);
  atomicAdd(&totals->real, 0.5);
  atomicSub(&totals->count, 1);
  atomicMin(&totals->low, -me);
  atomicMax(&totals->high, me);
  atomicOr(&totals->bits, 1u << me % 31);
  atomicInc(&totals->wrapped, 999u);
  atomicAdd(&totals->single, 1.0f);
  if (threadIdx.x == 0) {
    for (unsigned seen = 0, old; (old = atomicCAS(&totals->swapped, seen, seen + 3)) != seen;) seen = old;
  }
  __shared__ unsigned in_block;
  if (threadIdx.x == 0) in_block = 0;
  __syncthreads();
  atomicAdd(&totals->tickets, atomicAdd(&in_block, 1u));
  __threadfence();
}

// `one` is 1, which the compiler cannot know.
extern "C" __global__ void arithmetic(int* failed, int one) {
  const float x = one;
  const double y = one;
  CHECK(sizeof(sqrt(x)) == 4 && sizeof(sqrt(y)) == 8 && sqrt(9 * x) == 3 && rsqrt(4 * y) == 0.5);
  CHECK(fabsf(expf(x) - 2.7182817f) < 1e-6f && fabsf(__expf(x) - 2.7182817f) < 1e-5f);
  CHECK(fabs(log(2 * y) - M_LN2) < 1e-15 && fabs(erf(y) - 0.8427007929497149) < 1e-15);
  CHECK(sinpi(y) == 0 && cospi(y) == -1 && sinpif(x / 2) == 1 && cospif(1.5f * x) == 0);
  CHECK(fabs(sinpi(0.7 * y) - 0.8090169943749475) < 1e-15 && fabs(cospi(-0.7 * y) + 0.587785252292473) < 1e-15);
  CHECK(fmaf(x + 0x1p-12f, x + 0x1p-12f, -x) == 0x1p-11f + 0x1p-24f);
  CHECK(isnan(x * NAN) && isinf(x * INFINITY) && isfinite(x * FLT_MAX) && signbit(-x));
  CHECK(min(x, NAN) == 1 && max(NAN, x) == 1 && min(one, -2) == -2 && max(int64_t(one), int64_t(INT64_MIN)) == 1);
  CHECK(abs(-one) == 1 && abs(-x / 2) == 0.5f && rintf(2.5f * x) == 2 && roundf(2.5f * x) == 3);
  CHECK(__float2int_rn(3.5f * x) == 4 && __float2int_rd(-x / 2) == -1 && __float_as_uint(x) == 0x3f800000);
  CHECK(__popc(7 * one) == 3 && __clz(one) == 31 && __clz(one - 1) == 32 && __ffs(8 * one) == 4);
  CHECK(__brev(one) == 1u << 31 && __umulhi(0x80000000u * one, 6) == 3 && __umul64hi(~0ull * one, 4) == 3);
  CHECK(__byte_perm(0x03020100u * one, 0x07060504u, 0x7410) == 0x07040100u);
  CHECK(alignof(float4) == 16 && alignof(uint2) == 8 && sizeof(float3) == 12 && make_int4(0, 0, 0, one).w == 1);
  CHECK(fabs(erfinv(-0.3 * y) + 0.2724627147267544) < 1e-15 && fabs(erfinv(0.5 * y) - 0.4769362762044699) < 1e-15);
  CHECK(fabs(erfcinv(1e-100 * y) - 15.065574702592645) < 1e-13 && fabs(normcdfinv(0.975 * y) - 1.959963984540054) < 1e-14);
  CHECK(isinf(erfinv(y)) && isnan(erfinv(2 * y)) && erfinv(0 * y) == 0 && __sad(-one, 3, 10) == 14);
  CHECK(fabs(norm3d(y, 2 * y, 2 * y) - 3) < 1e-15 && fabsf(rhypotf(3 * x, 4) - 0.2f) < 1e-7f);
  CHECK(hipThreadIdx_x == threadIdx.x && hipBlockIdx_x == blockIdx.x && hipGridDim_x == 3);

  float4 four = make_float4(x, 2, 3, 4);
  four += 2 * four - four / make_float4(1, 2, 3, 4);
  CHECK(four == make_float4(2, 5, 8, 11) && -make_int2(one, 2) * 3 != make_int2(-3, 6));

  const __half half = __float2half(x / 3);
  CHECK(__half_as_ushort(half) == 0x3555 && __half2float(half + half) == 2 * float(half));
  CHECK(__half22float2(__hadd2(__floats2half2_rn(x, 2), __floats2half2_rn(3, 4))).y == 6);
  CHECK(float(hsqrt(__int2half_rn(9 * one))) == 3 && __half2int_rz(__high2half(h2rcp(__float2half2_rn(x / 4)))) == 4);
  __hip_bfloat16 brain = 256 * x;
  brain += __float2bfloat16(x);
  CHECK(__bfloat162float(brain) == 256 && brain > __float2bfloat16(x));
  // Rounding to float first would make this a tie, which then goes down.
  CHECK(__bfloat16_as_ushort(__double2bfloat16(y + 0x1p-8 + 0x1p-40)) == 0x3f81);

  const long long start = clock64();
  __nanosleep(2000);
  CHECK(clock64() > start);
  assert(one == 1);
  if (one != 1) {
    printf("%d\n", one);
    __trap();
  }
}

extern "C" __global__ void narrow(const float* in, unsigned short* bits, float* back) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  bits[2 * i] = __half_as_ushort(__float2half(in[i]));
  bits[2 * i + 1] = __bfloat16_as_ushort(__float2bfloat16(in[i]));
  back[2 * i] = __half2float(__ushort_as_half(bits[2 * i]));
  back[2 * i + 1] = __bfloat162float(__ushort_as_bfloat16(bits[2 * i + 1]));
}

struct Triple {
  short values[3];
};

extern "C" __global__ void parameters(bool a, double b, Triple c, char d, double* out) {
  *out = a + b + c.values[2] + d;
}

__constant__ int table[4];
__device__ int calls = 40;

extern "C" __global__ void use_globals() { calls += table[3]; }

namespace maths {
template <class Number, int Factor> __global__ void scale(Number* x) { x[threadIdx.x] *= Factor; }
}  // namespace maths
