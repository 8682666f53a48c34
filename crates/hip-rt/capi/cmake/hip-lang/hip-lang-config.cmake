# CMake reads this when a project enables the HIP language, and links the target into its programs.

include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-config.cmake")
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip::device)
