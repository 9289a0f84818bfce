# The collector lab.
target_sources(quern-cli PRIVATE gc.c gc_bench.c gc_compare.c gc_replay.c gc_settings.c)
target_link_libraries(quern-cli PRIVATE quern-lab)
