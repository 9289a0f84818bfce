// The major collection's marking, at once or in slices.
#include "vm/gc/mark.h"
#include "vm/jit/jit.h"
#include "vm/trace/hooks.h"

// ---- Shapes ----

static void mark_keys(const Shape *shape) {
    for (size_t i = shape->parent ? shape->parent->count : 0; i < shape->count; i++) {
        mark_object((Object *)shape->keys[i], TAG_STRING);
    }
    for (size_t i = 0; shape->unique && i < shape->unique->absent_count; i++) {
        mark_object((Object *)shape->unique->absent_keys[i], TAG_STRING);
    }
}

void mark_new_shape(Shape *shape) {
    for (; shape && !shape->marked; shape = shape->parent) {
        shape->marked = true;
        mark_keys(shape);
    }
}

void mark_keys_of_all_shapes(Vm *vm) {
    for (size_t id = 0; id < vm->shapes.capacity; id++) {
        Shape *shape = vm->shapes.by_id[id];
        if (shape) {
            shape->marked = vm->heap->cycle.stage == CYCLE_MARKING;
            mark_keys(shape);
        }
    }
}

static void sweep_shapes(Vm *vm) {
    enum { SPARE_SHAPES = 32768 };
    shapes_sweep(vm);
    Cycle *cycle = &vm->heap->cycle;
    if (!cycle->was_interrupted) {
        cycle->shape_limit = SPARE_SHAPES;
        for (size_t id = 0; id < vm->shapes.capacity; id++) {
            cycle->shape_limit += vm->shapes.by_id[id] ? 2 : 0;
        }
    }
}

// ---- Marking ----

bool gc_is_marked(Vm *, Object *object) {
    return object_is_marked(object, object->tag);
}

static bool survives(Vm *, Payload *edge, unsigned tag) {
    return object_is_marked(edge->object, tag);
}

static const Visitor visitor = {mark_edge, mark_buffer, mark_shape, .counts_work = true};

static void mark_until(Vm *vm, uint64_t limit) {
    Heap *heap = vm->heap;
    Worklist *work = &heap->major_work;
    FetchQueue queue = {};
    while (heap->counters.work < limit) {
        while (work->gray.count && !fetch_queue_is_full(&queue)) {
            Object *object = work->gray.items[--work->gray.count];
            fetch_queue_add(&queue, object, object);
        }
        if (queue.head < queue.tail) {
            visit_object(&visitor, vm, fetch_queue_take(&queue));
        } else if (work->pending.count) {
            visit_piece(&visitor, vm);
        } else {
            break;
        }
    }
    while (queue.head < queue.tail) {
        objects_add(&work->gray, fetch_queue_take(&queue));
    }
}

static void drain(Vm *vm) {
    mark_until(vm, UINT64_MAX);
}

static void drain_later(Vm *) {}

// Drops a weak range that has nothing to clear, so that the last slice has less to do.
static void settle_one_range(Vm *vm) {
    static const Pass pass = {mark_edge, survives, drain_later, false};
    Heap *heap = vm->heap;
    RangeList *weak = &heap->major_work.weak;
    Range range = range_clamped(weak->items[heap->cycle.settled_weak]);
    heap->counters.work += (range.end - range.begin + 1) * 2 * sizeof(Value);
    if (gc_settle_weak(vm, &pass, range)) {
        weak->items[heap->cycle.settled_weak] = weak->items[--weak->count];
    } else {
        heap->cycle.settled_weak++;
    }
}

// True if nothing is left to mark.
static bool mark_slice(Vm *vm, uint64_t limit) {
    Heap *heap = vm->heap;
    RangeList *weak = &heap->major_work.weak;
    for (mark_until(vm, limit); heap->counters.work < limit; mark_until(vm, limit)) {
        if (limit == UINT64_MAX || heap->cycle.settled_weak == weak->count) {
            for (size_t i = 0; heap->cycle.was_interrupted && i < weak->count; i++) {
                weak->items[i] = range_clamped(weak->items[i]);
            }
            return true;
        }
        settle_one_range(vm);
    }
    return false;
}

// ---- Choosing the objects to finalize, when they are too many for one slice ----
// Marking rests meanwhile, so that reviving one does not hide the others that it points to.

enum { WORK_TO_CHOOSE = 64, FETCHED_AHEAD = 32 };

