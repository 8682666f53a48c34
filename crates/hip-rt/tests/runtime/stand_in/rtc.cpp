// NVRTC, or hiprtc and its code object manager. Its "code" is a line that says how it was made.
// It is built with MAJOR, MINOR, BUILD, and for NVRTC with ARCHITECTURES.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef ARCHITECTURES
#define RTC(name) nvrtc##name
static const int known[] = {ARCHITECTURES};
#else
#define RTC(name) hiprtc##name
#endif

struct Program {
  char code[100];
  bool is_ptx;
};

static int size_of(const char* text, size_t* size) { return *size = strlen(text), 0; }
static int copy(const char* text, char* out) { return memcpy(out, text, strlen(text)), 0; }

extern "C" {

int RTC(Version)(int* major, int* minor) { return *major = MAJOR, *minor = MINOR, 0; }
const char* RTC(GetErrorString)(int) { return "ERROR_INVALID_OPTION"; }
int RTC(CreateProgram)(Program** out) { return *out = (Program*)calloc(1, sizeof(Program)), 0; }
int RTC(DestroyProgram)(Program** program) { return free(*program), 0; }
int RTC(AddNameExpression)() { return 0; }
int RTC(GetLoweredName)() { return 10; }
int RTC(GetProgramLogSize)(Program*, size_t* size) { return size_of("", size); }
int RTC(GetProgramLog)() { return 0; }

int RTC(CompileProgram)(Program* program, int count, const char** flags) {
  const char* target = "";
  for (int i = 0; i < count; ++i) {
    if (strstr(flags[i], "-arch")) target = strchr(flags[i], '=') + 1;
  }
#ifdef ARCHITECTURES
  bool is_known = false;
  for (int number : known) is_known |= number == atoi(strchr(target, '_') + 1);
  if (!is_known) return 5;
#endif
  program->is_ptx = strstr(target, "compute_");
  snprintf(program->code, sizeof program->code, "%s by %d.%d.%d", target, MAJOR, MINOR, BUILD);
  dprintf(1, "> compiling\n");
  return 0;
}

#ifdef ARCHITECTURES
int nvrtcGetNumSupportedArchs(int* count) { return *count = sizeof known / sizeof(int), 0; }
int nvrtcGetSupportedArchs(int* out) { return memcpy(out, known, sizeof known), 0; }
// A virtual architecture has no cubin, and that is no error.
int nvrtcGetCUBINSize(Program* of, size_t* size) { return size_of(of->is_ptx ? "" : of->code, size); }
int nvrtcGetCUBIN(Program* of, char* out) { return copy(of->is_ptx ? "" : of->code, out); }
int nvrtcGetPTXSize(Program* of, size_t* size) { return size_of(of->is_ptx ? of->code : "PTX", size); }
int nvrtcGetPTX(Program* of, char* out) { return copy(of->is_ptx ? of->code : "PTX", out); }
#else
int hiprtcGetCodeSize(Program* of, size_t* size) { return size_of(of->code, size); }
int hiprtcGetCode(Program* of, char* out) { return copy(of->code, out); }
int amd_comgr_get_isa_count(size_t* count) { return *count = 1, 0; }
int amd_comgr_get_isa_name(size_t, const char** name) { return *name = "amdgcn-amd-amdhsa--gfx942", 0; }
int amd_comgr_get_isa_metadata() { return 0; }
int amd_comgr_destroy_metadata() { return 0; }
#endif
}
