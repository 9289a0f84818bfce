add_test(NAME random-programs
         COMMAND lua5.4 ${CMAKE_CURRENT_SOURCE_DIR}/differ.lua $<TARGET_FILE:quern-lua> 1 100)
add_test(NAME random-programs-stressed
         COMMAND lua5.4 ${CMAKE_CURRENT_SOURCE_DIR}/differ.lua $<TARGET_FILE:quern-lua> 101 105
                 --gc-stress)
set_tests_properties(random-programs-stressed PROPERTIES LABELS sanitize)

# Only Clang can link this.
add_executable(fuzz-load EXCLUDE_FROM_ALL load.c)
target_link_libraries(fuzz-load PRIVATE quern-vm)
target_link_options(fuzz-load PRIVATE -fsanitize=fuzzer)
