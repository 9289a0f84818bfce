// When to collect, and how large the nursery is. Both follow bytes alone, so runs repeat.
#include "vm/gc/heap.h"
#include "vm/runtime/call.h"
#include "vm/trace/hooks.h"

#include <sys/mman.h>

enum {
    KILOBYTE = 1024,
    MEGABYTE = 1024 * KILOBYTE,
    MIN_NURSERY = 512 * KILOBYTE, // Stays in the second-level cache.
    MAX_NURSERY = 16 * MEGABYTE,
    HUGE_PAGE = 2 * MEGABYTE,
    MIN_MAJOR_INTERVAL = 8 * MEGABYTE,
    // Old garbage with finalizers must not wait for ever when nothing is promoted.
    MAJOR_AFTER_BYTES = 64 * MEGABYTE,
    MAJOR_AFTER_HEAPS = 64,
};

static size_t larger(size_t left, size_t right) {
    return left > right ? left : right;
}

static size_t smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

size_t gc_bytes_in_use(Vm *vm) {
    return vm->heap->space.bytes + vm->heap->external_bytes + nursery_used(vm);
}

bool gc_may_take(Vm *vm, size_t size) {
    size_t limit = vm->options.max_heap;
    return !limit || (size <= limit && gc_bytes_in_use(vm) <= limit - size);
}

GcCounters gc_counters(Vm *vm) {
    GcCounters counters = vm->heap->counters;
    counters.allocated_bytes += nursery_used(vm) + vm->heap->young_fixed_bytes;
    return counters;
}

// Lets the nursery fill up to its size, and by `needed` bytes in any case.
static void set_limit(Vm *vm, size_t needed) {
    Heap *heap = vm->heap;
    size_t size = heap->stopped ? NURSERY_RESERVATION / 2 : heap->nursery_size;
    if (vm->options.max_heap) {
        size = smaller(size, vm->options.max_heap / 8);
    }
    size_t used = nursery_used(vm) + heap->young_fixed_bytes;
    size_t room = heap->careful || used > size ? 0 : size - used;
    vm->nursery.limit = vm->nursery.top + larger(room, smaller(needed, MAX_CELL_SIZE));
}

// A minor collection costs what survives, so a larger nursery pays while much does.
static void resize_nursery(Heap *heap, size_t work) {
    heap->idle_minors = work < heap->nursery_size / 256 ? heap->idle_minors + 1 : 0;
    if (work > heap->nursery_size / 32) {
        heap->nursery_size = smaller(heap->nursery_size * 2, MAX_NURSERY);
    } else if (heap->idle_minors >= 4) {
        heap->nursery_size = larger(heap->nursery_size / 2, MIN_NURSERY);
        heap->idle_minors = 0;
    }
}

static void empty_nursery(Vm *vm) {
    Heap *heap = vm->heap;
    heap->counters = gc_counters(vm);
    heap->young_fixed_bytes = 0;
    if (heap->careful) {
        memset(heap->nursery_used_from, 0xdb, nursery_used(vm));
    }
    if (!heap->careful || vm->nursery.top > heap->nursery_start + MIN_NURSERY) {
        vm->nursery.top = heap->nursery_start;
    }
    heap->nursery_used_from = vm->nursery.top;
}

static void collect_minor(Thread *thread, bool clear_weak) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    uint64_t work = heap->counters.work;
    bool was_full = nursery_used(vm) + heap->young_fixed_bytes > heap->nursery_size / 2;
    trace_collection_begins(vm, COLLECTION_MINOR);
    gc_mark_minor(thread, clear_weak);
    empty_nursery(vm);
    heap->counters.minor_collections++;
    if (was_full) {
        resize_nursery(heap, heap->counters.work - work);
    }
    trace_collection_ends(vm);
}

static void collect_major(Thread *thread) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    trace_collection_begins(vm, COLLECTION_MAJOR);
    gc_mark_major(thread);
    size_t live = heap->live_after_major = gc_bytes_in_use(vm);
    heap->major_threshold = larger(live / 100 * (size_t)heap->growth, live + MIN_MAJOR_INTERVAL);
    heap->allocated_at_major = heap->counters.allocated_bytes;
    heap->counters.major_collections++;
    space_trim(&heap->space, 2 * (heap->major_threshold - live) + heap->nursery_size);
    trace_collection_ends(vm);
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
           allocated > larger(MAJOR_AFTER_BYTES, MAJOR_AFTER_HEAPS * heap->live_after_major);
}

