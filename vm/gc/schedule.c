// What starts a pause, whichever collector runs; and making and closing the heap.
#include "vm/gc/policy.h"
#include "vm/runtime/call.h"

enum { FIRST_MAJOR_THRESHOLD = 8 * MEGABYTE, DEFAULT_GROWTH = 200, FIRST_SHAPE_LIMIT = 32768 };

size_t gc_bytes_in_use(Vm *vm) {
    const Heap *heap = vm->heap;
    return heap->space.bytes + heap->large.bytes + heap->external_bytes + heap->survivor_bytes +
           nursery_used(vm);
}

bool gc_may_take(Vm *vm, size_t size) {
    size_t limit = vm->options.max_heap;
    return !limit || (size <= limit && gc_bytes_in_use(vm) <= limit - size);
}

size_t gc_room(Vm *vm) {
    const Heap *heap = vm->heap;
    size_t allowance = larger(heap->allowance, heap->stopped ? MIN_NURSERY_RESERVATION / 2 : 0);
    if (vm->options.max_heap) {
        allowance = smaller(allowance, vm->options.max_heap / 8);
    }
    size_t left = (size_t)(heap->nursery.start + heap->nursery.size - vm->nursery.top);
    return heap->careful || heap->young_handles >= MAX_YOUNG_HANDLES
               ? 0
               : smaller(allowance - smaller(allowance, young_bytes(vm)),
                         left - smaller(left, NURSERY_SLACK));
}

void gc_count_handle(Vm *vm) {
    Heap *heap = vm->heap;
    if (heap->policy->has_minor_collections && !heap->stopped &&
        ++heap->young_handles >= MAX_YOUNG_HANDLES) {
        vm->nursery.limit = vm->nursery.top;
    }
}

void gc_set_limit(Vm *vm, size_t needed) {
    size_t room = gc_room(vm);
    if (vm->tracing) {
        uint64_t point = vm->heap->samples.next_point;
        room = smaller(room, point - smaller(point, allocated_bytes(vm)));
    }
    vm->nursery.limit = vm->nursery.top + larger(room, smaller(needed, MAX_CELL_SIZE));
}

static bool fits(Vm *vm, size_t size) {
    return gc_may_take(vm, size) && vm->heap->policy->reserve(vm);
}

// False if `size` bytes do not fit even after a full collection.
static bool collect_for(Thread *thread, size_t size) {
    Vm *vm = thread->vm;
    Pause pause = pause_begin(vm);
    PauseKind kind = vm->heap->policy->collect(thread, size);
    bool has_room = fits(vm, size);
    if (!has_room) {
        vm->heap->policy->collect_fully(thread);
        kind = PAUSE_MAJOR;
        has_room = fits(vm, size);
    }
    pause_end(vm, &pause, kind);
    return has_room;
}

void gc_collect_for(Thread *thread, size_t size, Value *kept, size_t count) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    if (++heap->allocations == vm->options.fail_allocation || size > PTRDIFF_MAX / 2) {
        raise_memory_error(thread);
    }
    if (heap->pauses) {
        // Part of what is in use may be garbage, so allow for as much again.
        if (vm->options.max_heap && (gc_bytes_in_use(vm) + size) / 2 > vm->options.max_heap) {
            raise_memory_error(thread);
        }
        heap->samples.next_point = larger(heap->samples.next_point, allocated_bytes(vm) + size);
        return;
    }
    // The limit may have been there only for a sample.
    size_t room = gc_room(vm);
    if (size > room || room == 0) {
        heap->kept = kept;
        heap->kept_count = count;
        bool has_room = collect_for(thread, size);
        heap->kept_count = 0;
        if (!has_room) {
            gc_set_limit(vm, 0);
            raise_memory_error(thread);
        }
    }
    if (vm->tracing) {
        samples_take(vm, size);
    }
    gc_set_limit(vm, size);
}

static void end_requested_pause(Thread *thread, Pause *pause, PauseKind kind) {
    Vm *vm = thread->vm;
    bool has_room = vm->heap->policy->reserve(vm);
    pause_end(vm, pause, kind);
    gc_set_limit(vm, 0);
    if (!has_room) {
        vm->nursery.limit = vm->nursery.top;
    }
    gc_run_finalizers(thread);
}

