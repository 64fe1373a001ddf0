# The sources in cpu/ are compiled once for each instruction set and arithmetic.
set(sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND sets avx2 avx512)
endif()
set(avx2_flags -mavx2 -mfma)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512vl -mavx512dq -mavx512bw -mprefer-vector-width=512)
set(narrow_types STORED_BYTES=4 REAL_BYTES=4)
set(mixed_types STORED_BYTES=4 REAL_BYTES=8)
set(wide_types STORED_BYTES=8 REAL_BYTES=8)
set(wide_sources cpu/steps.c)

foreach(set ${sets})
  foreach(arithmetic narrow mixed wide)
    set(variant ${set}_${arithmetic})
    add_library(kernels_${variant} OBJECT cpu/dense.c cpu/layers.c cpu/single.c cpu/skipping.c cpu/sparse.c cpu/sweep.c
                                          cpu/table.c ${${arithmetic}_sources})
    target_link_libraries(kernels_${variant} PRIVATE lockstep_needs)
    target_compile_definitions(kernels_${variant} PRIVATE VARIANT=${variant} ${${arithmetic}_types})
    target_compile_options(kernels_${variant} PRIVATE ${${set}_flags} -ffp-contract=fast -fno-trapping-math)
    target_sources(lockstep_core PRIVATE $<TARGET_OBJECTS:kernels_${variant}>)
  endforeach()
endforeach()
target_sources(lockstep_core PRIVATE dispatch.c)
# Compilers would vectorise these loops with emulated gathers, which are slower than plain loads.
set_source_files_properties(cpu/single.c cpu/sparse.c PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
# Allocating registers loop by loop, GCC spills the sums of a patch, which costs a third of its speed.
set_source_files_properties(cpu/dense.c PROPERTIES COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-fira-region=one>)
