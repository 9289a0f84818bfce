// What the user asked for. All of it is set before the program starts.
#pragma once

#include "tracer/native/launch.h"
#include "tracer/options.h"

extern QuernOptions settings;
// How this process was started.
extern Launch launch;
// What /proc/self/exe would name if the program ran alone.
extern const char *program_executable;
