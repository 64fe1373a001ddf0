# The library with its internal symbols visible, for the tests and the installed libraries to be made from.
set(sources)
foreach(room base comm io data device objective solve api)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${room}/*.c)
  list(APPEND sources ${found})
endforeach()
add_library(lockstep_core STATIC ${sources})
target_link_libraries(lockstep_core PUBLIC lockstep_needs)
add_subdirectory(kernels)
