find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)

add_library(tracer-test-support STATIC support.c loaded.c)
target_link_libraries(tracer-test-support PUBLIC quern PkgConfig::CMOCKA ZLIB::ZLIB Threads::Threads)

foreach(name counting model output process peers live)
  add_executable(tracer-${name}-test ${name}_test.c)
  target_link_libraries(tracer-${name}-test PRIVATE tracer-test-support)
  add_test(NAME tracer-${name} COMMAND tracer-${name}-test)
endforeach()
target_compile_definitions(tracer-peers-test PRIVATE
  KCACHEGRIND_LOADS="${CMAKE_CURRENT_SOURCE_DIR}/kcachegrind-loads")
target_link_libraries(tracer-live-test PRIVATE quern-live)
target_compile_definitions(tracer-live-test PRIVATE QUERN_PROGRAM="$<TARGET_FILE:quern-cli>")
set_tests_properties(tracer-counting tracer-model tracer-output tracer-process tracer-live
  PROPERTIES LABELS sanitize TIMEOUT 300)

add_executable(tracer-bench EXCLUDE_FROM_ALL bench.c)
target_link_libraries(tracer-bench PRIVATE quern)
