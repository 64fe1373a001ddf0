# Given as CMAKE_PROJECT_INCLUDE by simulated.py: puts the command inside rank_memory.c, and its device
# inside row_work.c.
function(wrap_command)
  target_sources(lockstep_command PRIVATE ${PROJECT_SOURCE_DIR}/tests/bench/rank_memory.c
                                          ${PROJECT_SOURCE_DIR}/tests/bench/row_work.c)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/cli/main.c TARGET_DIRECTORY lockstep_command
                              PROPERTIES COMPILE_DEFINITIONS main=command_main)
  target_link_options(lockstep_command PRIVATE LINKER:--wrap=pool_take,--wrap=pool_text,--wrap=pool_free
                      LINKER:--wrap=MPI_Comm_split_type,--wrap=device_open)
endfunction()
cmake_language(DEFER CALL wrap_command)
