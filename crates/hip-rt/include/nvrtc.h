// NVRTC's functions, for C++, over those of hiprtc. The result is for `cuModuleLoadData` alone: both
// the PTX and the cubin are the bytes of a module, and not text.
#pragma once

#include <cuda_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstdlib>
#include <string>
#include <vector>

#define HIP_RT_RESULTS(X)                                                                           \
  X(SUCCESS) X(ERROR_OUT_OF_MEMORY) X(ERROR_PROGRAM_CREATION_FAILURE) X(ERROR_INVALID_INPUT)        \
  X(ERROR_INVALID_PROGRAM) X(ERROR_INVALID_OPTION) X(ERROR_COMPILATION)                             \
  X(ERROR_BUILTIN_OPERATION_FAILURE) X(ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION)                 \
  X(ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION) X(ERROR_NAME_EXPRESSION_NOT_VALID) X(ERROR_INTERNAL_ERROR)

#define HIP_RT_DECLARE(name) NVRTC_##name = HIPRTC_##name,
enum nvrtcResult { HIP_RT_RESULTS(HIP_RT_DECLARE) };
#undef HIP_RT_DECLARE

inline const char* nvrtcGetErrorString(nvrtcResult result) {
#define HIP_RT_NAME(name) if (result == NVRTC_##name) return "NVRTC_" #name;
  HIP_RT_RESULTS(HIP_RT_NAME)
#undef HIP_RT_NAME
  return "not an nvrtcResult";
}
#undef HIP_RT_RESULTS

typedef struct _nvrtcProgram {
  hiprtcProgram inner;
  // The folder in the source's name, where its headers may lie.
  std::string folder;
}* nvrtcProgram;

namespace hip_rt::nvrtc {

// Comes before the user's source, and after the headers that would take these macros to mean a GPU.
constexpr const char* language = R"(
#ifdef __HIP_EMULATED__
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ __HIP_RT_CUDA_ARCH__
#define __ballot_sync(...) static_cast<unsigned>(__ballot_sync(__VA_ARGS__))
#define __match_any_sync(...) static_cast<unsigned>(__match_any_sync(__VA_ARGS__))
#define __activemask(...) static_cast<unsigned>(__activemask(__VA_ARGS__))
#endif
)";

// Whether a word is in a list that has a space on both sides of each.
inline bool among(const char* list, const std::string& word) {
  return std::string(list).find(' ' + word + ' ') != std::string::npos;
}

// Gives NVRTC's options in hiprtc's terms. Those that it does not know pass on.
inline std::vector<std::string> translate(const std::vector<std::string>& given) {
  std::vector<std::string> options;
  long architecture = 75;
  for (size_t at = 0; at < given.size(); ++at) {
    const size_t equals = given[at].find('=');
    const std::string name = given[at].substr(0, equals);
    const auto value = [&] {
      if (equals != std::string::npos) return given[at].substr(equals + 1);
      return at + 1 < given.size() ? given[++at] : std::string();
    };
    if (among(" -arch --gpu-architecture ", name)) {
      const std::string target = value();
      architecture = std::strtol(target.c_str() + (target.find('_') + 1), nullptr, 10);
    } else if (name == "--include-path") {
      options.push_back("-I" + value());
    } else if (name == "--define-macro") {
      options.push_back("-D" + value());
    } else if (among(" -std --std -rdc --relocatable-device-code -maxrregcount --maxrregcount -ftz --ftz -fmad"
                     " --fmad -prec-div --prec-div -prec-sqrt --prec-sqrt -diag-suppress --diag-suppress ", name)) {
      value();
    } else if (!among(" -use_fast_math --use_fast_math -default-device --device-as-default-execution-space -G"
                      " --device-debug -lineinfo --generate-line-info -restrict --restrict"
                      " -extra-device-vectorization --extra-device-vectorization ", name)) {
      options.push_back(given[at]);
    }
  }
  options.push_back("-D__HIP_RT_CUDA_ARCH__=" + std::to_string(10 * architecture));
  return options;
}

}  // namespace hip_rt::nvrtc

