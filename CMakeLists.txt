cmake_minimum_required(VERSION 4.4)
project(Quern VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Callgrind-compatible tracing toolkit")

include(cmake/Options.cmake)
find_package(PkgConfig REQUIRED)

add_subdirectory(tracer)
add_subdirectory(export)
add_subdirectory(vm)
add_subdirectory(cli)
include(cmake/Install.cmake)

if(QUERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
