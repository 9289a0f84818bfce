find_package(ZLIB REQUIRED)
target_sources(quern-cli PRIVATE arguments.c messages.c output.c suggest.c reading.c report.c
  graph.c flame.c html.c diff.c merge.c)
target_link_libraries(quern-cli PRIVATE quern-export quern ZLIB::ZLIB)
