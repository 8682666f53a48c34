// Copies and fills in three dimensions, and the direction of an instantiated copy.
#include "check.h"

_Static_assert(sizeof(hip_Memcpy2D) == 128 && sizeof(HIP_MEMCPY3D) == 184, "");

// Two slices of three rows of two bytes.
static const hipExtent whole = {2, 3, 2};
static char back[13];

static const char* contents(hipPitchedPtr volume) {
  hipMemcpy3DParms copy = {.srcPtr = volume, .dstPtr = {back, 2, 2, 3}, .extent = whole, .kind = hipMemcpyDefault};
  OK(hipMemcpy3D(&copy));
  return back;
}

static hipPitchedPtr new_dots(void) {
  hipPitchedPtr volume;
  OK(hipMalloc3D(&volume, whole));
  CHECK(volume.pitch >= 2 && volume.xsize == 2 && volume.ysize == 3);
  OK(hipMemset3D(volume, '.', whole));
  return volume;
}

static void a_box_leaves_the_rest_alone(void) {
  hipStream_t stream = new_stream();
  hipPitchedPtr volume = new_dots();
  hipMemcpy3DParms copy = {.srcPtr = {"abcd", 1, 1, 2}, .dstPtr = volume, .dstPos = {1, 1, 0},
                           .extent = {1, 2, 2}, .kind = hipMemcpyHostToDevice};
  OK(hipMemset3DAsync(volume, 'x', make_hipExtent(1, 2, 2), stream));
  OK(hipMemcpy3DAsync(&copy, stream));
  CHECK(!strcmp(contents(volume), "x.xa.bx.xc.d"));

  copy.dstPos = make_hipPos(0, 2, 0);
  INVALID(hipMemcpy3D(&copy));
  copy.dstPos = make_hipPos(0, 0, 1);
  INVALID(hipMemcpy3D(&copy));
  copy.dstPos = make_hipPos(0, 0, -1);
  INVALID(hipMemcpy3D(&copy));
  INVALID(hipMemset3D(volume, 0, make_hipExtent(1, 2, 3)));
  INVALID(hipMemset3D(volume, 0, make_hipExtent(1, 4, 2)));
  CHECK(!strcmp(contents(volume), "x.xa.bx.xc.d"));
  OK(hipFree(volume.ptr));
  GIVES(hipErrorOutOfMemory, hipMalloc3D(&volume, make_hipExtent(-1, -1, -1)));
}

static void the_drivers_forms_copy_the_same(void) {
  hipPitchedPtr volume = new_dots();
  HIP_MEMCPY3D slices = {.srcMemoryType = hipMemoryTypeHost, .srcHost = "abcd", .srcPitch = 2,
                         .dstMemoryType = hipMemoryTypeDevice, .dstDevice = volume.ptr, .dstY = 2,
                         .dstPitch = volume.pitch, .dstHeight = 3, .WidthInBytes = 2, .Height = 1, .Depth = 2};
  hip_Memcpy2D rows = {.srcMemoryType = hipMemoryTypeHost, .srcHost = "yz", .srcPitch = 1,
                       .dstMemoryType = hipMemoryTypeDevice, .dstDevice = volume.ptr, .dstXInBytes = 1,
                       .dstPitch = volume.pitch, .WidthInBytes = 1, .Height = 2};
  OK(hipDrvMemcpy3D(&slices));
  OK(hipMemcpyParam2DAsync(&rows, 0));
  CHECK(!strcmp(contents(volume), ".y.zab....cd"));
  rows.srcMemoryType = hipMemoryTypeArray;
  INVALID(hipMemcpyParam2D(&rows));
}

static void an_instantiated_copy_keeps_its_direction(void) {
  int *on_device = new_ints(1), first = 1, second = 2;
  hipGraph_t graph = new_graph(), parent = new_graph();
  hipGraphNode_t node, child, culprit;
  hipGraphExec_t exec, outer;
  hipGraphExecUpdateResult result;
  OK(hipGraphAddMemcpyNode1D(&node, graph, NULL, 0, on_device, &first, 4, hipMemcpyDefault));
  OK(hipGraphAddChildGraphNode(&child, parent, NULL, 0, graph));
  OK(hipGraphInstantiateWithFlags(&exec, graph, 0));
  OK(hipGraphInstantiateWithFlags(&outer, parent, 0));
  OK(hipGraphExecMemcpyNodeSetParams1D(exec, node, on_device, &second, 4, hipMemcpyDefault));
  INVALID(hipGraphExecMemcpyNodeSetParams1D(exec, node, &first, on_device, 4, hipMemcpyDefault));
  INVALID(hipGraphExecMemcpyNodeSetParams1D(exec, node, on_device, &first, 4, hipMemcpyHostToDevice));
  OK(hipGraphMemcpyNodeSetParams1D(node, &first, on_device, 4, hipMemcpyDeviceToHost));
  GIVES(hipErrorGraphExecUpdateFailure, hipGraphExecUpdate(exec, graph, &culprit, &result));
  CHECK(result == hipGraphExecUpdateErrorParametersChanged && culprit == node);
  INVALID(hipGraphExecChildGraphNodeSetParams(outer, child, graph));
  OK(hipGraphLaunch(exec, 0));
  CHECK(fetch(on_device) == 2 && first == 1);
}

int main(void) {
  a_box_leaves_the_rest_alone();
  the_drivers_forms_copy_the_same();
  an_instantiated_copy_keeps_its_direction();
}
