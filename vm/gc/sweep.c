// The stages of a major collection after marking, in steps that are each small.
#include "vm/gc/mark.h"
#include "vm/trace/hooks.h"

enum {
    INTERN_STEP = 16,
    WORK_TO_LOOK = 64,
    WORK_TO_RELEASE = 512,
    MIN_MAJOR_INTERVAL = 8 * MEGABYTE,
};

void gc_release(Vm *vm, Object *object) {
    if (object->tag == TAG_THREAD) {
        thread_release((Thread *)object);
    } else if (object->tag == TAG_PROTOTYPE) {
        prototype_release(vm, (Prototype *)object);
    }
}

// A step returns the work that it took, or 0 at the end of its stage.
static size_t clear_step(Vm *vm) {
    Heap *heap = vm->heap;
    if (heap->cycle.next_resource < heap->resourceful.count) {
        Object **resource = &heap->resourceful.items[heap->cycle.next_resource];
        if (cell_is_marked(*resource)) {
            heap->cycle.next_resource++;
            return WORK_TO_LOOK;
        }
        gc_release(vm, *resource);
        *resource = heap->resourceful.items[--heap->resourceful.count];
        return WORK_TO_RELEASE;
    }
    bool done = intern_table_sweep(vm, &heap->cycle.strings, INTERN_STEP, gc_is_marked);
    return done ? 0 : INTERN_STEP * WORK_TO_LOOK * 8;
}

static size_t step(Vm *vm) {
    Heap *heap = vm->heap;
    if (heap->cycle.stage == CYCLE_CLEARING) {
        return clear_step(vm);
    }
    if (heap->cycle.stage == CYCLE_SWEEPING) {
        size_t work = large_sweep_one(&heap->large);
        return work ? work : space_sweep_one(&heap->space);
    }
    size_t room = heap->major_threshold - heap->live_after_major;
    size_t work = space_trim_one(&heap->space, 2 * room + heap->allowance);
    return work ? work
                : arena_trim_one(&heap->large.arenas, room + heap->allowance) /
                      BYTES_RELEASED_FOR_ONE;
}

static void set_threshold(Vm *vm) {
    Heap *heap = vm->heap;
    // What was promoted between the slices has been kept unseen, and much of it is garbage.
    size_t used = gc_bytes_in_use(vm);
    size_t live = used - smaller(heap->counters.promoted_bytes - heap->promoted_at_start, used / 2);
    size_t room = live / 100 * (size_t)(heap->growth - 100);
    // What has been revived for its finalizer counts as live. Were the room to grow with that, it
    // would fill with more of the same, without end.
    if (heap->has_revived) {
        room = smaller(room, larger(live / 2, heap->room));
    }
    heap->has_revived = false;
    heap->live_after_major = live;
    heap->room = room;
    heap->major_threshold = larger(live + room, used + MIN_MAJOR_INTERVAL);
}

static void next_stage(Vm *vm) {
    Heap *heap = vm->heap;
    if (heap->cycle.stage == CYCLE_CLEARING) {
        large_begin_sweep(&heap->large);
        space_begin_sweep(&heap->space);
        heap->cycle.stage = CYCLE_SWEEPING;
    } else if (heap->cycle.stage == CYCLE_SWEEPING) {
        set_threshold(vm);
        heap->cycle.stage = CYCLE_TRIMMING;
    } else {
        heap->allocated_at_major = heap->counters.allocated_bytes;
        heap->promoted_prototypes = 0;
        heap->counters.major_collections++;
        heap->cycle.stage = CYCLE_IDLE;
    }
}

bool gc_sweep(Vm *vm, uint64_t limit) {
    Heap *heap = vm->heap;
    trace_phase(vm, PHASE_SWEEP);
    while (heap->cycle.stage != CYCLE_IDLE && heap->counters.work < limit) {
        size_t work = step(vm);
        heap->counters.work += work;
        if (!work) {
            next_stage(vm);
        }
    }
    return heap->cycle.stage == CYCLE_IDLE;
}
