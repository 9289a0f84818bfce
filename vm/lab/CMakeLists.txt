# The collector lab, with the sample loads built in.
file(GLOB loads CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/samples/loads/*.lua)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${loads})
foreach(load ${loads})
  get_filename_component(name ${load} NAME_WE)
  file(READ ${load} source HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" source ${source})
  string(APPEND load_entries "    {\"${name}\", \"${source}\"},\n")
endforeach()
configure_file(loads.c.in loads.c @ONLY)

add_library(quern-lab STATIC breaking_point.c frames.c guard.c messages.c replay.c touched.c
            ${CMAKE_CURRENT_BINARY_DIR}/loads.c)
target_link_libraries(quern-lab PUBLIC quern-vm)
