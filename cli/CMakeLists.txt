add_executable(quern-cli main.c)
set_target_properties(quern-cli PROPERTIES OUTPUT_NAME quern)
install(TARGETS quern-cli)

# Each group of commands adds its own sources and libraries.
file(GLOB groups CONFIGURE_DEPENDS *.cmake)
foreach(group ${groups})
  include(${group})
endforeach()
