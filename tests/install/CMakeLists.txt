# Built here too, so that the compiler's warnings and the linters see the sample.
add_executable(sample-tiny
  ${PROJECT_SOURCE_DIR}/samples/embed/tiny.c ${PROJECT_SOURCE_DIR}/samples/embed/tracing.c)
target_link_libraries(sample-tiny PRIVATE quern-shared)

add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package ${PROJECT_BINARY_DIR})
