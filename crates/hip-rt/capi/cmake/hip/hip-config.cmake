# For find_package(hip). A source with launches in angle brackets must be in the HIP language, or have
# hipcc as its compiler.

get_filename_component(HIP_PACKAGE_PREFIX_DIR "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(HIP_PLATFORM amd)
set(HIP_HIPCC_EXECUTABLE "${HIP_PACKAGE_PREFIX_DIR}/bin/hipcc")
foreach(package hip HIP)
  set(${package}_INCLUDE_DIRS "${HIP_PACKAGE_PREFIX_DIR}/include")
  set(${package}_LIBRARIES hip::host hip::device)
endforeach()

if(NOT TARGET hip::amdhip64)
  add_library(hip::amdhip64 SHARED IMPORTED)
  set_target_properties(hip::amdhip64 PROPERTIES
    IMPORTED_LOCATION "${HIP_PACKAGE_PREFIX_DIR}/lib/libhip_rt.so"
    INTERFACE_INCLUDE_DIRECTORIES "${hip_INCLUDE_DIRS}"
    INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__=1)
  foreach(target hip::host hip::device)
    add_library(${target} INTERFACE IMPORTED)
    target_link_libraries(${target} INTERFACE hip::amdhip64)
  endforeach()
endif()
