// Time: every nanosecond of the program goes either to the innermost open span or to the next
// sample. Time inside the tracer's dumps, or spent waiting for a processor, goes nowhere.
//
// The signal handler does nothing while the tracer is busy, and changes nothing that code outside
// tracer_enter() reads. So it keeps its samples in a table of their own until a harvest.
#pragma once

#include "tracer/live/board.h"
#include "tracer/memory.h"
#include "tracer/table.h"

#include <signal.h>
#include <time.h>

typedef enum { MODE_NOT_COLLECTING, MODE_COLLECTING, MODE_NOT_INSTRUMENTED, MODE_COUNT } TraceMode;

// All samples at one location since the last harvest.
typedef struct TimeSample {
    TracerLink link;
    QuernLocation location;
    const struct NativeStack *stack;
    uint64_t nanoseconds, count;
    struct TimeSample *next; // Of all samples; during a harvest, of the node's.
} TimeSample;

// Time that no sample has taken yet. Each mode has its own, so that toggling faster than the
// timer neither loses collected time nor lets other time in.
typedef struct {
    uint64_t nanoseconds;
    // Who gets it if the part ends first: the part's last sample, or else its busiest node.
    QuernLocation heir;
    uint64_t heir_claim;
} UnsampledTime;

typedef struct {
    uint64_t accounted_until;
    uint64_t last_tick;
    uint64_t queue_time;
    UnsampledTime unsampled[MODE_COUNT];
    TracerBuffer spans;
    TracerArena arena;
    TracerTable table;
    TimeSample *samples, *last_sample;
    uint64_t ticks;
    int period; // In nanoseconds.
    bool has_timer;
    timer_t timer;
    struct sigaction previous_action;
} Timing;

bool timing_start(QuernTracer *tracer, QuernError *error);
void timing_stop(QuernTracer *tracer);
void timing_free(QuernTracer *tracer);

// Bracket the tracer's own work.
void timing_pause(QuernTracer *tracer);
void timing_resume(QuernTracer *tracer);

// Hands the samples to their nodes, for a harvest; then frees them.
void timing_attach_samples(QuernTracer *tracer);
void timing_clear_samples(QuernTracer *tracer);
