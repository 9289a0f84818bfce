cmake_minimum_required(VERSION 4.4)
project(Tiny LANGUAGES C)

set(CMAKE_C_STANDARD 23)
find_package(Quern 0.1 REQUIRED)
add_executable(tiny tiny.c tracing.c)
target_link_libraries(tiny PRIVATE Quern::Quern)
