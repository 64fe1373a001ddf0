cmake_minimum_required(VERSION 4.4)
project(lockstep VERSION 0.1.0 LANGUAGES C DESCRIPTION "Minimise an average of functions over MPI")

option(LOCKSTEP_TESTS "Build the tests (needs cmocka)" OFF)
option(LOCKSTEP_FUZZ "Build the libFuzzer target (needs clang)" OFF)
option(LOCKSTEP_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/language.cmake)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(LOCKSTEP_SANITIZE)
  set(sanitizers -fsanitize=address,undefined)
  add_compile_options(${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  add_link_options(${sanitizers})
endif()

find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(HDF5 1.10 REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET openblas sleef libxxhash jansson libarchive libdeflate liblzf
                  libutf8proc zlib)
# Where GNU libiconv is installed, as with conda, its header hides the C library's.
find_library(ICONV_LIBRARY iconv HINTS ${LIBRARIES_LIBRARY_DIRS})
if(ICONV_LIBRARY)
  set(other_libraries ${ICONV_LIBRARY})
endif()

# What every source of the library is compiled and linked with.
add_library(lockstep_needs INTERFACE)
target_include_directories(lockstep_needs INTERFACE include src)
target_compile_definitions(lockstep_needs INTERFACE LOCKSTEP_VERSION="${PROJECT_VERSION}")
# OpenBLAS comes first: at every start the loader looks up 14,000 of its names, in each library before it too.
target_link_libraries(lockstep_needs INTERFACE PkgConfig::LIBRARIES MPI::MPI_C OpenMP::OpenMP_C Threads::Threads
                                               HDF5::HDF5 ${other_libraries} m)

add_subdirectory(src)
include(cmake/install.cmake)
if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LOCKSTEP_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
