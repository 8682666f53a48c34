// Compiling at run time, and launching the result. This works on every back end.
#include <hip/hiprtc.h>

#include "check.h"

static const char source[] =
    "#include <hip/hip_runtime.h>\n"
    "#include \"step.h\"\n"
    "__device__ int bias = 100;\n"
    "extern \"C\" __global__ void add(char by, int* x) { x[threadIdx.x] += by * STEP + bias; }\n"
    "template <int N> __global__ void mirror(int* x) {\n"
    "  extern __shared__ int tile[];\n"
    "  tile[threadIdx.x] = x[threadIdx.x];\n"
    "  __syncthreads();\n"
    "  x[threadIdx.x] = tile[N - 1 - threadIdx.x];\n"
    "}\n";

static char* code;
static size_t code_size;
static char mirror_symbol[100];

static void compile(void) {
  const char *header = "#define STEP (FACTOR * 2)", *path = "step.h", *symbol;
  const char* options[] = {"-DFACTOR=5", "-O3", "--offload-arch=gfx90a"};
  hiprtcProgram program;
  CHECK(!hiprtcCreateProgram(&program, source, "add.hip", 1, &header, &path));
  CHECK(!hiprtcAddNameExpression(program, "mirror<4>"));
  CHECK(hiprtcGetLoweredName(program, "mirror<4>", &symbol) ==
        HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION);
  CHECK(!hiprtcCompileProgram(program, 3, options));
  CHECK(hiprtcAddNameExpression(program, "add") == HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION);
  CHECK(hiprtcGetLoweredName(program, "mirror<5>", &symbol) == HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID);
  CHECK(!hiprtcGetLoweredName(program, "mirror<4>", &symbol));
  snprintf(mirror_symbol, sizeof mirror_symbol, "%s", symbol);
  CHECK(!hiprtcGetCodeSize(program, &code_size) && (code = malloc(code_size)));
  CHECK(!hiprtcGetCode(program, code));
  const hiprtcProgram dead = program;
  CHECK(!hiprtcDestroyProgram(&program));
  CHECK(hiprtcGetCodeSize(dead, &code_size) == HIPRTC_ERROR_INVALID_PROGRAM);
}

static void a_bad_source_gives_the_compilers_log(void) {
  hiprtcProgram program;
  size_t size;
  CHECK(!hiprtcCreateProgram(&program, "__global__ void f() { misspelt(); }", NULL, 0, NULL, NULL));
  CHECK(hiprtcCompileProgram(program, 1, NULL) == HIPRTC_ERROR_INVALID_INPUT);
  CHECK(hiprtcCompileProgram(program, 0, NULL) == HIPRTC_ERROR_COMPILATION);
  CHECK(!hiprtcGetProgramLogSize(program, &size));
  char log[size];
  CHECK(!hiprtcGetProgramLog(program, log) && strlen(log) == size - 1 && strstr(log, "misspelt"));
  CHECK(!strcmp(hiprtcGetErrorString(HIPRTC_ERROR_COMPILATION), "HIPRTC_ERROR_COMPILATION"));
}

