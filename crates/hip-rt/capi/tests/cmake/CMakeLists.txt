# Each way in which a project can reach the library, with no word about hip-rt.

cmake_minimum_required(VERSION 3.21)
project(user LANGUAGES C CXX CUDA HIP)
find_package(CUDAToolkit 12 REQUIRED)
find_package(hip 6 REQUIRED)
enable_testing()

add_library(cuda_kernels STATIC kernels.cu)
set_target_properties(cuda_kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES "70;80")
target_compile_features(cuda_kernels PUBLIC cuda_std_14)
target_compile_options(cuda_kernels PRIVATE --use_fast_math -Xcompiler=-Wall)

add_executable(cuda_from_c main.c)
target_link_libraries(cuda_from_c cuda_kernels CUDA::cudart CUDA::cublas)
add_executable(cuda_language ../cuda_rules.cu)
set_target_properties(cuda_language PROPERTIES CUDA_ARCHITECTURES native)
add_executable(hip_language ../syntax.hip)
add_executable(hip_package ../launch.cpp)
target_link_libraries(hip_package hip::device)

# As in a Makefile for ROCm: hipcc makes an archive, and the host's compiler links it by AMD's names.
add_custom_command(OUTPUT libarchived.a DEPENDS archived.hip
  COMMAND ${CUDAToolkit_BIN_DIR}/hipcc --emit-static-lib -fPIC -o libarchived.a ${PROJECT_SOURCE_DIR}/archived.hip)
add_executable(hip_archive libarchived.a)
set_target_properties(hip_archive PROPERTIES LINKER_LANGUAGE CXX)
target_link_directories(hip_archive PRIVATE ${PROJECT_BINARY_DIR} ${CUDAToolkit_LIBRARY_DIR})
target_link_libraries(hip_archive -larchived -lamdhip64 -lhiprtc)

foreach(program cuda_from_c cuda_language hip_language hip_package hip_archive)
  add_test(${program} ${program})
endforeach()
