cmake_minimum_required(VERSION 3.16)
project(rccl NONE)
set(release "@VERSION@")

set(compiler "${ROCM_PATH}/bin/amdclang++")
if(NOT EXISTS "${compiler}")
  message(FATAL_ERROR "no compiler at ${compiler}")
endif()
if(release VERSION_GREATER_EQUAL 7.0 AND NOT EXISTS /usr/include/fmt/format.h)
  message(FATAL_ERROR "fmt is not installed, and cannot be fetched")
endif()

set(arguments "char *a, void *b, int c, int d")
if(release VERSION_LESS 7.1)
  option(ENABLE_MSCCLPP "" ON)
  set(targets ${AMDGPU_TARGETS})
else()
  option(ENABLE_MSCCLPP "" OFF)
  set(targets ${GPU_TARGETS})
  string(APPEND arguments ", int *e")
endif()
if(ENABLE_MSCCLPP)
  message(FATAL_ERROR "ext-src/mscclpp is empty")
endif()
list(FILTER targets INCLUDE REGEX "^gfx(90a|942|950)$")
list(TRANSFORM targets PREPEND --offload-arch=)

execute_process(COMMAND bash -c "git log -1 --format=HEAD:%h && (git diff --quiet || echo +) || echo Unknown"
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE stamp ERROR_QUIET)
string(REPLACE "\n" "" stamp "${stamp}")

file(COPY rccl.h DESTINATION include/rccl)
file(WRITE ${CMAKE_BINARY_DIR}/hipify/src/include/socket.h
  "#define INTERFACE_ARGUMENTS ${arguments}\nint ncclFindInterfaces(INTERFACE_ARGUMENTS);\n")
add_custom_target(rccl ALL VERBATIM
  COMMAND ${compiler} ${targets} -shared -fPIC "-DSTAMP=\"${stamp}\"" -Wl,-soname,librccl.so.1
    -o librccl.so.1.0 ${CMAKE_SOURCE_DIR}/src/init.cc
  COMMAND ln -sf librccl.so.1.0 librccl.so.1
  COMMAND ln -sf librccl.so.1 librccl.so)

set(built ${CMAKE_BINARY_DIR}/librccl.so)
install(FILES ${built} ${built}.1 ${built}.1.0 DESTINATION lib)
install(FILES rccl.h DESTINATION include/rccl)
