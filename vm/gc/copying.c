// The copying collector: moves all that is reachable to the other space, and marks fixed objects.
#include "vm/gc/mark.h"
#include "vm/gc/move.h"
#include "vm/jit/jit.h"
#include "vm/trace/hooks.h"

ALWAYS_INLINE void *take(Heap *heap, size_t size) {
    void *memory = heap->other_space.start + heap->survivor_bytes;
    heap->survivor_bytes += size;
    return memory;
}

NEVER_INLINE static Object *evacuate(Heap *heap, Object *object) {
    Object *copy = move_object(heap, object, take, 0);
    objects_add(&heap->major_work.gray, copy);
    return copy;
}

ALWAYS_INLINE void keep(Vm *vm, Payload *edge, unsigned tag) {
    if (!tag_moves(tag)) {
        mark_edge(vm, edge, tag);
    } else if (in_nursery(vm->heap, edge->object) && !follow_forwarding(edge)) {
        edge->object = evacuate(vm->heap, edge->object);
    }
}

static bool survives(Vm *vm, Payload *edge, unsigned tag) {
    if (!tag_moves(tag)) {
        return object_is_marked(edge->object, tag);
    }
    return !in_nursery(vm->heap, edge->object) || follow_forwarding(edge);
}

static bool is_reached(Vm *vm, Object *object) {
    return survives(vm, &(Payload){.object = object}, object->tag);
}

ALWAYS_INLINE ptrdiff_t keep_buffer(Vm *vm, char *start, size_t size) {
    if (size > MAX_CELL_SIZE) {
        return mark_buffer(vm, start, size);
    }
    char *copy = take(vm->heap, size);
    copy_words(copy, start, size);
    return copy - start;
}

static const Visitor for_objects = {keep, keep_buffer, mark_shape, .counts_work = false};
static const Visitor for_pieces = {keep, keep_buffer, mark_shape, .counts_work = true};

static void drain(Vm *vm) {
    visit_worklist(&for_objects, &for_pieces, vm);
}

static void update(Vm *vm, Payload *edge, unsigned tag) {
    survives(vm, edge, tag);
}

size_t gc_copy_heap(Thread *thread, bool clear_weak) {
    static const Pass pass = {keep, survives, drain, false};
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    heap->survivor_bytes = 0;
    trace_phase(vm, PHASE_ROOTS);
    visit_roots(&for_objects, thread);
    trace_phase(vm, PHASE_COPY);
    drain(vm);
    gc_finish_marking(vm, &pass, clear_weak, is_reached);
    jit_visit_constants(vm, update);
    heap->counters.work += heap->survivor_bytes;
    return heap->survivor_bytes;
}
