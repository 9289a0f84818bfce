find_package(ZLIB REQUIRED)
find_package(Zydis REQUIRED)
pkg_check_modules(EXPORT_LIBRARIES REQUIRED IMPORTED_TARGET libgvc libcgraph json-c libelf)

# Reading and analysis, apart from the views: the fuzzer builds just these.
add_library(quern-reader STATIC
  analysis.c causes.c classes.c cycles.c flow.c formula.c input.c lookup.c model.c names.c
  reader.c reader_header.c reshape.c rules.c series.c stacks.c support.c text.c)
target_link_libraries(quern-reader PUBLIC m PRIVATE ZLIB::ZLIB)

add_library(quern-export STATIC
  call_graph.c drawing.c json.c object_code.c picture.c report.c report_calls.c report_code.c
  report_flat.c report_source.c report_summary.c sheet.c source.c)
target_link_libraries(quern-export
  PUBLIC quern-reader PRIVATE quern PkgConfig::EXPORT_LIBRARIES Zydis::Zydis)
