# The engine shares its process with the program that it traces, which leaves no room for a
# sanitizer. The sanitized build has `quern record` but no engine.
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(LIBDEFLATE REQUIRED IMPORTED_TARGET libdeflate)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

add_library(quern-launch STATIC launch.c)

# Names and lines of machine code.
add_library(quern-symbols STATIC base.c index.c lines.c objects.c)
target_link_libraries(quern-symbols PUBLIC PkgConfig::LIBDW
  PRIVATE ${IBERTY_LIBRARY} PkgConfig::LIBDEFLATE ZLIB::ZLIB)

if(NOT QUERN_SANITIZE)
  enable_language(ASM)
  add_executable(quern-record
    access.c cache.c contexts.c countdown.c decode.c delivery.c descriptors.c dispatch.c harvest.c
    image.c labels.c links.c main.c memory.c naming.c process.c processor.c recording.c requests.c
    shadow.c signals.c switch.S syscalls.c thread.c translate.c watcher.c)
  target_link_libraries(quern-record PRIVATE quern quern-launch quern-symbols ${ZYDIS_LIBRARY})
  # Low addresses belong to the program. Signal handlers run on the program's thread pointer, where
  # neither a stack canary nor the lazy binder would find its data.
  target_compile_options(quern-record PRIVATE -fPIE -fno-stack-protector)
  # GCC sees through the engine's own lock, and would take a file's static variables to be unchanged
  # by a wait for another thread.
  target_compile_options(quern-record PRIVATE $<$<C_COMPILER_ID:GNU>:-fno-ipa-reference>)
  target_link_options(quern-record PRIVATE -pie "LINKER:-z,now")
  install(TARGETS quern-record)
endif()