inline nvrtcResult nvrtcVersion(int* major, int* minor) {
  if (!major || !minor) return NVRTC_ERROR_INVALID_INPUT;
  *major = CUDART_VERSION / 1000, *minor = CUDART_VERSION % 1000 / 10;
  return NVRTC_SUCCESS;
}

inline nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int count,
                                      const char* const* headers, const char* const* paths) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  if (!source || count < 0 || (count > 0 && !(headers && paths))) return NVRTC_ERROR_INVALID_INPUT;
  const std::string path = name && *name ? name : "default_program";
  const size_t start = path.rfind('/') + 1;
  // The source becomes a header, so that the log has its own lines.
  const std::string file = path.substr(start), main = hip_rt::nvrtc::language + ("#include \"" + file + "\"\n");
  std::vector<const char*> names = {file.c_str()}, texts = {source};
  for (const char* group : {"cooperative_groups.h", "cooperative_groups/reduce.h", "cooperative_groups/scan.h"}) {
    names.push_back(group), texts.push_back("#include <hip/hip_cooperative_groups.h>\n");
  }
  names.push_back("cuda_fp16.h"), texts.push_back("");
  names.insert(names.end(), paths, paths + count);
  texts.insert(texts.end(), headers, headers + count);
  hiprtcProgram inner;
  const hiprtcResult status = hiprtcCreateProgram(&inner, main.c_str(), "nvrtc", int(names.size()), texts.data(), names.data());
  if (status == HIPRTC_SUCCESS) *program = new _nvrtcProgram{inner, start ? path.substr(0, start) : "."};
  return nvrtcResult(status);
}

inline nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  if (!program || !*program) return NVRTC_ERROR_INVALID_PROGRAM;
  const hiprtcResult status = hiprtcDestroyProgram(&(*program)->inner);
  delete *program;
  *program = nullptr;
  return nvrtcResult(status);
}

inline nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* given) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  if (count < 0 || (count > 0 && !given)) return NVRTC_ERROR_INVALID_INPUT;
  for (int i = 0; i < count; ++i) {
    if (!given[i]) return NVRTC_ERROR_INVALID_INPUT;
  }
  std::vector<std::string> options = hip_rt::nvrtc::translate(std::vector<std::string>(given, given + count));
  options.push_back("-I" + program->folder);
  std::vector<const char*> texts;
  for (const std::string& option : options) texts.push_back(option.c_str());
  return nvrtcResult(hiprtcCompileProgram(program->inner, int(texts.size()), texts.data()));
}

inline nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* expression, const char** symbol) {
  return program ? nvrtcResult(hiprtcGetLoweredName(program->inner, expression, symbol)) : NVRTC_ERROR_INVALID_PROGRAM;
}

#define HIP_RT_ON_PROGRAM(name, hip_name, T)                                                        \
  inline nvrtcResult nvrtc##name(nvrtcProgram program, T* argument) {                               \
    return program ? nvrtcResult(hiprtc##hip_name(program->inner, argument)) : NVRTC_ERROR_INVALID_PROGRAM; \
  }
HIP_RT_ON_PROGRAM(AddNameExpression, AddNameExpression, const char)
HIP_RT_ON_PROGRAM(GetCUBINSize, GetCodeSize, size_t)
HIP_RT_ON_PROGRAM(GetCUBIN, GetCode, char)
HIP_RT_ON_PROGRAM(GetPTXSize, GetCodeSize, size_t)
HIP_RT_ON_PROGRAM(GetPTX, GetCode, char)
#undef HIP_RT_ON_PROGRAM

// Unlike hiprtc's, an empty log has its final zero too.

inline nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  const hiprtcResult status = hiprtcGetProgramLogSize(program->inner, size);
  if (status == HIPRTC_SUCCESS && *size == 0) *size = 1;
  return nvrtcResult(status);
}

inline nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  if (!program) return NVRTC_ERROR_INVALID_PROGRAM;
  if (!log) return NVRTC_ERROR_INVALID_INPUT;
  *log = 0;
  return nvrtcResult(hiprtcGetProgramLog(program->inner, log));
}
