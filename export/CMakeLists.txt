find_package(ZLIB REQUIRED)
find_package(Zydis REQUIRED)
pkg_check_modules(EXPORT_LIBRARIES REQUIRED IMPORTED_TARGET libgvc libcgraph json-c libelf)
find_path(QUERN_CHART_FOLDER chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
          NO_CMAKE_FIND_ROOT_PATH DOC "The folder with Chart.js 3 or 4 as chart.min.js")

add_library(quern-export STATIC
  # Reading
  csv.c formula.c input.c lookup.c model.c reader.c reader_header.c reader_names.c series.c
  support.c text.c timeline.c
  # Analysis
  analysis.c causes.c classes.c cycles.c diff.c flow.c matching.c names.c picture.c reshape.c
  rules.c source.c stacks.c
  # Views
  assets.c call_graph.c colors.c comparison.c comparison_plot.c diff_graph.c diff_report.c drawing.c
  flame.c html.c json.c merge.c object_code.c page.c report.c report_calls.c report_code.c
  report_flat.c report_groups.c report_lines.c report_source.c report_summary.c sheet.c)
target_link_libraries(quern-export
  PUBLIC m PRIVATE quern PkgConfig::EXPORT_LIBRARIES Zydis::Zydis ZLIB::ZLIB)

set_source_files_properties(assets.c PROPERTIES COMPILE_OPTIONS --embed-dir=${QUERN_CHART_FOLDER})
