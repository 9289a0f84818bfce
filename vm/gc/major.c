// The major collection: marks the old space, then sweeps it.
#include "vm/gc/visit.h"
#include "vm/jit/jit.h"

static inline bool may_lie_outside_blocks(unsigned tag) {
    return (1 << TAG_STRING | 1 << TAG_NATIVE | 1 << TAG_USERDATA) >> tag & 1;
}

ALWAYS_INLINE void keep(Vm *vm, Payload *edge, unsigned tag) {
    Object *object = edge->object;
    bool is_new;
    if (may_lie_outside_blocks(tag) && object->flags & (OBJECT_LARGE | OBJECT_PERMANENT)) {
        if (object->flags & OBJECT_PERMANENT) {
            return;
        }
        is_new = !large_of(object)->marked;
        large_of(object)->marked = true;
    } else {
        is_new = cell_mark(object);
    }
    if (is_new && tag != TAG_STRING) {
        __builtin_prefetch(object);
        LIST_PUSH(vm->heap->gray, object);
    }
}

static bool is_marked(Vm *vm, Object *object) {
    (void)vm;
    if (object->flags & (OBJECT_LARGE | OBJECT_PERMANENT)) {
        return object->flags & OBJECT_PERMANENT || large_of(object)->marked;
    }
    return cell_is_marked(object);
}

static bool survives(Vm *vm, Payload *edge, unsigned tag) {
    (void)tag;
    return is_marked(vm, edge->object);
}

ALWAYS_INLINE ptrdiff_t keep_buffer(Vm *vm, char *start, size_t size) {
    (void)vm;
    if (size > MAX_CELL_SIZE) {
        large_of(start)->marked = true;
    } else {
        cell_mark(start);
    }
    return 0;
}

static NEVER_INLINE void mark_shape(Vm *vm, Shape *shape) {
    for (; shape && !shape->marked; shape = shape->parent) {
        shape->marked = true;
        for (size_t i = shape->parent ? shape->parent->count : 0; i < shape->count; i++) {
            keep(vm, (Payload *)&shape->keys[i], TAG_STRING);
        }
        for (size_t i = 0; shape->unique && i < shape->unique->absent_count; i++) {
            keep(vm, (Payload *)&shape->unique->absent_keys[i], TAG_STRING);
        }
    }
}

ALWAYS_INLINE void keep_shape(Vm *vm, uint32_t id) {
    Shape *shape = vm->shapes.by_id[id];
    if (UNLIKELY(!shape->marked)) {
        mark_shape(vm, shape);
    }
}

static const Visitor visitor = {keep, keep_buffer, keep_shape, false};

static void drain(Vm *vm) {
    Heap *heap = vm->heap;
    while (heap->gray.count) {
        visit_object(&visitor, vm, heap->gray.items[--heap->gray.count]);
    }
}

static void drop_unmarked(Vm *vm, ObjectList *list, void (*release)(Vm *vm, Object *object)) {
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (is_marked(vm, list->items[i])) {
            list->items[count++] = list->items[i];
        } else if (release) {
            release(vm, list->items[i]);
        }
    }
    list->count = count;
}

void gc_release(Vm *vm, Object *object) {
    if (object->tag == TAG_THREAD) {
        thread_release((Thread *)object);
    } else if (object->tag == TAG_PROTOTYPE) {
        prototype_release(vm, (Prototype *)object);
    }
}

void gc_mark_major(Thread *thread) {
    static const Pass pass = {keep, survives, drain};
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    visit_roots(&visitor, thread);
    drain(vm);
    gc_process_weak(vm, &pass, 0);
    heap->old_finalizable = heap->finalizable.count;
    jit_sweep(vm, is_marked, keep_shape);

    drop_unmarked(vm, &heap->remembered, NULL);
    drop_unmarked(vm, &heap->resourceful, gc_release);
    intern_table_sweep(vm, is_marked);
    shapes_sweep(vm);
    space_sweep(&heap->space, vm->options.gc_stress);
    heap->counters.work += heap->space.bytes;
}
