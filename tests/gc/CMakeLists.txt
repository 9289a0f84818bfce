find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_executable(stale-pointer stale_pointer.c)
target_link_libraries(stale-pointer PRIVATE quern-vm)

foreach(name collectors lab profile)
  add_test(NAME gc-${name} COMMAND Python3::Interpreter -B -m unittest ${name}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(gc-${name} PROPERTIES TIMEOUT 600
    ENVIRONMENT "QUERN_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};QUERN_SANITIZED=$<$<BOOL:${QUERN_SANITIZE}>:1>")
endforeach()
set_tests_properties(gc-collectors gc-lab PROPERTIES LABELS sanitize)

# The language tests print the same on every collector, under stress.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests/lua
     ../lua/language/*.lua ../lua/invisible/*.lua)
foreach(program ${programs})
  string(REGEX REPLACE "\\.lua$" "" name gc/${program})
  add_test(NAME ${name} COMMAND ./compare $<TARGET_FILE:quern-lua> ${program}
           "--gc=incremental --gc-stress" "--gc=copying --gc-stress" "--gc=compacting --gc-stress"
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/lua)
endforeach()
