add_executable(export-round-trip-test round_trip_test.c)
target_link_libraries(export-round-trip-test PRIVATE quern-export quern PkgConfig::CMOCKA)
add_test(NAME export-round-trip COMMAND export-round-trip-test)

# These run the commands as a user would.
find_program(QUERN_PYTHON python3 REQUIRED)
foreach(name reading report pictures diff command limits page)
  add_test(NAME export-${name} COMMAND ${QUERN_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(export-${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "QUERN=$<TARGET_FILE:quern-cli>")
endforeach()
set_tests_properties(export-round-trip export-reading export-report export-diff PROPERTIES LABELS sanitize)

# tests/export/fuzz turns this on. Otherwise the target is only compiled, to keep it in step.
if(QUERN_FUZZ_READER)
  add_executable(export-fuzz-reader fuzz_reader.c)
  target_link_options(export-fuzz-reader PRIVATE -fsanitize=fuzzer)
else()
  add_library(export-fuzz-reader OBJECT fuzz_reader.c)
endif()
target_compile_options(export-fuzz-reader PRIVATE -UNDEBUG)
target_link_libraries(export-fuzz-reader PRIVATE quern-export)
