# The command sees only the public header. Each commands/NAME.c defines NAME_command, and is listed here.
file(GLOB frame CONFIGURE_DEPENDS *.c)
file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
list(TRANSFORM commands REPLACE ".*/(.*)\\.c$" "COMMAND(\\1_command)" OUTPUT_VARIABLE entries)
list(JOIN entries " " entries)
file(CONFIGURE OUTPUT commands.h CONTENT "#define EACH_COMMAND(COMMAND) ${entries}\n")

add_executable(lockstep_command ${frame} ${commands})
set_target_properties(lockstep_command PROPERTIES OUTPUT_NAME lockstep RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(lockstep_command PRIVATE . ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(lockstep_command PRIVATE lockstep_core)
