find_package(ZLIB REQUIRED)

add_library(quern STATIC
  destination.c memory.c options.c output.c profile.c stale.c table.c text.c writer.c
  code_file.c contexts.c ending.c functions.c harvest.c parts.c paths.c rebase.c requests.c
  steering.c summary.c timing.c tracer.c live/publisher.c)
set_target_properties(quern PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(quern PUBLIC include)
target_compile_options(quern PRIVATE -fno-semantic-interposition)
target_link_libraries(quern PRIVATE ZLIB::ZLIB)

# What other runtimes link: the same code, with only the names of quern.h exported.
add_library(quern-shared SHARED $<TARGET_OBJECTS:quern>)
set_target_properties(quern-shared PROPERTIES OUTPUT_NAME quern EXPORT_NAME Quern
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(quern-shared INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(quern-shared PRIVATE ZLIB::ZLIB)
# It is never unloaded, since it may have given functions to atexit() and sigaction().
target_link_options(quern-shared PRIVATE "LINKER:-z,nodelete"
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
add_library(quern-stacks STATIC stacks/sampler.c stacks/symbols.c)
target_link_libraries(quern-stacks PUBLIC quern PRIVATE PkgConfig::LIBDW)

# The viewer's side of `quern top` and `quern control`.
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
add_library(quern-live STATIC live/page.c live/ranking.c live/screen.c live/viewer.c)
target_link_libraries(quern-live PUBLIC quern PRIVATE PkgConfig::NCURSES m)

if(QUERN_NATIVE)
  add_subdirectory(native)
endif()
