# The collector lab.
find_package(ZLIB REQUIRED)
target_sources(quern-cli PRIVATE gc.c gc_bench.c gc_compare.c gc_replay.c)
target_link_libraries(quern-cli PRIVATE quern-lab ZLIB::ZLIB)
