# The programs that run Lua.
add_executable(quern-lua EXCLUDE_FROM_ALL lua.c)
target_link_libraries(quern-lua PRIVATE quern-shell)

add_executable(quern-host-sample EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/samples/host/host.c)
target_link_libraries(quern-host-sample PRIVATE quern-vm)
