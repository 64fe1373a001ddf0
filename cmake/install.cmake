# The public libraries, `cmake --install`, and the packages that CPack makes.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Hidden visibility means nothing in an archive. So the library is first linked into one object, in which every
# name but the public ones is made local, and both libraries are made from that.
set(sealed ${PROJECT_BINARY_DIR}/lockstep.o)
add_custom_command(
  OUTPUT ${sealed}
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${sealed} -Wl,--force-group-allocation,-d,--whole-archive
          $<TARGET_FILE:lockstep_core>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=lockstep_* ${sealed}
  DEPENDS lockstep_core
  VERBATIM)
add_custom_target(lockstep_sealed DEPENDS ${sealed})

# What a program that links the static library needs besides MPI, as this build found it.
set(private_libraries ${HDF5_C_LIBRARIES} ${other_libraries} ${LIBRARIES_LINK_LIBRARIES} ${OpenMP_C_LIBRARIES} -lm)

add_library(lockstep_shared SHARED ${sealed})
add_library(lockstep_static STATIC ${sealed})
foreach(library lockstep_shared lockstep_static)
  add_dependencies(${library} lockstep_sealed)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME lockstep LINKER_LANGUAGE C)
  target_sources(${library} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES include/lockstep/lockstep.h)
  target_link_libraries(${library} PUBLIC MPI::MPI_C PRIVATE ${private_libraries})
endforeach()
# Until version 1.0, a minor release may change the structs in the header.
set_target_properties(lockstep_shared PROPERTIES EXPORT_NAME lockstep VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(lockstep_static PROPERTIES EXPORT_NAME static)
# Libraries that came from modules or conda are then found with no environment set up.
set_target_properties(lockstep_shared lockstep_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

add_custom_command(
  OUTPUT lockstep.1 lockstep.bash
  COMMAND lockstep_command help --format man > lockstep.1
  COMMAND lockstep_command help --format bash > lockstep.bash
  DEPENDS lockstep_command)
add_custom_target(manuals ALL DEPENDS lockstep.1 lockstep.bash)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lockstep)
configure_file(cmake/lockstep-config.cmake.in lockstep-config.cmake @ONLY)
write_basic_package_version_file(lockstep-config-version.cmake COMPATIBILITY SameMinorVersion)

# The pkg-config file finds its prefix from its own place, so an installation can be moved.
file(RELATIVE_PATH pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE pc_mpi_flags)
list(JOIN pc_mpi_flags " " pc_mpi_flags)
list(JOIN MPI_C_LIBRARIES " " pc_mpi_libraries)
list(JOIN private_libraries " " pc_private_libraries)
configure_file(cmake/lockstep.pc.in lockstep.pc @ONLY)

install(TARGETS lockstep_command)
install(TARGETS lockstep_shared lockstep_static EXPORT lockstep-targets FILE_SET HEADERS)
install(EXPORT lockstep-targets NAMESPACE lockstep:: DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/lockstep-config.cmake ${PROJECT_BINARY_DIR}/lockstep-config-version.cmake
        DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/lockstep.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/lockstep.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/lockstep.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME lockstep)
file(GLOB batch_scripts jobs/*.sbatch)
install(PROGRAMS ${batch_scripts} jobs/scaling.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep/jobs)
install(FILES jobs/common.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep/jobs)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Lockstep maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "A command and a C library that fit linear models and small networks on clusters.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mpi-default-bin, gnuplot-nox | gnuplot")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS mpi-default-dev)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME lockstep-${PROJECT_VERSION})
string(REGEX QUOTE source_pattern ${PROJECT_SOURCE_DIR})
set(CPACK_SOURCE_IGNORE_FILES "^${source_pattern}/(\\.git|build[^/]*|\\.[a-z]+_cache)(/|$)" /__pycache__)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
