// What compiled code has done, but has yet to count: blocks, allocations and inlined calls. While a
// call is open, the code's context is still that of the frame where the tally began.
#pragma once

#include "vm/runtime/state.h"

enum { MAX_TALLY_LENGTH = 64 };

// One step, after those of `previous`. It never changes, so forks of a path share it.
typedef struct Tally {
    QuernStep step;
    const struct Tally *previous;
    const struct Tally *entry; // For a call, its caller's tally_entry(); else that of the tally.
    uint8_t open_calls;
    uint8_t length;
    bool has_calls;
} Tally;

// The open call or tail call that has led to the running function, if any.
static inline const Tally *tally_entry(const Tally *tally) {
    return !tally ? nullptr : tally->step.callee ? tally : tally->entry;
}

Tally tally_extended(const Tally *tally, QuernStep step);
// Lists the steps in order, and returns their number.
size_t tally_steps(const Tally *tally, QuernStep steps[MAX_TALLY_LENGTH]);
// The running function's context, if the tally began in `base`.
QuernNode *tally_context(const Vm *vm, const Tally *tally, QuernNode *base);
// The same for a sample, which makes no context: nullptr if there is none yet.
QuernNode *tally_find_context(const Vm *vm, const Tally *tally, QuernNode *base);