static void kernels_take_their_arguments_in_both_ways(hipModule_t module) {
  hipFunction_t add, mirror;
  hipDeviceptr_t bias;
  struct { char by; int* x; } packed = {1, new_ints(4)};
  size_t size;
  void* arguments[] = {&packed.by, &packed.x};
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   HIP_LAUNCH_PARAM_END};
  int most;
  OK(hipModuleGetFunction(&add, module, "add"));
  OK(hipModuleGetFunction(&mirror, module, mirror_symbol));
  OK(hipModuleLaunchKernel(add, 1, 1, 1, 2, 1, 1, 0, NULL, arguments, NULL));
  OK(hipModuleGetGlobal(&bias, &size, module, "bias"));
  CHECK(size == 4 && fetch(bias) == 100);
  OK(hipMemsetD32(bias, 1000, 1));
  size = sizeof packed;
  OK(hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
  OK(hipFuncGetAttribute(&most, HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, mirror));
  OK(hipFuncSetAttribute(mirror, hipFuncAttributeMaxDynamicSharedMemorySize, most));
  OK(hipFuncSetAttribute(mirror, hipFuncAttributePreferredSharedMemoryCarveout, 50));
  INVALID(hipFuncSetAttribute(mirror, hipFuncAttributePreferredSharedMemoryCarveout, 101));
  OK(hipModuleLaunchKernel(mirror, 1, 1, 1, 4, 1, 1, most, NULL, arguments + 1, NULL));
  CHECK(fetch(packed.x + 3) == 1120 && fetch(packed.x + 2) == 110 && fetch(packed.x + 1) == 0);

  INVALID(hipModuleLaunchKernel(mirror, 1, 1, 1, 4, 1, 1, most + 1, NULL, arguments + 1, NULL));
  INVALID(hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
  INVALID(hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, extra));
  size -= 1;
  INVALID(hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
  GIVES(hipErrorInvalidConfiguration, hipModuleLaunchKernel(add, 0, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
  arguments[1] = NULL;
  INVALID(hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
  GIVES(hipErrorNotFound, hipModuleGetFunction(&add, module, "absent"));
  GIVES(hipErrorNotFound, hipModuleGetGlobal(&bias, &size, module, "absent"));
}

static void a_graph_keeps_its_arguments_and_its_module(hipModule_t module) {
  char by = 1;
  int* x = new_ints(1);
  void* arguments[] = {&by, &x};
  hipFunction_t add;
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  hipGraphNode_t node;
  hipKernelNodeParams params;
  size_t count = 1;
  OK(hipModuleGetFunction(&add, module, "add"));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
  OK(hipStreamEndCapture(stream, &graph));
  by = 2;
  OK(hipGraphGetNodes(graph, &node, &count));
  OK(hipGraphKernelNodeGetParams(node, &params));
  CHECK(params.func == add && params.blockDim.x == 1 && *(char*)params.kernelParams[0] == 1);
  params.kernelParams = arguments;
  OK(hipGraphAddKernelNode(&node, graph, &node, 1, &params));
  OK(hipModuleUnload(module));
  run_once(graph);
  CHECK(fetch(x) == 110 + 120);
  GIVES(hipErrorInvalidHandle, hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
  GIVES(hipErrorInvalidHandle, hipModuleUnload(module));
}

static const char* save(const char* path, const char* bytes, size_t size) {
  FILE* file = fopen(path, "wb");
  CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
  return path;
}

static void hipcc_makes_a_file_to_load(void) {
  hipModule_t module;
  hipFunction_t add;
  int* x = new_ints(1);
  const char* header = "#define STEP FACTOR";
  save("add.hip", source, strlen(source));
  save("step.h", header, strlen(header));
  CHECK(system("../bin/hipcc --genco -D FACTOR=7 add.hip -o made.code") == 0);
  OK(hipModuleLoad(&module, "made.code"));
  OK(hipModuleGetFunction(&add, module, "add"));
  OK(hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, (void*[]){&(char){1}, &x}, NULL));
  CHECK(fetch(x) == 107);
}

int main(void) {
  hipModule_t module;
  compile();
  a_bad_source_gives_the_compilers_log();
  hipcc_makes_a_file_to_load();
  OK(hipModuleLoadData(&module, code));
  kernels_take_their_arguments_in_both_ways(module);
  OK(hipModuleLoad(&module, save("add.code", code, code_size)));
  a_graph_keeps_its_arguments_and_its_module(module);
  GIVES(hipErrorInvalidImage, hipModuleLoad(&module, save("add.code", code, code_size / 2)));
  GIVES(hipErrorInvalidImage, hipModuleLoadData(&module, ""));
  GIVES(hipErrorInvalidImage, hipModuleLoadData(&module, source));
  GIVES(hipErrorFileNotFound, hipModuleLoad(&module, "absent.code"));
}
