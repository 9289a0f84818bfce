# What `cmake --install` and `cpack` deliver besides the programs. All of it works from any prefix.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Quern)
install(TARGETS quern-shared EXPORT Quern)
install(DIRECTORY tracer/include/quern TYPE INCLUDE)
install(EXPORT Quern NAMESPACE Quern:: FILE QuernConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(QuernConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/QuernConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_pkgconfig
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/quern.pc.in quern.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/quern.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY samples DESTINATION ${CMAKE_INSTALL_DATADIR}/quern
        PATTERN build EXCLUDE PATTERN "callgrind.out*" EXCLUDE)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/quern)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/quern)
foreach(program quern quern-lua)
  install(FILES cli/completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
  configure_file(cmake/ManPages.cmake.in ManPages.cmake @ONLY)
  install(SCRIPT ${PROJECT_BINARY_DIR}/ManPages.cmake)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME quern)
set(CPACK_PACKAGE_CONTACT "The Quern developers")
set(CPACK_PACKAGE_DESCRIPTION
    "Traces Lua and native programs exactly, and makes reports and call graphs\nof any callgrind file.")
set(CPACK_STRIP_FILES OFF) # Profiles of the VM itself need its symbols.
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Graphviz finds its layouts and image formats through a list that this package makes.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "graphviz, fonts-dejavu-core")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS kcachegrind)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
