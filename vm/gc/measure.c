// What the collector tells of itself: totals, sizes, and each pause.
#include "vm/gc/policy.h"

#include <quern/instructions.h>
#include <time.h>

GcCounters gc_counters(Vm *vm) {
    GcCounters counters = vm->heap->counters;
    counters.allocated_bytes = allocated_bytes(vm);
    counters.barrier_hits += vm->last_card.hits;
    return counters;
}

GcSizes gc_sizes(Vm *vm) {
    const Heap *heap = vm->heap;
    size_t used = gc_bytes_in_use(vm), next = used + gc_room(vm);
    size_t spaces = vm->options.collector == QUERN_GC_COPYING ? 2 : 1;
    bool has_minors = heap->policy->has_minor_collections;
    return (GcSizes){
        .used = used,
        .reserved = space_reserved_bytes(&heap->space) + heap->large.bytes +
                    heap->large.arenas.backed_bytes +
                    spaces * (heap->survivor_bytes + heap->allowance),
        .from_malloc = heap->external_bytes,
        .minor_threshold = has_minors ? next : 0,
        .major_threshold = heap->stopped ? 0
                           : has_minors  ? heap->major_threshold
                                         : next,
    };
}

size_t gc_pages_in_use(Vm *vm, size_t page_size) {
    Heap *heap = vm->heap;
    pages_flush(&heap->pages);
    return (heap->survivor_bytes + nursery_used(vm) + page_size - 1) / page_size +
           space_pages_in_use(&heap->space, page_size) +
           (heap->large.bytes + page_size - 1) / page_size;
}

uint64_t gc_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void gc_set_listener(Vm *vm, GcListener listener) {
    GcListener *old = &vm->heap->listener;
    if (old->close) {
        old->close(old->data);
    }
    *old = listener;
}

// A dump is named for what it ends.
static void make_request(const Vm *vm, const char *label) {
    if (vm->options.gc_requests == QUERN_GC_TOGGLES) {
        quern_toggle_collect();
    } else if (vm->options.gc_requests == QUERN_GC_DUMPS) {
        quern_dump_at(label);
    }
}

Pause pause_begin(Vm *vm) {
    Heap *heap = vm->heap;
    samples_drop_unused(vm);
    make_request(vm, "mutator");
    return (Pause){{.start = heap->listener.paused ? gc_clock() : 0,
                    .work = heap->counters.work,
                    .used_before = gc_bytes_in_use(vm)},
                   quern_instructions()};
}

void pause_end(Vm *vm, Pause *pause, PauseKind kind) {
    static const char *const labels[] = {[PAUSE_MINOR] = "minor collection",
                                         [PAUSE_MAJOR] = "major collection",
                                         [PAUSE_SLICE] = "major slice"};
    Heap *heap = vm->heap;
    heap->counters.instructions += quern_instructions() - pause->instructions;
    make_request(vm, labels[kind]);
    if (kind == PAUSE_MINOR && !heap->policy->has_minor_collections) {
        return;
    }
    GcPause *report = &pause->report;
    heap->counters.last_work = report->work = heap->counters.work - report->work;
    if (heap->listener.paused) {
        report->kind = kind;
        report->duration = gc_clock() - report->start;
        report->sizes = gc_sizes(vm);
        heap->listener.paused(heap->listener.data, report);
    }
}