void gc_collect_fully(Thread *thread) {
    Pause pause = pause_begin(thread->vm);
    thread->vm->heap->policy->collect_fully(thread);
    end_requested_pause(thread, &pause, PAUSE_MAJOR);
}

bool gc_step(Thread *thread, size_t kilobytes) {
    Pause pause = pause_begin(thread->vm);
    PauseKind kind = thread->vm->heap->policy->step(thread, kilobytes * KILOBYTE);
    end_requested_pause(thread, &pause, kind);
    return kind == PAUSE_MAJOR;
}

bool gc_is_stopped(Vm *vm) {
    return vm->heap->stopped;
}

void gc_set_stopped(Vm *vm, bool stopped) {
    vm->heap->stopped = stopped;
    gc_set_limit(vm, 0);
}

void gc_set_growth(Vm *vm, int percent) {
    vm->heap->growth = percent < 110 ? 110 : percent > 1000 ? 1000 : percent;
}

// ---- Making and closing ----

bool gc_open(Vm *vm) {
    static const Policy *const policies[QUERN_GC_COUNT] = {
        [QUERN_GC_GENERATIONAL] = &generational_policy,
        [QUERN_GC_INCREMENTAL] = &incremental_policy,
        [QUERN_GC_COPYING] = &whole_heap_policy,
        [QUERN_GC_COMPACTING] = &whole_heap_policy,
    };
    const QuernVmOptions *options = &vm->options;
    Heap *heap = vm->heap = options->collector < QUERN_GC_COUNT ? calloc(1, sizeof *heap) : nullptr;
    if (!heap) {
        return false;
    }
    pages_open(&heap->pages, options->count_pages);
    space_open(&heap->space, &heap->pages);
    large_open(&heap->large, &heap->pages);
    // A short script should not pay for clearing a huge page.
    heap->nursery = pages_map(&heap->pages,
                              larger(MIN_NURSERY_RESERVATION, 2 * options->gc_nursery), HUGE_PAGE);
    if (!heap->nursery.start) {
        return false;
    }
    restart_nursery(vm, heap->nursery.start);
    heap->major_threshold = FIRST_MAJOR_THRESHOLD;
    heap->cycle.shape_limit = FIRST_SHAPE_LIMIT;
    gc_set_growth(vm, options->gc_growth ? (int)options->gc_growth : DEFAULT_GROWTH);
    heap->policy = policies[options->collector];
    heap->policy->open(vm);
    gc_set_limit(vm, 0);
    return heap->policy->reserve(vm);
}

void gc_apply_options(Vm *vm) {
    vm->heap->careful = vm->options.gc_stress || vm->options.fail_allocation;
    vm->heap->pages.poisons = vm->heap->careful;
    gc_set_limit(vm, 0);
}

static void release_all(Vm *vm, ObjectList *list) {
    for (size_t i = 0; i < list->count; i++) {
        gc_release(vm, list->items[i]);
    }
    objects_free(list);
}

static void free_worklist(Worklist *work) {
    objects_free(&work->gray);
    free(work->pending.items);
    free(work->weak.items);
}

void gc_close(Vm *vm) {
    Heap *heap = vm->heap;
    if (!heap) {
        return;
    }
    gc_set_listener(vm, (GcListener){});
    release_all(vm, &heap->young_fixed);
    release_all(vm, &heap->resourceful);
    large_close(&heap->large);
    space_close(&heap->space);
    pages_unmap(&heap->pages, heap->nursery);
    pages_unmap(&heap->pages, heap->other_space);
    pages_close(&heap->pages);
    free_worklist(&heap->minor_work);
    free_worklist(&heap->major_work);
    free(heap->edges.items);
    objects_free(&heap->remembered);
    objects_free(&heap->kept_strings);
    objects_free(&heap->finalizable);
    objects_free(&heap->due);
    free(heap->samples.list.items);
    free(heap);
}
