// A 60 Hz frame loop under a load.
//
// Each frame replaces the oldest pile with a new one. The loop runs on the thread's CPU time, and
// skips the wait for the next tick instead of sleeping, so other processes do not disturb it.
#pragma once

#include "vm/gc/gc.h"
#include "vm/lab/loads.h"

#include <quern/vm.h>
#include <stdio.h>

enum { FRAME_NS = 1000000000 / 60 };

typedef struct {
    Load load;
    QuernVmOptions options;
    size_t garbage; // Bytes in each frame.
    size_t piles;
    size_t live; // Bytes of small tables that stay alive throughout.
} Workload;

// Times are in nanoseconds.
typedef struct {
    uint64_t frames;
    uint64_t dropped; // Ticks that passed while a frame was still running.
    uint64_t mutator_time;
    uint64_t collector_time;
    uint64_t pauses;
    uint64_t major_collections;
    uint64_t median_pause, pause_90, pause_99, longest_pause;
    size_t peak_heap;
} FrameReport;

// Runs for `duration` of the loop's time. `timeline` may be nullptr.
bool frames_run(const Workload *workload, uint64_t duration, FILE *timeline, FrameReport *report,
                QuernError *error);
// The time that half of the frames take at least, once the heap has reached its full size.
bool frames_median_time(const Workload *workload, uint64_t *time, QuernError *error);
