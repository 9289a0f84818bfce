// The copying and compacting policies, in which every collection traces the whole heap.
#include "vm/gc/policy.h"
#include "vm/trace/hooks.h"

enum { MIN_ALLOWANCE = 4 * MEGABYTE, STRESS_BYTES = 16 * KILOBYTE };

static bool copies(const Vm *vm) {
    return vm->options.collector == QUERN_GC_COPYING;
}

static void set_allowance(Vm *vm) {
    Heap *heap = vm->heap;
    size_t least = vm->options.gc_nursery ? vm->options.gc_nursery : MIN_ALLOWANCE;
    heap->allowance = larger(least, heap->room);
}

// Address space costs nothing until it is touched, so take enough for a few collections. False if
// the other space is then still smaller than `needed`.
static bool secure_other_space(Heap *heap, size_t wanted, size_t needed) {
    for (size_t size = 2 * wanted; heap->other_space.size < smaller(size, wanted) && size >= needed;
         size /= 2) {
        Region region = pages_map(&heap->pages, size + -size % HUGE_PAGE, HUGE_PAGE);
        if (region.start) {
            pages_unmap(&heap->pages, heap->other_space);
            heap->other_space = region;
        }
    }
    return heap->other_space.size >= needed;
}

static bool reserve(Vm *vm) {
    Heap *heap = vm->heap;
    return heap->survivor_bytes + 2 * NURSERY_SLACK < heap->nursery.size &&
           space_reserve(&heap->space, 0) &&
           (!copies(vm) || secure_other_space(heap, heap->nursery.size, heap->nursery.size));
}

// Finds room for the heap and for its growth until the next collection. The compactor moves to a
// new space only for that, and at every other collection under stress.
static void choose_target(Vm *vm) {
    Heap *heap = vm->heap;
    size_t wanted = gc_bytes_in_use(vm) / 100 * (size_t)heap->growth + heap->allowance;
    bool must_move = copies(vm) || (heap->careful && heap->counters.major_collections % 2);
    if (must_move || wanted > heap->nursery.size) {
        size_t used = (size_t)(vm->nursery.top - heap->nursery.start);
        size_t needed = copies(vm) ? used + 1 : heap->nursery.size;
        bool secured =
            secure_other_space(heap, larger(wanted, MIN_NURSERY_RESERVATION / 2), needed);
        must_have(secured || !copies(vm) ? heap : nullptr);
    }
}

// Ages play no part here.
static void tenure_young_fixed(Heap *heap) {
    while (heap->young_fixed.count) {
        Object *object = heap->young_fixed.items[--heap->young_fixed.count];
        object->flags &= (uint8_t)~OBJECT_YOUNG;
        if (owns_resources(object)) {
            objects_add(&heap->resourceful, object);
        }
    }
    large_tenure_all(&heap->large);
}

// `old` is what was in use before the collection. The pages that will soon be needed again stay.
static void vacate(Vm *vm, Region old) {
    Heap *heap = vm->heap;
    size_t kept = heap->survivor_bytes + heap->allowance + HUGE_PAGE;
    if (old.start == heap->nursery.start) {
        pages_recycle(&heap->pages, vm->nursery.top, old.size - heap->survivor_bytes);
    } else if (copies(vm)) {
        pages_forbid(&heap->pages, old.start, old.size);
    } else {
        pages_unmap(&heap->pages, heap->other_space);
        heap->other_space = (Region){};
        return;
    }
    if (old.size > kept) {
        pages_release(&heap->pages, old.start + kept, old.size - kept);
    }
}

static void collect_whole(Thread *thread, bool clear_weak) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    trace_collection_begins(vm, COLLECTION_MAJOR);
    Region old = {heap->nursery.start, (size_t)(vm->nursery.top - heap->nursery.start)};
    choose_target(vm);
    pages_permit(&heap->pages, heap->other_space.start, heap->other_space.size);
    tenure_young_fixed(heap);
    heap->survivor_bytes = (copies(vm) ? gc_copy_heap : gc_compact_heap)(thread, clear_weak);
    if (heap->other_space.start) {
        Region target = heap->other_space;
        heap->other_space = heap->nursery;
        heap->nursery = target;
    }
    restart_nursery(vm, heap->nursery.start + heap->survivor_bytes);
    if (vm->options.gc_stress) {
        gc_verify(thread);
    }
    gc_sweep(vm, UINT64_MAX);
    set_allowance(vm);
    vacate(vm, old);
    trace_collection_ends(vm);
}

static PauseKind collect(Thread *thread, size_t size) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    // Under stress, as often as the heap's size allows.
    size_t ratio = heap->live_after_major / STRESS_BYTES;
    if (heap->careful && heap->allocations % (ratio * (1 + ratio / 64) + 1) != 0 &&
        young_bytes(vm) + size < MIN_ALLOWANCE && gc_may_take(vm, size)) {
        return PAUSE_MINOR;
    }
    collect_whole(thread, !heap->stopped);
    return PAUSE_MAJOR;
}

static void collect_fully(Thread *thread) {
    collect_whole(thread, true);
}

// In Lua's generational mode a step is a collection.
static PauseKind step(Thread *thread, size_t bytes) {
    const Vm *vm = thread->vm;
    if (!steps_add_up(vm->heap, bytes) && !vm->settings.generational &&
        young_bytes(vm) <= vm->heap->allowance) {
        return PAUSE_MINOR;
    }
    collect_fully(thread);
    return PAUSE_MAJOR;
}

const Policy whole_heap_policy = {set_allowance, collect, collect_fully, step, reserve, false};
