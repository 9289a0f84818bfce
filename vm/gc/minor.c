// The minor collection: copies what is reachable out of the nursery, depth first.
//
// During an incremental cycle it also marks: its survivors, and the old objects that they, the
// roots and the remembered objects point to. After it no visited object points to an unmarked one.
#include "vm/gc/mark.h"
#include "vm/gc/move.h"
#include "vm/jit/jit.h"
#include "vm/trace/hooks.h"

ALWAYS_INLINE void *take_cell(Heap *heap, size_t size) {
    return space_take(&heap->space, size);
}

// Only a table with many slots can waste much.
ALWAYS_INLINE void review_site(Vm *vm, const Object *survivor) {
    enum { FEW_SLOTS = 8 };
    const Table *table = (const Table *)survivor;
    if (survivor->tag == TAG_TABLE && table->slot_capacity > FEW_SLOTS && table->site) {
        allocation_site_review(vm, table);
    }
}

NEVER_INLINE static Object *promote(Vm *vm, Object *object) {
    Object *copy = move_object(vm->heap, object, take_cell, OBJECT_BARRIER);
    review_site(vm, copy);
    objects_add(&vm->heap->minor_work.gray, copy);
    return copy;
}

NEVER_INLINE static void tenure(Heap *heap, Object *object) {
    object->flags &= (uint8_t)~OBJECT_YOUNG;
    if (object->tag != TAG_STRING) {
        object->flags |= OBJECT_BARRIER;
        objects_add(&heap->minor_work.gray, object);
    }
    if (object->tag == TAG_THREAD) {
        const Thread *thread = (Thread *)object;
        for (const Value *slot = thread->top; slot > thread->stack && slot > thread->top - 12;
             slot -= 4) {
            __builtin_prefetch(slot - 1);
        }
    }
}

ALWAYS_INLINE void keep(Vm *vm, Payload *edge, unsigned tag) {
    Heap *heap = vm->heap;
    Object *object = edge->object;
    if (in_nursery(heap, object)) {
        edge->object =
            object->flags & OBJECT_FORWARDED ? *forwarding_address(object) : promote(vm, object);
    } else if (!tag_moves(tag) && object->flags & OBJECT_YOUNG) {
        tenure(heap, object);
    }
}

static bool survives(Vm *vm, Payload *edge, unsigned tag) {
    if (in_nursery(vm->heap, edge->object)) {
        return follow_forwarding(edge);
    }
    return tag_moves(tag) || !(edge->object->flags & OBJECT_YOUNG);
}

// A buffer has one owner, so it needs no forwarding address.
ALWAYS_INLINE ptrdiff_t keep_buffer(Vm *vm, char *start, size_t size) {
    Heap *heap = vm->heap;
    if (in_nursery(heap, start)) {
        char *copy = space_take(&heap->space, size);
        if (size > EXACT_CLASS_LIMIT) {
            memcpy(copy, start, size);
        } else {
            copy_words(copy, start, size);
        }
        return copy - start;
    }
    if (size > MAX_CELL_SIZE) {
        large_tenure(&heap->large, large_of(start));
    }
    return 0;
}

static const Visitor for_promoted = {keep, keep_buffer, .is_minor = true};

// ---- The scavenger's inner loop ----
// A large nursery does not stay in the cache, so an edge is listed without a look at its object.

ALWAYS_INLINE void list_edge(Heap *heap, Edge edge, unsigned tag) {
    if (in_nursery(heap, edge.object) || !tag_moves(tag)) {
        LIST_PUSH(heap->edges, edge);
    }
}

ALWAYS_INLINE void keep_later(Vm *vm, Payload *edge, unsigned tag) {
    if (tag == TAG_PROTOTYPE) {
        keep(vm, edge, tag);
    } else {
        list_edge(vm->heap, (Edge){edge, edge->object}, tag);
    }
}

