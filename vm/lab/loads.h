// A load is a Lua file that returns a function. Given a number of bytes, that makes about as much
// garbage, and returns it as one pile.
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;   // For a file, its path.
    const char *source; // nullptr for a file.
} Load;

// Those of samples/loads.
extern const Load built_in_loads[];
extern const size_t built_in_load_count;
