// Paths: runs of counts and calls that compiled code counts with one instruction.
//
// A node shares a block of zeros until one of its paths runs, and then has counters of its own up
// to the next harvest. They count down from zero, so the borrow tells of a path's first run. That
// one is carried out at once, which makes its contexts; the others wait until they are settled.
#pragma once

#include "tracer/functions.h"

enum { MAX_PATHS = 1024 }; // Of one function.

typedef struct {
    TracerTable known;
    TracerArena counters;
    TracedFunction *unsettled; // Those that have had counters since the last harvest.
    uint64_t zeros[MAX_PATHS];
} Paths;

// Adds what all paths have counted to the counters and edges that they stand for.
void paths_settle(QuernTracer *tracer);
void paths_free(Paths *paths);
