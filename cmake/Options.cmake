# Build options, and the compiler settings that every target shares.
set(least_GNU 16)
set(least_Clang 22)
if(CMAKE_C_COMPILER_VERSION VERSION_LESS "${least_${CMAKE_C_COMPILER_ID}}")
  message(FATAL_ERROR "Quern needs GCC ${least_GNU} or Clang ${least_Clang}, but "
    "${CMAKE_C_COMPILER} is version ${CMAKE_C_COMPILER_VERSION}. Name a newer one in CC.")
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(on_x86_64 ON)
else()
  set(on_x86_64 OFF)
endif()
option(QUERN_JIT "Compile Lua to x86-64 machine code" ${on_x86_64})
option(QUERN_NATIVE "Build the engine behind 'quern record'" ${on_x86_64})
option(QUERN_TESTS "Build the tests" OFF)
option(QUERN_STRICT "Treat warnings as errors" OFF)
option(QUERN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
include(GNUInstallDirs)

# Internal headers are included by their path from the root: "export/reader.h".
include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE QUERN_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wundef -Wvla -Wwrite-strings -Wformat-security
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
# Valgrind 3.19 cannot read the DWARF 5 that Clang writes.
add_compile_options($<$<COMPILE_LANG_AND_ID:C,Clang>:-fdebug-default-version=4>)
if(QUERN_STRICT)
  add_compile_options(-Werror)
endif()
if(QUERN_SANITIZE)
  add_compile_options(-O1 -UNDEBUG -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
