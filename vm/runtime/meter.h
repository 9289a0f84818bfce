// The running totals that programs and the collector lab read.
#pragma once

#include "vm/bytecode/analysis.h"
#include "vm/runtime/state.h"

// Each with its name in Lua. The last two stay 0 except under `quern record`.
// clang-format off
#define COSTS(X)                                                                                   \
    X(OPERATIONS, "ops") X(BARRIER_HITS, "barrier_hits") X(COLLECTOR_WORK, "collector_work")       \
    X(MINOR_COLLECTIONS, "minor_collections") X(MAJOR_COLLECTIONS, "major_collections")            \
    X(ALLOCATED_BYTES, "allocated_bytes") X(PROMOTED_BYTES, "promoted_bytes")                      \
    X(INSTRUCTIONS, "instructions") X(COLLECTOR_INSTRUCTIONS, "collector_instructions")

typedef enum {
#define DECLARE(name, text) COST_##name,
    COSTS(DECLARE)
#undef DECLARE
    COST_COUNT
} CostKind;
// clang-format on

typedef struct Costs {
    uint64_t of[COST_COUNT];
} Costs;

Costs costs_now(Vm *vm);
Costs costs_minus(Costs left, Costs right);

// Counting operations takes time, so it starts only here. Running code notices at its next call.
void meter_count_operations(Vm *vm);
// Calls that if the chunk mentions both "quern" and "counters".
void meter_inspect_chunk(Vm *vm, const Prototype *chunk);

// Counts the block that thread->pc starts, if it starts one.
static inline void meter_block(Thread *thread, Prototype *prototype) {
    size_t index = (size_t)(thread->pc - prototype->code);
    if (analysis_of(prototype)->marks[index] & STARTS_BLOCK) {
        thread->vm->operations += analysis_block_length(prototype, index);
    }
}

// The totals, less what has been spent while the thread was suspended. Only differences between
// them mean anything.
Costs meter_read(Thread *thread);
// For a thread that has a meter, when it stops and when it is resumed.
void meter_switch(Thread *thread);
