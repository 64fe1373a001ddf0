# nvcc compiles the kernels into images that card.c embeds. The rest is plain C, which finds the driver and
# cuBLAS at run time, so nothing is linked against CUDA.

# CUDA 13.0 predates GCC 16. It only preprocesses with it here, as there is no host code to compile.
set(dialect -std=c++20 -allow-unsupported-compiler)
if(NOT DEFINED LOCKSTEP_CUDA)
  # nvcc may be there without cuBLAS, or without a C++ compiler.
  find_package(CUDAToolkit 13.0 QUIET)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/probe.cu "#include <cublas_v2.h>\n")
  execute_process(COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" ${dialect} -E ${CMAKE_CURRENT_BINARY_DIR}/probe.cu
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(CUDAToolkit_FOUND AND status EQUAL 0)
    set(usable ON)
  endif()
endif()
option(LOCKSTEP_CUDA "Build the CUDA device (needs nvcc and cuBLAS)" ${usable})
message(STATUS "CUDA device: ${LOCKSTEP_CUDA}")
set(LOCKSTEP_CUDA_ARCHITECTURES "75;90" CACHE STRING
    "Compute capabilities, oldest first; the driver compiles the kernels itself for any other from the first on")
if(NOT LOCKSTEP_CUDA)
  target_sources(lockstep_core PRIVATE absent.c)
  return()
endif()

find_package(CUDAToolkit 13.0 REQUIRED)
list(GET LOCKSTEP_CUDA_ARCHITECTURES 0 oldest)
list(JOIN LOCKSTEP_CUDA_ARCHITECTURES ",sm_" targets)
set(includes ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${MPI_C_INCLUDE_DIRS})
list(TRANSFORM includes PREPEND -I)
set(narrow_types -DSTORED=float -DREAL=float)
set(mixed_types -DSTORED=float -DREAL=double)
set(wide_types -DSTORED=double -DREAL=double)
set(images)
foreach(arithmetic narrow mixed wide)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${arithmetic}.fatbin)
  add_custom_command(
    OUTPUT ${image}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --fatbin -arch=compute_${oldest} -code=compute_${oldest},sm_${targets}
            ${dialect} -fmad=false -prec-div=false -Xfatbin=-compress-all
            $<$<BOOL:${CMAKE_COMPILE_WARNING_AS_ERROR}>:-Werror=all-warnings>
            ${${arithmetic}_types} -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX ${includes} -MD -MF ${image}.d -o ${image}
            ${CMAKE_CURRENT_SOURCE_DIR}/kernels/program.cu
    DEPFILE ${image}.d
    COMMENT "Compiling the GPU's ${arithmetic} kernels"
    COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND images ${image})
endforeach()

add_library(lockstep_cuda OBJECT blas.c card.c evaluate.c gpu.c gram.c matrix.c memory.c ${images})
set_source_files_properties(card.c PROPERTIES OBJECT_DEPENDS "${images}")
target_link_libraries(lockstep_cuda PRIVATE lockstep_needs)
target_compile_definitions(lockstep_cuda PRIVATE PROGRAM_TARGETS="sm_${targets}"
                                                 TOOLKIT_LIBRARIES="$<TARGET_FILE_DIR:CUDA::cublas>")
target_compile_options(lockstep_cuda PRIVATE --embed-dir=${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(lockstep_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_sources(lockstep_core PRIVATE $<TARGET_OBJECTS:lockstep_cuda>)
target_link_libraries(lockstep_core PUBLIC ${CMAKE_DL_LIBS})
