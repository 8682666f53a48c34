# Builds a project's HIP and CUDA sources for the emulated device: cmake --toolchain THIS_FILE
#
# CMake knows each language's compilers by asking them for a GPU's code, so this file gives it the
# answers. hipcc takes the options that CMake gives Clang, and nvcc those that it gives NVIDIA's.

get_filename_component(HIP_RT_ROOT "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
list(PREPEND CMAKE_PREFIX_PATH "${HIP_RT_ROOT}")
list(APPEND CMAKE_BUILD_RPATH "${HIP_RT_ROOT}/lib")
set(CUDAToolkit_ROOT "${HIP_RT_ROOT}")

foreach(language HIP CUDA)
  set(CMAKE_${language}_COMPILER_ID_RUN TRUE)
  set(CMAKE_${language}_COMPILER_FORCED TRUE)
  set(CMAKE_${language}_STANDARD_COMPUTED_DEFAULT 17)
  set(CMAKE_${language}_EXTENSIONS_COMPUTED_DEFAULT ON)
  set(CMAKE_${language}_SIZEOF_DATA_PTR 8)
  string(TOLOWER ${language} prefix)
  set(CMAKE_${language}_COMPILE_FEATURES 98 11 14 17 20)
  list(TRANSFORM CMAKE_${language}_COMPILE_FEATURES PREPEND ${prefix}_std_)
endforeach()
unset(prefix)

# CMake refuses a compiler for HIP whose name is hipcc.
set(CMAKE_HIP_COMPILER "${HIP_RT_ROOT}/bin/hip-rt-c++")
set(CMAKE_HIP_COMPILER_ID Clang)
set(CMAKE_HIP_COMPILER_VERSION 19.0.0)
set(CMAKE_HIP_COMPILER_FRONTEND_VARIANT GNU)
set(CMAKE_HIP_COMPILER_ROCM_ROOT "${HIP_RT_ROOT}")
set(CMAKE_HIP_PLATFORM amd CACHE STRING "HIP platform")
set(CMAKE_HIP_ARCHITECTURES gfx90a CACHE STRING "HIP architectures")

set(CMAKE_CUDA_COMPILER "${HIP_RT_ROOT}/bin/nvcc")
set(CMAKE_CUDA_COMPILER_ID NVIDIA)
set(CMAKE_CUDA_COMPILER_VERSION 12.8.0)
set(CMAKE_CUDA_COMPILER_TOOLKIT_VERSION 12.8.0)
set(CMAKE_CUDA_COMPILER_TOOLKIT_ROOT "${HIP_RT_ROOT}")
set(CMAKE_CUDA_COMPILER_LIBRARY_ROOT "${HIP_RT_ROOT}")
set(CMAKE_CUDA_ARCHITECTURES_ALL 90)
set(CMAKE_CUDA_ARCHITECTURES_ALL_MAJOR 90)
set(CMAKE_CUDA_ARCHITECTURES_NATIVE 90)
# CMake takes the folders, the linker and the default architecture from a log of this form.
set(CMAKE_CUDA_COMPILER_PRODUCED_OUTPUT "\
#$ INCLUDES=\"-I${HIP_RT_ROOT}/include\"
#$ LIBRARIES=\"-L${HIP_RT_ROOT}/lib\"
-arch compute_75
#$ g++ \"-L${HIP_RT_ROOT}/lib\" -lcudart
")
