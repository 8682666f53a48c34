// The rarer launches, the attributes of a kernel node, and the builtins that only programs have.
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_ext.h>
#include <hip/hip_fp16.h>

#include "check.h"

__global__ void add(char step, int* total) {
  __hip_atomic_fetch_add(total, step, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

static void launches() {
  int* total = new_ints(1);
  const char step = 3;
  OK(hipConfigureCall(2, 2));
  OK(hipSetupArgument(&step, 1, 0));
  OK(hipSetupArgument(&total, 8, 8));
  OK(hipLaunchByPtr((const void*)add));
  CHECK(fetch(total) == 12);
  GIVES(hipErrorInvalidConfiguration, hipLaunchByPtr((const void*)add));

  hipEvent_t start = new_event(), stop = new_event();
  hipExtLaunchKernelGGL(add, 1, 1, 0, nullptr, start, stop, 0, 1, total);
  OK(hipEventSynchronize(stop));
  float elapsed;
  OK(hipEventElapsedTime(&elapsed, start, stop));

  hipFunction_t function;
  void* arguments[] = {(void*)&step, &total};
  OK(hipGetFuncBySymbol(&function, (const void*)add));
  CHECK(strcmp(hipKernelNameRef(function), "add") == 0);
  OK(hipExtModuleLaunchKernel(function, 6, 1, 1, 2, 4, 1, 0, nullptr, arguments, nullptr));
  GIVES(hipErrorNotSupported, hipExtModuleLaunchKernel(function, 5, 1, 1, 2, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(fetch(total) == 12 + 1 + 18);
}

__global__ void meet(int* done) {
  cooperative_groups::this_grid().sync();
  atomicAdd(done, 1);
}

static void a_node_stays_cooperative() {
  int* done = new_ints(1);
  void* arguments[] = {&done};
  hipKernelNodeParams params = {1, nullptr, (void*)meet, 2, arguments, 0};
  hipGraph_t graph = new_graph();
  hipGraphNode_t node;
  hipKernelNodeAttrValue value = {};
  value.cooperative = 1;
  OK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  OK(hipGraphKernelNodeSetAttribute(node, hipKernelNodeAttributeCooperative, &value));
  params.gridDim = 3;
  OK(hipGraphKernelNodeSetParams(node, &params));
  run_once(graph);
  CHECK(fetch(done) == 3);
}

__global__ void spin(int* done) {
  for (const long long start = clock64(); clock64() - start < 20'000'000;) {}
  atomicAdd(done, 1);
}

// In turn, these threads would take three minutes.
static void threads_spin_side_by_side() {
  int* done = new_ints(1);
  const time_t start = time(nullptr);
  spin<<<8, 1024>>>(done);
  CHECK(fetch(done) == 8 * 1024 && time(nullptr) - start < 30);
}

static void updates_keep_what_the_vendors_fix() {
  int* ints = new_ints(8);
  hipMemsetParams rows = {ints, 4, 2, 16, 7, 2};
  hipGraph_t graph = new_graph();
  hipGraphNode_t node;
  hipGraphExec_t exec;
  OK(hipGraphAddMemcpyNode1D(&node, graph, nullptr, 0, ints + 2, ints, 8, hipMemcpyDefault));
  INVALID(hipGraphMemcpyNodeSetParams1D(node, ints + 1, ints, 8, hipMemcpyDefault));
  OK(hipGraphAddMemsetNode(&node, graph, nullptr, 0, &rows));
  OK(hipGraphInstantiateWithFlags(&exec, graph));
  rows.value = 9;
  OK(hipGraphExecMemsetNodeSetParams(exec, node, &rows));
  rows.width = 3;
  INVALID(hipGraphExecMemsetNodeSetParams(exec, node, &rows));
}

static void masks() {
  hipStream_t stream;
  uint32_t mask[5] = {6}, read[5];
  OK(hipExtStreamCreateWithCUMask(&stream, 1, mask));
  OK(hipExtStreamGetCUMask(stream, 5, read));
  CHECK(memcmp(mask, read, sizeof mask) == 0);
  OK(hipExtStreamGetCUMask(nullptr, 5, read));
  CHECK(read[3] == ~0u && read[4] == 15);
}

static bool near(double got, double wanted) { return fabs(got / wanted - 1) < 1e-14; }

// Device functions are host functions here, so these need no kernel.
static void builtins() {
  CHECK(__fadd_ru(1, 0x1p-40f) == 1 + FLT_EPSILON && __fadd_rd(1, 0x1p-40f) == 1 && __fsub_rz(-1, 0x1p-40f) == -1);
  CHECK(__ddiv_ru(1, 3) == nextafter(__ddiv_rd(1, 3), 1) && __fmaf_rd(1, 1, -0x1p-40f) < 1);
  CHECK(__ull2float_rz(~0ull) < 0x1p64f && __int2float_ru(0x1000001) == 0x1000002 && fegetround() == FE_TONEAREST);
  CHECK(__int2half_ru(2049) == 2050 && __int2half_rd(-2049) == -2050 && __float2half_rz(1e9f) == 65504);
  CHECK(__half_raw(__float2half_ru(1e-30f)).x == 1 && __half2short_rd(__half(-0.5f)) == -1);
  const __half2 pair = __floats2half2_rn(1, NAN);
  CHECK(!__hbeq2(pair, pair) && __hbequ2(pair, pair) && __hadd2_sat(pair, pair) == __floats2half2_rn(1, 0));
  CHECK(hip_bfloat16(1.99999f) == 2 && hip_bfloat16(1.99999f, hip_bfloat16::truncate) < 2);

  // The values are mpmath's.
  CHECK(near(erfcx(1), 0.427583576155807) && near(erfcx(30), 0.018795888861416754));
  CHECK(near(cyl_bessel_i0(2), 2.279585302336067) && near(cyl_bessel_i1(-2), -1.590636854637329));
  CHECK(norm4d(1, 2, 2, 4) == 5 && powi(2, -2) == 0.25 && __rhadd(INT_MAX, INT_MAX - 1) == INT_MAX);
  CHECK(hipCdiv({-5e200, 10e200}, {3e200, 4e200}) == make_hipDoubleComplex(1, 2));

  CHECK(__bitinsert_u32(~0u, 0, 4, 8) == 0xfffff00f && __funnelshift_lc(1, 2, 40) == 1);
  CHECK(amd_mixed_dot(0x2f, 0x31, 10, false) == 15);
  CHECK(amd_mixed_dot(short2{9, 9}, short2{9, 9}, INT_MAX, true) == INT_MAX);
  int2 vector = {5, 6};
  CHECK(vector++ % 4 == int2{1, 2} && (vector << 1) == int2{12, 14});
}

int main() {
  launches();
  a_node_stays_cooperative();
  threads_spin_side_by_side();
  updates_keep_what_the_vendors_fix();
  masks();
  builtins();
}
