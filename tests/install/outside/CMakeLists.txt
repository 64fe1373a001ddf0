cmake_minimum_required(VERSION 4.4)
project(outside C)
find_package(lockstep 0.1 REQUIRED)

add_executable(fit_shared fit.c)
target_link_libraries(fit_shared lockstep::lockstep)
add_executable(fit_static fit.c)
target_link_libraries(fit_static lockstep::static)
