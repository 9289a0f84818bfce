// Sends messages to a program, and measures each.
#pragma once

#include "vm/lab/messages.h"
#include "vm/lab/touched.h"
#include "vm/runtime/meter.h"

typedef struct {
    const char *program;
    Messages messages;
    QuernVmOptions options;
    bool force_gc;                               // Each message ends with a full collection.
    void (*progress)(size_t sent, size_t count); // Of the slow pass, REPLAY_COUNTS. May be nullptr.
} Replay;

typedef struct {
    Costs costs;
    TouchedPages touched;
    size_t pages_in_use;
    size_t heap_bytes;
    uint64_t time; // Both in nanoseconds of CPU time.
    uint64_t collector_time;
    uint64_t instructions;
    uint64_t collector_instructions;
} MessageCost;

// Measuring one thing disturbs the others, so each has a run of its own.
typedef enum {
    REPLAY_TIME,
    REPLAY_COUNTS,       // Costs, pages and the heap's size.
    REPLAY_INSTRUCTIONS, // Under `quern record`.
} ReplayPass;

// Loads the program afresh, and fills the pass's fields in one MessageCost for each message. No
// message is sent unless the program has a function for each.
bool replay_run(const Replay *replay, ReplayPass pass, MessageCost *costs, QuernError *error);