// Secures what the next minor collection may need. False if the system refuses even the least.
static bool reserve_for_promotion(Heap *heap) {
    if (heap->stopped && space_reserve(&heap->space, NURSERY_RESERVATION / 2)) {
        return true;
    }
    while (!space_reserve(&heap->space, heap->nursery_size)) {
        if (heap->nursery_size == MIN_NURSERY) {
            return false;
        }
        heap->nursery_size /= 2;
    }
    return true;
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
        return;
    }
    heap->kept = kept;
    heap->kept_count = count;
    collect_minor(thread, !heap->stopped);
    bool fits = gc_may_take(vm, size) && reserve_for_promotion(heap);
    if (!fits || (!heap->stopped && major_is_due(vm, size))) {
        if (vm->options.gc_stress) {
            gc_verify(thread);
        }
        collect_major(thread);
        fits = gc_may_take(vm, size) && reserve_for_promotion(heap);
    }
    heap->kept_count = 0;
    set_limit(vm, fits ? size : 0);
    if (!fits) {
        raise_memory_error(thread);
    }
}

void gc_collect_fully(Thread *thread) {
    Vm *vm = thread->vm;
    // Leave every verdict to the major collection, so that finalizers run in one order.
    collect_minor(thread, false);
    collect_major(thread);
    set_limit(vm, 0);
    gc_run_finalizers(thread);
}

bool gc_step(Thread *thread, size_t kilobytes) {
    Heap *heap = thread->vm->heap;
    // The steps of a cycle add up to its work: a step of n kilobytes stands for 16 times that.
    heap->step_credit += 16 * KILOBYTE * larger(kilobytes, 8);
    if (heap->step_credit >= heap->live_after_major) {
        heap->step_credit = 0;
        gc_collect_fully(thread);
        return true;
    }
    collect_minor(thread, true);
    set_limit(thread->vm, 0);
    gc_run_finalizers(thread);
    return false;
}

bool gc_is_stopped(Vm *vm) {
    return vm->heap->stopped;
}

void gc_set_stopped(Vm *vm, bool stopped) {
    vm->heap->stopped = stopped;
    set_limit(vm, 0);
}

void gc_set_growth(Vm *vm, int percent) {
    vm->heap->growth = percent < 110 ? 110 : percent;
}

bool gc_open(Vm *vm) {
    Heap *heap = vm->heap = calloc(1, sizeof *heap);
    if (!heap) {
        return false;
    }
    space_open(&heap->space);
    char *start = mmap(NULL, NURSERY_RESERVATION, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
        return false;
    }
    // A short script should not pay for clearing a huge page.
    madvise(start, HUGE_PAGE, MADV_NOHUGEPAGE);
    madvise(start + HUGE_PAGE, NURSERY_RESERVATION - HUGE_PAGE, MADV_HUGEPAGE);
    heap->nursery_start = heap->nursery_used_from = vm->nursery.top = start;
    heap->nursery_size = MIN_NURSERY;
    heap->major_threshold = MIN_MAJOR_INTERVAL;
    heap->growth = 200;
    set_limit(vm, 0);
    return reserve_for_promotion(heap);
}

void gc_apply_options(Vm *vm) {
    vm->heap->careful = vm->options.gc_stress || vm->options.fail_allocation;
    set_limit(vm, 0);
}

static void release_all(Vm *vm, ObjectList *list) {
    for (size_t i = 0; i < list->count; i++) {
        gc_release(vm, list->items[i]);
    }
    free(list->items);
}

void gc_close(Vm *vm) {
    Heap *heap = vm->heap;
    if (!heap) {
        return;
    }
    release_all(vm, &heap->young_fixed);
    release_all(vm, &heap->resourceful);
    space_close(&heap->space);
    if (heap->nursery_start) {
        munmap(heap->nursery_start, NURSERY_RESERVATION);
    }
    free(heap->gray.items);
    free(heap->remembered.items);
    free(heap->kept_strings.items);
    free(heap->weak.items);
    free(heap->finalizable.items);
    free(heap->due.items);
    free(heap);
}
