pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each unit/NAME.c is a cmocka program.
file(GLOB units CONFIGURE_DEPENDS unit/*.c)
foreach(source ${units})
  get_filename_component(name ${source} NAME_WE)
  add_executable(unit_${name} ${source})
  target_include_directories(unit_${name} PRIVATE .)
  target_link_libraries(unit_${name} lockstep_core PkgConfig::CMOCKA)
  add_test(NAME unit/${name} COMMAND unit_${name})
endforeach()