static void select_one(Vm *vm) {
    Heap *heap = vm->heap;
    Object **object = &heap->finalizable.items[--heap->cycle.next_finalizable];
    __builtin_prefetch(*(object - smaller(heap->cycle.next_finalizable, FETCHED_AHEAD)));
    if (!gc_is_marked(vm, *object)) {
        mark_edge(vm, (Payload *)object, (*object)->tag);
        objects_add(&heap->due, *object);
        *object = nullptr;
        heap->has_revived = true;
        vm_interrupt(vm);
    }
    heap->counters.work += WORK_TO_CHOOSE;
}

static void close_one_gap(Heap *heap) {
    Object **items = heap->finalizable.items, *object = items[heap->cycle.next_finalizable];
    items[heap->cycle.next_finalizable++] = nullptr;
    if (object) {
        items[heap->cycle.kept_finalizable++] = object;
    }
    heap->counters.work += sizeof object;
}

// True once the choice is made.
static bool choose_finalizers(Vm *vm, uint64_t limit) {
    Heap *heap = vm->heap;
    Cycle *cycle = &heap->cycle;
    while (cycle->finalizer_choice != CHOICE_MADE && heap->counters.work < limit) {
        if (cycle->finalizer_choice == CHOICE_SELECTING && cycle->next_finalizable) {
            select_one(vm);
        } else if (cycle->next_finalizable < heap->finalizable.count) {
            cycle->finalizer_choice = CHOICE_CLOSING_GAPS;
            close_one_gap(heap);
        } else {
            heap->old_finalizable = heap->finalizable.count = cycle->kept_finalizable;
            cycle->finalizer_choice = CHOICE_MADE;
        }
    }
    return cycle->finalizer_choice == CHOICE_MADE;
}

static const Pass marking_pass = {mark_edge, survives, drain, false};

// True if only gc_finish_marking() is left.
static bool mark_and_choose(Vm *vm, size_t budget, uint64_t limit) {
    Heap *heap = vm->heap;
    if (heap->cycle.finalizer_choice == CHOICE_AHEAD) {
        trace_phase(vm, PHASE_MARK);
        bool is_done = mark_slice(vm, limit);
        if (!is_done || heap->finalizable.count <= budget / WORK_TO_CHOOSE / 4) {
            return is_done;
        }
        trace_phase(vm, PHASE_WEAK);
        gc_clear_weak_values(vm, &marking_pass);
        heap->cycle.finalizer_choice = CHOICE_SELECTING;
        heap->cycle.next_finalizable = heap->finalizable.count;
    } else if (heap->cycle.finalizer_choice != CHOICE_MADE) {
        trace_phase(vm, PHASE_WEAK);
    }
    if (!choose_finalizers(vm, limit)) {
        return false;
    }
    trace_phase(vm, PHASE_MARK);
    return mark_slice(vm, limit);
}

// ---- The end of marking ----

static void drop_dead_remembered(Vm *vm) {
    ObjectList *list = &vm->heap->remembered;
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (gc_is_marked(vm, list->items[i])) {
            list->items[count++] = list->items[i];
        }
    }
    list->count = count;
}

void gc_finish_marking(Vm *vm, const Pass *pass, bool clear_weak,
                       bool (*is_marked)(Vm *vm, Object *object)) {
    Heap *heap = vm->heap;
    trace_phase(vm, PHASE_WEAK);
    (clear_weak ? gc_process_weak : gc_keep_weak)(vm, pass);
    heap->major_work.weak.count = 0;
    samples_report(vm, pass);
    jit_sweep(vm, is_marked, mark_shape);
    drop_dead_remembered(vm);
    sweep_shapes(vm);
    heap->cycle = (Cycle){CYCLE_CLEARING, .shape_limit = heap->cycle.shape_limit};
}

bool gc_mark_major(Thread *thread, size_t budget) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    uint64_t limit = budget == SIZE_MAX ? UINT64_MAX : heap->counters.work + budget;
    if (heap->cycle.stage == CYCLE_IDLE) {
        trace_phase(vm, PHASE_ROOTS);
        heap->cycle.stage = CYCLE_MARKING;
        heap->promoted_at_start = heap->counters.promoted_bytes;
        visit_roots(&visitor, thread);
    }
    if (heap->cycle.stage == CYCLE_MARKING) {
        if (!mark_and_choose(vm, budget, limit)) {
            heap->cycle.was_interrupted = true;
            return false;
        }
        if (heap->cycle.was_interrupted) {
            mark_keys_of_all_shapes(vm);
        }
        gc_finish_marking(vm, &marking_pass, true, gc_is_marked);
        if (vm->options.gc_stress) {
            gc_verify(thread);
        }
    } else if (heap->cycle.stage == CYCLE_CLEARING) {
        mark_keys_of_all_shapes(vm);
    }
    return gc_sweep(vm, limit);
}
