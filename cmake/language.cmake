# The compiler, dialect and warnings of all the project's C.
set(oldest_GNU 16)
set(oldest_Clang 22)
if(NOT CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL oldest_${CMAKE_C_COMPILER_ID}
   OR NOT DEFINED oldest_${CMAKE_C_COMPILER_ID})
  message(FATAL_ERROR "Lockstep needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, but ${CMAKE_C_COMPILER} is "
                      "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}. Set CC, and configure with --fresh.")
endif()

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion -fno-math-errno)
# Fields that an initializer leaves out are zero on purpose, which only clang remarks on.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-missing-field-initializers>)
