# Views into the JIT, driven by the reference Lua with the harness of ../run.
if(NOT QUERN_JIT)
  return()
endif()
find_program(REFERENCE_LUA lua5.4 REQUIRED)
foreach(name names events machine_code)
  add_test(NAME inside-${name} COMMAND ${REFERENCE_LUA} ${name}.lua $<TARGET_FILE_DIR:quern-cli>
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(inside-${name} PROPERTIES TIMEOUT 600
                       ENVIRONMENT "LUA_PATH=./?.lua\;../run/?.lua")
endforeach()
