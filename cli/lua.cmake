# The programs that run Lua.
add_executable(quern-lua lua.c suggest.c)
target_link_libraries(quern-lua PRIVATE quern-shell)
install(TARGETS quern-lua)

target_sources(quern-cli PRIVATE run.c)
target_link_libraries(quern-cli PRIVATE quern-shell)

add_executable(quern-host-sample ${PROJECT_SOURCE_DIR}/samples/host/host.c)
target_link_libraries(quern-host-sample PRIVATE quern-vm)
