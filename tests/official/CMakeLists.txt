# The test suite of Lua 5.4.8 is not part of the project: LUA_TESTES names its folder, "testes".
foreach(mode default interpreted eager traced incremental copying compacting)
  add_test(NAME official-${mode}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${mode})
  set_tests_properties(official-${mode} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()
