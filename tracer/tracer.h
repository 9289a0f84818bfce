// The state of a tracer, shared by the files that implement quern.h.
#pragma once

#include "tracer/code_file.h"
#include "tracer/contexts.h"
#include "tracer/harvest.h"
#include "tracer/live/publisher.h"
#include "tracer/output.h"
#include "tracer/paths.h"
#include "tracer/stacks.h"
#include "tracer/timing.h"

#include <stdatomic.h>

struct QuernTracer {
    // While `busy`, the structures may be half changed: samples are skipped, and a signal that ends
    // the process waits in `pending_end`.
    volatile sig_atomic_t busy;
    volatile sig_atomic_t pending_end;
    volatile sig_atomic_t wants_safe_point;
    volatile sig_atomic_t finished; // The last part is written.
    volatile sig_atomic_t reported;
    bool collecting;
    bool instrumented;
    bool has_toggle_rules;
    pid_t pid, thread;

    QuernOptions *options;
    QuernRuntime runtime;
    FlatProfile *profile;
    uint64_t *scratch_costs;
    TraceOutput *output;
    CodeFile code_file;
    QuernEvent first_stack_event;
    uint64_t part_first_block;
    uint64_t held_blocks_left; // The runtime's countdown, while instrumentation is off.
    FunctionSet functions;
    Harvest harvest;
    Timing timing;

    LivePublisher live;
    LiveStatus status;
    TracerBuffer unpublished;

    bool closes_on_signals;
    unsigned end_delays;
    void (*report)(const QuernSummary *summary, const QuernError *error);
    bool failed;
    QuernError error;
    QuernSummary summary;

    ContextTree tree;
    Paths paths;
};

// The one open tracer, or nullptr.
extern QuernTracer *volatile tracer_current;

static inline TraceMode tracer_mode(const QuernTracer *tracer) {
    return tracer->instrumented ? (TraceMode)tracer->collecting : MODE_NOT_INSTRUMENTED;
}

// ---- ending.c ----

void tracer_end_now(QuernTracer *tracer);
// Gives the signals back, and obeys one that has been waiting.
void tracer_release_signals(QuernTracer *tracer);

static inline void tracer_enter(QuernTracer *tracer) {
    tracer->busy++;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void tracer_leave(QuernTracer *tracer) {
    atomic_signal_fence(memory_order_seq_cst);
    if (--tracer->busy == 0 && tracer->pending_end) {
        tracer_end_now(tracer);
    }
}

// tracer_leave() for a signal handler.
void tracer_leave_handler(QuernTracer *tracer, const void *signal_context);
// There no count is half made and no lock is held, so the handler itself may harvest.
bool tracer_waits_in_system_call(const void *signal_context);

// ---- parts.c: each does nothing in a forked child, or once the tracer has finished ----

bool tracer_dump(QuernTracer *tracer, const char *trigger, const char *label, QuernError *error);
void tracer_zero(QuernTracer *tracer);
void tracer_set_mode(QuernTracer *tracer, bool instrumented, bool collecting);
// Writes the last part and fills in the summary. Frees nothing that the runtime may still use.
void tracer_finish(QuernTracer *tracer);

void tracer_restart_countdown(QuernTracer *tracer);

// ---- steering.c ----

// These two run in the sampling handler.
void steering_publish_sample(QuernTracer *tracer, QuernLocation location, uint64_t nanoseconds);
void steering_poll(QuernTracer *tracer, const void *signal_context);
void steering_publish_status(QuernTracer *tracer);
