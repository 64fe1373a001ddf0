# Tests are found by folder, and each runs in an empty scratch folder of its own:
#   unit/NAME.c    a cmocka program, in one process
#   mpi/NAME.c     a cmocka program, under the launcher at 1 to 4 ranks
#   cli/NAME.sh    a bash script that drives the command
#   tools/NAME.c   a program that scripts call as $TOOLS/NAME
#   support/       what they share
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC lockstep_core PkgConfig::CMOCKA)

set(environment
    LOCKSTEP=$<TARGET_FILE:lockstep_command>
    TOOLS=${CMAKE_CURRENT_BINARY_DIR}/tools
    BUILD=${PROJECT_BINARY_DIR}
    MPICC=${MPI_C_COMPILER}
    OMPI_CC=${CMAKE_C_COMPILER}
    MPICH_CC=${CMAKE_C_COMPILER}
    REAL_MPIEXEC=${MPIEXEC_EXECUTABLE})

add_library(yield MODULE support/preload/yield.c)
set_target_properties(yield PROPERTIES C_VISIBILITY_PRESET default)
target_link_libraries(yield ${CMAKE_DL_LIBS})
execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher ERROR_QUIET)
if(launcher MATCHES HYDRA AND NOT LOCKSTEP_SANITIZE)
  list(APPEND environment RANK_PRELOAD=$<TARGET_FILE:yield>)
endif()

function(add_scratch_test name)
  add_test(NAME ${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/support/scratch.sh ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

foreach(folder unit mpi tools)
  file(GLOB programs CONFIGURE_DEPENDS ${folder}/*.c)
  foreach(source ${programs})
    cmake_path(GET source STEM name)
    set(target ${folder}_${name})
    add_executable(${target} ${source})
    target_link_libraries(${target} test_support)
    if(folder STREQUAL unit)
      add_scratch_test(unit/${name} $<TARGET_FILE:${target}>)
    elseif(folder STREQUAL mpi)
      foreach(ranks 1 2 3 4)
        add_scratch_test(mpi/${name}/${ranks} ${CMAKE_CURRENT_SOURCE_DIR}/support/mpiexec.sh -n ${ranks}
                         $<TARGET_FILE:${target}>)
      endforeach()
      set_property(TEST mpi/${name}/2 APPEND PROPERTY ENVIRONMENT FIND_LEAKS=1)
    else()
      set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY tools)
    endif()
  endforeach()
endforeach()

# Programs on the public interface: the manual's examples, and those behind the experiments.
file(GLOB programs CONFIGURE_DEPENDS ../docs/examples/*.c ../jobs/experiments/*.c)
foreach(source ${programs})
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} lockstep_shared m)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY tools)
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS cli/*.sh)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_scratch_test(cli/${name} bash ${script})
endforeach()
