# add_lua_test(PROGRAM MODE...): the program prints what it prints under lua5.4, in each mode.
function(add_lua_test program)
  string(REGEX REPLACE "\\.lua$" "" name lua/${program})
  add_test(NAME ${name} COMMAND ./compare $<TARGET_FILE:quern-lua> ${program} ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS sanitize)
endfunction()

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} language/*.lua
     invisible/*.lua)
foreach(program ${programs})
  add_lua_test(${program} default --no-jit --jit-eager --gc-stress)
endforeach()
add_test(NAME lua/invisible/lifetimes-collectors
         COMMAND ./compare $<TARGET_FILE:quern-lua> invisible/lifetimes.lua --gc=incremental
                 --gc=copying --gc=compacting WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

# These check themselves.
function(add_limit_test name program)
  add_test(NAME lua/limits/${name} COMMAND quern-lua ${ARGN} limits/${program}.lua
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

add_limit_test(recursion recursion)
add_limit_test(recursion-interpreted recursion --no-jit)
add_limit_test(memory memory --max-heap=32M)
add_limit_test(memory-interpreted memory --max-heap=32M --no-jit)
add_limit_test(sizes sizes)
add_limit_test(handles handles)
add_limit_test(heap-bounds heap_bounds)
add_limit_test(large-heap large_heap)
add_limit_test(damaged-chunks damaged_chunks)
set_tests_properties(lua/limits/recursion lua/limits/memory lua/limits/damaged-chunks
                     PROPERTIES LABELS sanitize)