static const Visitor later_for_promoted = {keep_later, keep_buffer, .is_minor = true};
static const Visitor later_for_remembered = {keep_later, keep_buffer, .is_minor = true,
                                             .by_cards = true, .counts_work = true};

// Most tables are compact: up to eight fields or elements lie within them, and are all there is to
// visit.
ALWAYS_INLINE bool is_compact(const Vm *vm, const Table *table) {
    const Payload *inner = (Payload *)(table->storage + 1);
    return table->inline_words &&
           (table->array ? table->array == inner && !table->slots : table->slots == inner) &&
           (!table->metatable ||
            (!in_nursery(vm->heap, table->metatable) && !may_be_weak(vm, table->metatable)));
}

// It reads the original, so that the next object need not wait for this one's copy.
ALWAYS_INLINE void follow_compact(Heap *heap, Payload *edge, Table *table) {
    Payload *values = (Payload *)(table->storage + 1);
    size_t size = table_size(table), count;
    Table *copy = take_cell(heap, size);
    copy_words(copy, table, size);
    Payload *copies = (Payload *)(copy->storage + 1);
    if (table->array) {
        copy->array = copies;
        count = table->array_length;
    } else {
        copy->slots = copies;
        count = table->slot_capacity;
    }
    leave_forwarding((Object *)table, (Object *)copy, OBJECT_BARRIER);
    edge->table = copy;
    for (uint64_t rest = objects_among_eight(values, 0, count); rest; rest &= rest - 1) {
        size_t index = (size_t)__builtin_ctzll(rest) / 8;
        list_edge(heap, (Edge){&copies[index], values[index].object}, *vector_tag(values, index));
    }
}

// A closure's young cells lie just before it, so they are taken at once.
ALWAYS_INLINE void keep_cell_at_once(Vm *vm, Payload *edge, unsigned tag) {
    Object *object = edge->object;
    if (tag == TAG_CELL && in_nursery(vm->heap, object) && object->flags & OBJECT_YOUNG) {
        Cell *copy = edge->cell = take_cell(vm->heap, sizeof *copy);
        *copy = *(Cell *)object;
        leave_forwarding(object, (Object *)copy, OBJECT_BARRIER);
        visit_cell(&later_for_promoted, vm, copy);
    } else {
        keep(vm, edge, tag);
    }
}

static const Visitor for_closure = {keep_cell_at_once, keep_buffer, .is_minor = true};

ALWAYS_INLINE void follow(Vm *vm, Heap *heap, Payload *edge, Object *object) {
    if (!(object->flags & OBJECT_YOUNG)) {
        follow_forwarding(edge);
    } else if (LIKELY(object->tag == TAG_TABLE) && is_compact(vm, (Table *)object)) {
        follow_compact(heap, edge, (Table *)object);
    } else if (LIKELY(object->tag == TAG_TABLE)) {
        edge->object = move_object(heap, object, take_cell, OBJECT_BARRIER);
        review_site(vm, edge->object);
        visit_table(&later_for_promoted, vm, edge->table);
    } else if (object->tag == TAG_CELL) {
        keep_cell_at_once(vm, edge, TAG_CELL);
    } else if (object->tag == TAG_CLOSURE) {
        edge->object = move_object(heap, object, take_cell, OBJECT_BARRIER);
        visit_closure(&for_closure, vm, edge->closure);
    } else {
        tenure(heap, object);
    }
}

// An object near the last one is best taken at once, which keeps the order of allocation.
static inline bool is_near(const void *address, const void *last) {
    enum { NEAR = 8 * KILOBYTE };
    return (uintptr_t)address - (uintptr_t)last + NEAR < 2 * NEAR;
}

