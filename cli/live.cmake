target_sources(quern-cli PRIVATE control.c top.c)
target_link_libraries(quern-cli PRIVATE quern-live quern-stacks)
