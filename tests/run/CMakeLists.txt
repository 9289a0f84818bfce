# `quern run` end to end. The reference Lua drives these, and reads the profiles by itself.
find_program(REFERENCE_LUA lua5.4 REQUIRED)
foreach(name counts properties native options faults peers)
  add_test(NAME run-${name} COMMAND ${REFERENCE_LUA} ${name}.lua $<TARGET_FILE_DIR:quern-cli>
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(run-${name} PROPERTIES TIMEOUT 300)
endforeach()
set_tests_properties(run-counts run-options PROPERTIES LABELS sanitize)
# os.exit leaves the state open, and the leak checker does not look inside the collected heap.
set_tests_properties(run-options PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

add_library(busy MODULE busy.c)
set_target_properties(busy PROPERTIES PREFIX "")
target_compile_options(busy PRIVATE -g)
# Clang writes no such index, and lines must be found without it.
add_custom_command(TARGET busy POST_BUILD
                   COMMAND ${CMAKE_OBJCOPY} --remove-section=.debug_aranges $<TARGET_FILE:busy>)
target_include_directories(busy SYSTEM PRIVATE ${LUA_HEADERS_INCLUDE_DIRS})
