# unit/kernels alone, cross-compiled for AArch64. The linker drops all that calls MPI, so any mpi.h will do.
cmake_minimum_required(VERSION 4.4)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
project(kernels C)

set(root ${PROJECT_SOURCE_DIR}/../../..)
file(GLOB mpi_headers /usr/include/*/mpich)
include(${root}/cmake/language.cmake)
set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
add_compile_options(-O3 -fopenmp-simd -ffunction-sections)
add_library(lockstep_needs INTERFACE)
target_include_directories(lockstep_needs INTERFACE ${root}/include ${root}/src ${root}/tests ${mpi_headers})

set(sources src/base/error.c src/base/pool.c src/base/touched.c tests/support/problem.c tests/support/requests.c
            tests/support/test.c)
list(TRANSFORM sources PREPEND ${root}/)
add_library(lockstep_core STATIC ${sources})
target_link_libraries(lockstep_core PUBLIC lockstep_needs)
add_subdirectory(${root}/src/kernels variants)

add_executable(kernels ${root}/tests/unit/kernels.c)
target_link_libraries(kernels lockstep_core sleef cmocka m -Wl,--gc-sections)
