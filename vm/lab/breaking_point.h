// Searches for the garbage per frame at which half of the frames take a given time.
#pragma once

#include "vm/lab/frames.h"

enum { MAX_SEARCHES = 99 };

typedef struct {
    uint64_t frame_time; // In nanoseconds.
    size_t max_garbage;
    size_t searches;
} BreakingSearch;

// In bytes per frame, over all the searches.
typedef struct {
    bool is_reached; // If not, the frames keep up even with `max_garbage`.
    size_t median;
    size_t lowest;
    size_t highest;
} BreakingPoint;

// The search starts from the workload's garbage.
bool breaking_point_find(Workload workload, BreakingSearch search, BreakingPoint *point,
                         QuernError *error);
