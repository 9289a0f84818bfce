// A collector is a policy over the heap's parts: it says what each pause does.
#pragma once

#include "vm/gc/heap.h"

typedef struct Policy {
    void (*open)(Vm *vm);
    // The allowance is used up, and `size` more bytes are wanted.
    PauseKind (*collect)(Thread *thread, size_t size);
    // Frees all that is unreachable.
    void (*collect_fully)(Thread *thread);
    // For collectgarbage("step"): works as if `bytes` had been allocated, or for 0 takes a basic
    // step. Returns PAUSE_MAJOR if a cycle ended.
    PauseKind (*step)(Thread *thread, size_t bytes);
    // Secures the memory that the next collection may need. False if the system refuses.
    bool (*reserve)(Vm *vm);
    bool has_minor_collections; // If not, PAUSE_MINOR says that nothing was done.
} Policy;

extern const Policy generational_policy, incremental_policy, whole_heap_policy;

enum { BASIC_STEP = 128 * KILOBYTE };

// Adds a step to what earlier ones have saved up. True once that pays for a whole collection.
static inline bool steps_add_up(Heap *heap, size_t bytes) {
    heap->step_credit += bytes ? bytes : BASIC_STEP;
    if (heap->step_credit < heap->live_after_major) {
        return false;
    }
    heap->step_credit = 0;
    return true;
}

// ---- Around each pause ----

typedef struct {
    GcPause report;
    uint64_t instructions;
} Pause;

Pause pause_begin(Vm *vm);
void pause_end(Vm *vm, Pause *pause, PauseKind kind);
