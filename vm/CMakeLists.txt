# Only the headers of Lua 5.4 are used: they define the C API that modules are compiled against.
pkg_search_module(LUA_HEADERS REQUIRED lua5.4 lua-5.4 lua54)

add_library(quern-vm-objects OBJECT)
set_target_properties(quern-vm-objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(quern-vm-objects PUBLIC include ${PROJECT_SOURCE_DIR}/tracer/include)
target_include_directories(quern-vm-objects SYSTEM PUBLIC ${LUA_HEADERS_INCLUDE_DIRS})
target_compile_options(quern-vm-objects PRIVATE -fno-strict-aliasing -fno-math-errno
                       -fno-semantic-interposition -fno-tree-slp-vectorize)
target_link_libraries(quern-vm-objects PUBLIC quern m ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS bytecode/*.c capi/*.c compiler/*.c debug/*.c gc/*.c
     interp/*.c lib/*.c runtime/*.c trace/*.c lab/support.c lab/timeline.c)
file(GLOB jit_sources CONFIGURE_DEPENDS jit/*.c)
if(QUERN_JIT)
  list(FILTER jit_sources EXCLUDE REGEX "/absent.c$")
else()
  set(jit_sources jit/absent.c)
endif()
target_sources(quern-vm-objects PRIVATE ${sources} ${jit_sources})

# What a C host inside this project links.
add_library(quern-vm STATIC)
target_link_libraries(quern-vm PUBLIC quern-vm-objects)
target_link_options(quern-vm INTERFACE
                    LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/capi/exported.list)

# The same for installed hosts, as Quern::Vm. It holds its own libquern.
add_library(quern-vm-shared SHARED $<TARGET_OBJECTS:quern>)
set_target_properties(quern-vm-shared PROPERTIES OUTPUT_NAME quern-vm EXPORT_NAME Vm
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_include_directories(quern-vm-shared SYSTEM INTERFACE
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}> ${LUA_HEADERS_INCLUDE_DIRS})
target_link_libraries(quern-vm-shared PRIVATE quern-vm-objects)
target_link_options(quern-vm-shared PRIVATE "LINKER:-z,nodelete" LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.map)
install(TARGETS quern-vm-shared EXPORT Quern)
install(DIRECTORY include/quern TYPE INCLUDE)

# The prompt loads libedit when it needs it, so only the header is used here.
add_library(quern-shell STATIC shell/execute.c shell/prompt.c shell/shell.c)
target_link_libraries(quern-shell PUBLIC quern-vm)

add_subdirectory(lab)
