set(bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_library(probe MODULE probe.c)
set_target_properties(probe PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(probe SYSTEM PRIVATE ${LUA_HEADERS_INCLUDE_DIRS})
# lua5.4 loads it too.
target_compile_options(probe PRIVATE -fno-sanitize=all)
target_link_options(probe PRIVATE -fno-sanitize=all)

function(add_library_test name labels)
  add_test(NAME library-${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(library-${name} PROPERTIES LABELS "${labels}" TIMEOUT 300
                       ENVIRONMENT "LUA_CPATH=${CMAKE_CURRENT_BINARY_DIR}/?.so\;\;")
endfunction()

# The script prints the same as under lua5.4; and, given `small` to do less, under --gc-stress.
function(compare_with_reference script small)
  get_filename_component(name ${script} NAME_WE)
  add_library_test(${name} "" ./same-output ${bin}/quern-lua -- ${script})
  add_library_test(${name}-stressed sanitize
                   ./same-output ${bin}/quern-lua --gc-stress -- ${script} ${small})
endfunction()

compare_with_reference(compared/api.lua "")
compare_with_reference(compared/arguments.lua 4)
compare_with_reference(compared/format.lua 200)
compare_with_reference(compared/inlined.lua 1)
compare_with_reference(compared/lists.lua 40)
compare_with_reference(compared/patterns.lua 100)
compare_with_reference(compared/system.lua "")
compare_with_reference(real/json.lua 5)
compare_with_reference(real/lfs.lua "")
compare_with_reference(real/lpeg.lua 10)
foreach(collector incremental copying compacting)
  foreach(script compared/api compared/lists real/lpeg)
    get_filename_component(name ${script} NAME)
    add_library_test(${name}-${collector} sanitize ./same-output ${bin}/quern-lua --gc=${collector}
                     --gc-stress -- ${script}.lua 20)
  endforeach()
endforeach()
add_library_test(penlight sanitize ./same-output ${bin}/quern-lua -- real/penlight.lua)
add_library_test(luacheck "" ./same-output ${bin}/quern-lua -- real/luacheck.lua)
add_library_test(command-line sanitize ./command-line ${bin})
add_library_test(run-command sanitize ./run-command ${bin})

# os.exit leaves the state open, and the leak checker cannot see what its heap points to.
set_property(TEST library-command-line library-run-command APPEND PROPERTY ENVIRONMENT
             ASAN_OPTIONS=detect_leaks=0)

add_executable(library-memory-test memory_test.c)
target_link_libraries(library-memory-test PRIVATE quern-vm PkgConfig::CMOCKA)
add_library_test(memory sanitize library-memory-test)
add_library_test(memory-eager "" library-memory-test --jit-eager)
