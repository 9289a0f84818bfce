#include "vm/runtime/meter.h"

#include "vm/jit/jit.h"
#include "vm/runtime/list.h"

#include <quern/instructions.h>

Costs costs_now(Vm *vm) {
    GcCounters counters = gc_counters(vm);
    return (Costs){{
        [COST_OPERATIONS] = vm->operations,
        [COST_BARRIER_HITS] = counters.barrier_hits,
        [COST_COLLECTOR_WORK] = counters.work,
        [COST_MINOR_COLLECTIONS] = counters.minor_collections,
        [COST_MAJOR_COLLECTIONS] = counters.major_collections,
        [COST_ALLOCATED_BYTES] = counters.allocated_bytes,
        [COST_PROMOTED_BYTES] = counters.promoted_bytes,
        [COST_INSTRUCTIONS] = quern_instructions(),
        [COST_COLLECTOR_INSTRUCTIONS] = counters.instructions,
    }};
}

Costs costs_minus(Costs left, Costs right) {
    for (size_t kind = 0; kind < COST_COUNT; kind++) {
        left.of[kind] -= right.of[kind];
    }
    return left;
}

void meter_count_operations(Vm *vm) {
    if (!vm->counts_operations) {
        vm->counts_operations = true;
        jit_invalidate_all(vm);
        vm_interrupt(vm);
    }
}

static bool mentions(const Prototype *prototype, const char *word) {
    size_t length = strlen(word);
    for (size_t i = 0; i < prototype->constant_count; i++) {
        Value constant = prototype->constants[i];
        if (constant.tag == TAG_STRING && constant.as.string->length == length &&
            memcmp(constant.as.string->bytes, word, length) == 0) {
            return true;
        }
    }
    for (size_t i = 0; i < prototype->child_count; i++) {
        if (mentions(prototype->children[i], word)) {
            return true;
        }
    }
    return false;
}

void meter_inspect_chunk(Vm *vm, const Prototype *chunk) {
    if (!vm->counts_operations && mentions(chunk, "counters") && mentions(chunk, "quern")) {
        meter_count_operations(vm);
    }
}

Costs meter_read(Thread *thread) {
    if (!thread->meter) {
        thread->meter = must_have(calloc(1, sizeof *thread->meter));
    }
    return costs_minus(costs_now(thread->vm), *thread->meter);
}

void meter_switch(Thread *thread) {
    // The meter holds what others have spent while the thread runs, and what it has spent itself
    // while it is suspended. The two add up to the totals.
    *thread->meter = costs_minus(costs_now(thread->vm), *thread->meter);
}
