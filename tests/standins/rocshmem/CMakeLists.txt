cmake_minimum_required(VERSION 3.16)
project(rocshmem NONE)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_BINARY_DIR)
  message(FATAL_ERROR "In-source build")
endif()
option(USE_RO "" ON)
option(BUILD_EXAMPLES "" ON)
if(NOT USE_EXTERNAL_MPI STREQUAL "OFF" AND NOT EXISTS "${MPI_HOME}/bin/mpicc")
  message(FATAL_ERROR "This would link to the MPI of the base")
endif()
if(BUILD_EXAMPLES)
  message(FATAL_ERROR "The examples need MPI")
endif()
if(NOT EXISTS "${ROCM_PATH}/.info/version")
  message(FATAL_ERROR "Could not determine ROCm version")
endif()

if(USE_GDA AND (CMAKE_DISABLE_FIND_PACKAGE_NUMA OR NOT (GDA_MLX5 OR GDA_BNXT OR GDA_IONIC)))
  message(WARNING "Unable to build GDA")
  set(USE_GDA OFF)
endif()

# Targets that the compiler does not know are dropped.
foreach(target ${GPU_TARGETS})
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} --offload-arch=${target} -E -x c /dev/null
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(NOT failed)
    list(APPEND offload --offload-arch=${target})
  endif()
endforeach()

configure_file(rocshmem_config.h.in rocshmem_config.h)
add_custom_target(rocshmem ALL
  ${CMAKE_CXX_COMPILER} ${offload} -c ${CMAKE_SOURCE_DIR}/rocshmem.cpp -o librocshmem.a)
install(FILES ${CMAKE_BINARY_DIR}/librocshmem.a DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES rocshmem.hpp ${CMAKE_BINARY_DIR}/rocshmem_config.h DESTINATION include/rocshmem)