NEVER_INLINE static void follow_edges(Vm *vm) {
    Heap *heap = vm->heap;
    FetchQueue queue = {};
    for (const Object *last = nullptr;;) {
        Edge edge;
        if (heap->edges.count && !fetch_queue_is_full(&queue)) {
            edge = heap->edges.items[--heap->edges.count];
            if (!is_near(edge.object, last)) {
                fetch_queue_add(&queue, edge.place, edge.object);
                continue;
            }
        } else {
            edge.place = fetch_queue_take(&queue);
            if (!edge.place) {
                return;
            }
            edge.object = edge.place->object;
        }
        last = edge.object;
        follow(vm, heap, edge.place, edge.object);
    }
}

// The edges of a piece are followed in order, so that an array's elements come to lie in order.
static void visit_piece_later(Vm *vm) {
    visit_piece(&later_for_remembered, vm);
    Edge *edges = vm->heap->edges.items;
    for (size_t left = 0, right = vm->heap->edges.count; left + 1 < right; left++) {
        Edge edge = edges[--right];
        edges[right] = edges[left];
        edges[left] = edge;
    }
}

static void drain(Vm *vm) {
    enum { BATCH = 64 };
    Worklist *work = &vm->heap->minor_work;
    follow_edges(vm);
    while (work->gray.count || work->pending.count) {
        if (!work->gray.count) {
            visit_piece_later(vm);
        }
        while (work->gray.count && vm->heap->edges.count < BATCH) {
            Object *object = work->gray.items[--work->gray.count];
            // Walking a stack needs each function's new address at once.
            if (object->tag == TAG_THREAD) {
                visit_fixed(&for_promoted, vm, object);
            } else {
                visit_object(&later_for_promoted, vm, object);
            }
        }
        follow_edges(vm);
    }
}

// ---- The same, during an incremental cycle ----

NEVER_INLINE static void keep_and_mark(Vm *vm, Payload *edge, unsigned tag) {
    bool is_young = in_nursery(vm->heap, edge->object) ||
                    (!tag_moves(tag) && edge->object->flags & OBJECT_YOUNG);
    if (is_young) {
        keep(vm, edge, tag);
        mark_object(edge->object, tag);
    } else {
        mark_edge(vm, edge, tag);
    }
}

// A dead string that the program finds in the intern table may come to be a deleted key.
static bool survives_while_marking(Vm *vm, Payload *edge, unsigned tag) {
    bool alive = survives(vm, edge, tag);
    if (alive && tag == TAG_STRING) {
        mark_object(edge->object, tag);
    }
    return alive;
}

NEVER_INLINE static ptrdiff_t keep_and_mark_buffer(Vm *vm, char *start, size_t size) {
    ptrdiff_t moved = keep_buffer(vm, start, size);
    mark_buffer(vm, start + moved, size);
    return moved;
}

static const Visitor marking_promoted = {keep_and_mark, keep_and_mark_buffer, .is_minor = true};
static const Visitor marking_remembered = {keep_and_mark, keep_and_mark_buffer, .is_minor = true,
                                           .by_cards = true, .counts_work = true};

static void drain_and_mark(Vm *vm) {
    visit_worklist(&marking_promoted, &marking_remembered, vm);
}

// ---- Phases ----

ALWAYS_INLINE void visit_remembered(const Visitor *visitor, const Visitor *for_threads, Vm *vm) {
    enum { PREFETCH_DISTANCE = 8 };
    ObjectList *remembered = &vm->heap->remembered;
    for (size_t i = 0; i < remembered->count; i++) {
        __builtin_prefetch(
            remembered->items[smaller(i + PREFETCH_DISTANCE, remembered->count - 1)]);
        Object *object = remembered->items[i];
        if (object->tag == TAG_THREAD) {
            visit_fixed(for_threads, vm, object);
        } else {
            visit_object(visitor, vm, object);
        }
        object->flags = (object->flags & (uint8_t)~OBJECT_REMEMBERED) | OBJECT_BARRIER;
    }
    remembered->count = 0;
}

