# The readers on their own, instrumented for libFuzzer. They need neither HDF5 nor a running MPI.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB readers CONFIGURE_DEPENDS ${src}/io/text/*.c ${src}/data/import/*.c)
add_executable(fuzz_readers readers.c ${readers})
set(instrumentation -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzz_readers PRIVATE ${instrumentation})
target_link_options(fuzz_readers PRIVATE ${instrumentation})
target_link_libraries(fuzz_readers lockstep_core)
