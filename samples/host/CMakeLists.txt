cmake_minimum_required(VERSION 4.4)
project(Host C)

set(CMAKE_C_STANDARD 23)
find_package(Quern 0.1 REQUIRED)
add_executable(host host.c)
target_link_libraries(host PRIVATE Quern::Vm m)
