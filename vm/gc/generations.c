// The generational and incremental policies: when to collect the old space, and how large the
// nursery is. Both follow bytes alone, so runs repeat.
#include "vm/gc/policy.h"
#include "vm/trace/hooks.h"

enum {
    MIN_NURSERY = 512 * KILOBYTE, // Stays in the second-level cache.
    MAX_NURSERY = 16 * MEGABYTE,
    // A pause may have to fault in a page for each that survives.
    SLICED_NURSERY = 256 * KILOBYTE,
    DEFAULT_SLICE = MEGABYTE,
    STRESS_SLICE = 1024,
    // Old garbage with finalizers must not wait for ever when nothing is promoted.
    MAJOR_AFTER_BYTES = 64 * MEGABYTE,
    MAJOR_AFTER_HEAPS = 64,
    // Only a major collection frees compiled code. Its real size would set the tiers apart.
    CODE_PER_PROTOTYPE = 4 * KILOBYTE,
};

static void open_nursery(Vm *vm) {
    vm->heap->allowance = vm->options.gc_nursery ? vm->options.gc_nursery : MIN_NURSERY;
}

// A minor collection costs what survives, so a larger nursery pays while much does.
static void resize_nursery(Heap *heap, size_t work) {
    heap->idle_minors = work < heap->allowance / 256 ? heap->idle_minors + 1 : 0;
    if (work > heap->allowance / 32) {
        heap->allowance = smaller(heap->allowance * 2, MAX_NURSERY);
    } else if (heap->idle_minors >= 4) {
        heap->allowance = larger(heap->allowance / 2, MIN_NURSERY);
        heap->idle_minors = 0;
    }
}

static void collect_minor(Thread *thread, bool clear_weak) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    trace_collection_begins(vm, COLLECTION_MINOR);
    gc_mark_minor(thread, clear_weak);
    if (pages_are_checked(&heap->pages)) {
        pages_recycle(&heap->pages, heap->nursery_used_from, nursery_used(vm));
    }
    bool moves_on = heap->careful && vm->nursery.top <= heap->nursery.start + MIN_NURSERY;
    restart_nursery(vm, moves_on ? vm->nursery.top : heap->nursery.start);
    heap->counters.minor_collections++;
    trace_collection_ends(vm);
}

static bool collect_major(Thread *thread, size_t budget) {
    trace_collection_begins(thread->vm, COLLECTION_MAJOR);
    bool ended = gc_mark_major(thread, budget);
    trace_collection_ends(thread->vm);
    return ended;
}

static bool major_is_due(Vm *vm, size_t size) {
    const Heap *heap = vm->heap;
    if (heap->careful) {
        // As often as the heap's size allows.
        return heap->allocations % (heap->live_after_major / 512 + 1) == 0 ||
               gc_bytes_in_use(vm) > heap->major_threshold;
    }
    size_t allocated = heap->counters.allocated_bytes - heap->allocated_at_major;
    // In Lua's incremental mode a finalizer tells the program that all garbage has gone.
    if (vm->settings.whole_cycles && heap->due.count > 0 && allocated > heap->live_after_major) {
        return true;
    }
    return gc_bytes_in_use(vm) + size > heap->major_threshold ||
           heap->promoted_prototypes * CODE_PER_PROTOTYPE > heap->major_threshold ||
           allocated > larger(MAJOR_AFTER_BYTES, MAJOR_AFTER_HEAPS * heap->live_after_major);
}

static bool reserve_for_promotion(Vm *vm) {
    Heap *heap = vm->heap;
    if (heap->stopped && space_reserve(&heap->space, heap->nursery.size / 2)) {
        return true;
    }
    while (!space_reserve(&heap->space, heap->allowance)) {
        if (heap->allowance <= MIN_NURSERY) {
            return false;
        }
        heap->allowance /= 2;
    }
    return true;
}

static void collect_fully(Thread *thread) {
    // Leave every verdict to the major collection, so that finalizers run in one order.
    collect_minor(thread, false);
    // A cycle that is under way may have marked what has died since.
    if (thread->vm->heap->cycle.stage != CYCLE_IDLE) {
        collect_major(thread, SIZE_MAX);
    }
    collect_major(thread, SIZE_MAX);
}

// ---- Generational ----

static PauseKind collect(Thread *thread, size_t size) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    // Sweeping young strings costs the same however large the nursery is, so it is left out.
    uint64_t work = heap->counters.work + heap->young_fixed.count * sizeof(Object *);
    bool was_full = young_bytes(vm) > heap->allowance / 2;
    collect_minor(thread, !heap->stopped);
    if (was_full && !vm->options.gc_nursery) {
        resize_nursery(heap, heap->counters.work - work);
    }
    if (heap->stopped || !major_is_due(vm, size)) {
        return PAUSE_MINOR;
    }
    collect_major(thread, SIZE_MAX);
    return PAUSE_MAJOR;
}

// A program that has stopped the collector relies on its steps to keep the heap in bounds.
static PauseKind step(Thread *thread, size_t bytes) {
    Heap *heap = thread->vm->heap;
    if (steps_add_up(heap, bytes) ||
        gc_bytes_in_use(thread->vm) > heap->major_threshold + young_bytes(thread->vm)) {
        collect_fully(thread);
        return PAUSE_MAJOR;
    }
    collect_minor(thread, true);
    return PAUSE_MINOR;
}

const Policy generational_policy = {open_nursery,          collect, collect_fully, step,
                                    reserve_for_promotion, true};

// ---- Incremental ----

static void open_for_slices(Vm *vm) {
    vm->heap->allowance = vm->options.gc_nursery ? vm->options.gc_nursery : SLICED_NURSERY;
    vm->heap->space.small_pages = true;
}

static PauseKind collect_slice(Thread *thread, size_t size) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    collect_minor(thread, !heap->stopped);
    bool is_idle = heap->cycle.stage == CYCLE_IDLE;
    if (heap->stopped || (is_idle && !major_is_due(vm, size))) {
        return PAUSE_MINOR;
    }
    // Only a cycle that is not interrupted can free shapes.
    if (is_idle && vm->shapes.first_free > heap->cycle.shape_limit) {
        collect_major(thread, SIZE_MAX);
        return PAUSE_MAJOR;
    }
    size_t budget = vm->options.gc_slice ? vm->options.gc_slice
                    : heap->careful      ? STRESS_SLICE
                                         : DEFAULT_SLICE;
    // Should the program outrun the cycle, the slices grow until the cycle keeps up.
    size_t excess = (gc_bytes_in_use(vm) + size) / heap->major_threshold;
    collect_major(thread, budget << smaller(excess > 1 ? 2 * (excess - 1) : 0, 30));
    return PAUSE_SLICE;
}

static PauseKind step_slice(Thread *thread, size_t bytes) {
    enum { WORK_FOR_BYTE = 16 };
    Heap *heap = thread->vm->heap;
    size_t work = larger(WORK_FOR_BYTE * bytes, BASIC_STEP);
    if (heap->cycle.stage == CYCLE_IDLE && work >= heap->live_after_major) {
        collect_fully(thread);
        return PAUSE_MAJOR;
    }
    collect_minor(thread, true);
    return collect_major(thread, work) ? PAUSE_MAJOR : PAUSE_SLICE;
}

const Policy incremental_policy = {open_for_slices, collect_slice,         collect_fully,
                                   step_slice,      reserve_for_promotion, true};