// The cycle must come to hear of the old objects that these ranges hold.
static void hand_over_weak_ranges(Heap *heap) {
    RangeList *weak = &heap->minor_work.weak;
    for (size_t i = 0; heap->cycle.stage == CYCLE_MARKING && i < weak->count; i++) {
        LIST_PUSH(heap->major_work.weak, weak->items[i]);
    }
    weak->count = 0;
}

static void free_fixed(Vm *vm, Object *object) {
    void *cell = object;
    if (object->tag == TAG_STRING) {
        if (string_is_short((String *)object)) {
            intern_table_remove(&vm->strings, (String *)object);
        }
    } else {
        gc_release(vm, object);
        cell = (char *)object - (object->tag == TAG_THREAD ? THREAD_OFFSET : 0);
    }
    if (!(object->flags & OBJECT_LARGE)) {
        space_give_back(&vm->heap->space, cell, block_of(cell)->cell_size);
    }
}

static void sweep_young_fixed(Vm *vm) {
    Heap *heap = vm->heap;
    heap->counters.work += heap->young_fixed.count * sizeof(Object *);
    // Backwards, so that the cells come off their free lists in the order they had before.
    while (heap->young_fixed.count) {
        Object *object = heap->young_fixed.items[--heap->young_fixed.count];
        if (object->flags & OBJECT_YOUNG) {
            free_fixed(vm, object);
        } else if (object->flags & OBJECT_LARGE) {
            large_tenure(&heap->large, large_of(object));
        } else if (owns_resources(object)) {
            objects_add(&heap->resourceful, object);
            heap->promoted_prototypes += object->tag == TAG_PROTOTYPE;
        }
    }
    large_free_young(&heap->large);
}

static void touch(const void *, Thread *thread) {
    thread_touch(thread);
}

// Sweeping on demand changes the size of the space too, but never this.
static size_t taken_bytes(const Space *space) {
    return space->bytes + space->swept_bytes;
}

void gc_mark_minor(Thread *thread, bool clear_weak) {
    static const Pass plain = {keep, survives, drain, true};
    static const Pass marking = {keep_and_mark, survives_while_marking, drain_and_mark, true};
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    bool marks = heap->cycle.stage == CYCLE_MARKING || heap->cycle.stage == CYCLE_CLEARING;
    const Pass *pass = marks ? &marking : &plain;
    size_t before = taken_bytes(&heap->space);
    uint64_t barrier_hits = heap->counters.barrier_hits;

    vm->last_card.table = nullptr;
    trace_phase(vm, PHASE_ROOTS);
    for_threads_in_use(thread, touch, nullptr);
    visit_roots(marks ? &marking_promoted : &for_promoted, thread);
    jit_visit_young_constants(vm, pass->keep);
    trace_phase(vm, PHASE_REMEMBERED_SET);
    if (marks) {
        visit_remembered(&marking_remembered, &marking_remembered, vm);
    } else {
        visit_remembered(&later_for_remembered, &for_promoted, vm);
    }
    trace_phase(vm, PHASE_COPY);
    pass->drain(vm);
    if (heap->minor_work.weak.count || heap->finalizable.count > heap->old_finalizable) {
        trace_phase(vm, PHASE_WEAK);
        (clear_weak ? gc_process_weak : gc_keep_weak)(vm, pass);
        hand_over_weak_ranges(heap);
    }
    samples_report(vm, pass);
    size_t copied = taken_bytes(&heap->space) - before;
    heap->counters.promoted_bytes += copied;
    heap->counters.work += copied;
    trace_phase(vm, PHASE_SWEEP);
    size_t young_fixed = heap->young_fixed_bytes, used = gc_bytes_in_use(vm);
    sweep_young_fixed(vm);
    // What has not been freed here has become old where it lies.
    heap->counters.promoted_bytes += young_fixed - smaller(young_fixed, used - gc_bytes_in_use(vm));
    for_threads_in_use(thread, touch, nullptr);
    heap->counters.barrier_hits = barrier_hits;
}
