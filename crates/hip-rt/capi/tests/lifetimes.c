// What graphs own and what they can be told: memory, user objects and disabled nodes. Also contexts,
// and single facts about pointers.
#include "check.h"

static size_t graph_memory(hipGraphMemAttributeType attribute) {
  size_t bytes;
  OK(hipDeviceGetGraphMemAttribute(0, attribute, &bytes));
  return bytes;
}

static hipGraphNode_t add_fill(hipGraph_t graph, hipGraphNode_t* after, void* to, unsigned value) {
  hipGraphNodeParams params = {.type = hipGraphNodeTypeMemset};
  params.memset = (hipMemsetParams){.dst = to, .elementSize = 4, .height = 1, .value = value, .width = 1};
  hipGraphNode_t node;
  OK(hipGraphAddNode(&node, graph, after, after != NULL, &params));
  return node;
}

static void memory_of_a_graph(void) {
  hipGraph_t graph = new_graph(), freeing = new_graph();
  hipGraphNode_t allocate, release;
  hipMemAllocNodeParams params = {.bytesize = 64}, read;
  INVALID(hipGraphAddMemAllocNode(&allocate, graph, NULL, 0, &params));
  params.poolProps.allocType = hipMemAllocationTypePinned;
  params.poolProps.location.type = hipMemLocationTypeDevice;
  OK(hipGraphAddMemAllocNode(&allocate, graph, NULL, 0, &params));
  OK(hipGraphMemAllocNodeGetParams(allocate, &read));
  CHECK(read.dptr == params.dptr && read.bytesize == 64);
  add_fill(graph, &allocate, params.dptr, 7);
  INVALID(hipFree(params.dptr));

  hipGraphExec_t exec, second;
  OK(hipGraphInstantiateWithFlags(&exec, graph, 0));
  GIVES(hipErrorNotSupported, hipGraphInstantiateWithFlags(&second, graph, 0));
  for (int round = 0; round < 2; ++round) {
    CHECK(graph_memory(hipGraphMemAttrUsedMemCurrent) == 0);
    OK(hipGraphLaunch(exec, 0));
    CHECK(fetch(params.dptr) == 7 && graph_memory(hipGraphMemAttrUsedMemCurrent) == 64);
    OK(hipFree(params.dptr));
  }

  // The memory outlives its graph, until another frees it.
  OK(hipGraphLaunch(exec, 0));
  OK(hipGraphExecDestroy(exec));
  OK(hipGraphDestroy(graph));
  CHECK(fetch(params.dptr) == 7);
  INVALID(hipGraphAddMemFreeNode(&release, freeing, NULL, 0, new_ints(1)));
  OK(hipGraphAddMemFreeNode(&release, freeing, NULL, 0, params.dptr));
  run_once(freeing);
  INVALID(hipFree(params.dptr));
  CHECK(graph_memory(hipGraphMemAttrUsedMemCurrent) == 0 && graph_memory(hipGraphMemAttrUsedMemHigh) == 64);
}

static void count(void* destroyed) { ++*(int*)destroyed; }

static void user_objects(void) {
  int destroyed = 0;
  hipUserObject_t object;
  hipGraph_t child = new_graph(), parent = new_graph();
  hipGraphNode_t node;
  hipGraphExec_t exec;
  OK(hipUserObjectCreate(&object, &destroyed, count, 2, hipUserObjectNoDestructorSync));
  OK(hipGraphRetainUserObject(child, object, 1, hipGraphUserObjectMove));
  OK(hipUserObjectRelease(object, 1));
  OK(hipGraphAddChildGraphNode(&node, parent, NULL, 0, child));
  OK(hipGraphInstantiateWithFlags(&exec, parent, 0));
  OK(hipGraphDestroy(child));
  OK(hipGraphDestroy(parent));
  OK(hipGraphLaunch(exec, 0));
  CHECK(destroyed == 0);
  OK(hipGraphExecDestroy(exec));
  OK(hipDeviceSynchronize());
  CHECK(destroyed == 1);
  INVALID(hipUserObjectRetain(object, 1));
  INVALID(hipUserObjectRelease((hipUserObject_t)&destroyed, 1));
}

static void disabled_nodes(void) {
  int* value = new_ints(1);
  hipGraph_t graph = new_graph();
  hipGraphNode_t first = add_fill(graph, NULL, value, 1), last = add_fill(graph, &first, value, 2);
  hipGraphExec_t exec;
  OK(hipGraphInstantiateWithFlags(&exec, graph, 0));
  for (unsigned on = 0, read; on < 2; ++on) {
    OK(hipGraphNodeSetEnabled(exec, last, on));
    OK(hipGraphNodeGetEnabled(exec, last, &read));
    OK(hipGraphLaunch(exec, 0));
    CHECK(read == on && fetch(value) == 1 + (int)on);
  }
}

static void contexts(void) {
  int devices, device;
  hipCtx_t made, popped;
  OK(hipGetDeviceCount(&devices));
  OK(hipCtxCreate(&made, 0, devices - 1));
  OK(hipGetDevice(&device));
  CHECK(device == devices - 1);
  OK(hipCtxPopCurrent(&popped));
  OK(hipCtxGetDevice(&device));
  CHECK(popped == made && device == 0);
  GIVES(hipErrorInvalidContext, hipCtxPopCurrent(&popped));
  GIVES(hipErrorInvalidContext, hipCtxPushCurrent((hipCtx_t)&device));
}

static void pointers(void) {
  int *ints = new_ints(4), *start, *on_host = ints;
  unsigned size, id, next_id;
  hipPointer_attribute wanted[] = {HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, HIP_POINTER_ATTRIBUTE_RANGE_SIZE,
                                   HIP_POINTER_ATTRIBUTE_BUFFER_ID, HIP_POINTER_ATTRIBUTE_HOST_POINTER};
  OK(hipDrvPointerGetAttributes(4, wanted, (void*[]){&start, &size, &id, &on_host}, ints + 3));
  CHECK(start == ints && size == 16 && on_host == NULL);
  INVALID(hipPointerGetAttribute(&on_host, HIP_POINTER_ATTRIBUTE_HOST_POINTER, ints));
  OK(hipFree(ints));
  OK(hipPointerGetAttribute(&next_id, HIP_POINTER_ATTRIBUTE_BUFFER_ID, new_ints(4)));
  CHECK(next_id != id);
}

static void functions_by_name(void) {
  void* found;
  OK(hipGetProcAddress("hipGetDeviceCount", &found, HIP_VERSION, 0, NULL));
  int devices = 0;
  OK(((hipError_t(*)(int*))found)(&devices));
  CHECK(devices > 0);
  INVALID(hipGetProcAddress("malloc", &found, HIP_VERSION, 0, NULL));
}

int main(void) {
  setenv("HIP_RT_EMULATED_DEVICES", "2", 1);
  memory_of_a_graph();
  user_objects();
  disabled_nodes();
  contexts();
  pointers();
  functions_by_name();
}
