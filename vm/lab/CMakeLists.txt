# The collector lab, with the sample loads built in.
file(GLOB loads CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/samples/loads/*.lua)
foreach(load ${loads})
  cmake_path(GET load STEM name)
  string(APPEND load_entries "    {\"${name}\", (const char[]){\n#embed \"${load}\" suffix(, 0)\n    }},\n")
endforeach()
configure_file(loads.c.in loads.c @ONLY)

add_library(quern-lab STATIC breaking_point.c frames.c guard.c messages.c replay.c touched.c
            ${CMAKE_CURRENT_BINARY_DIR}/loads.c)
target_link_libraries(quern-lab PUBLIC quern-vm)
