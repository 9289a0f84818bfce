// The minor collection: copies what is reachable out of the nursery, depth first.
#include "vm/gc/visit.h"
#include "vm/jit/jit.h"

// A copied object keeps its tag; its second word leads to the copy.
static inline Object **forwarding_address(Object *object) {
    return (Object **)object + 1;
}

// Objects are a few words long: a call to memcpy would cost more than the copy.
ALWAYS_INLINE void copy_words(void *to, const void *from, size_t size) {
    size_t last = size - 16;
    for (size_t offset = 0; offset < last; offset += 16) {
        memcpy((char *)to + offset, (const char *)from + offset, 16);
        __asm__("");
    }
    memcpy((char *)to + last, (const char *)from + last, 16);
}

ALWAYS_INLINE Object *copy_table(Heap *heap, Table *table) {
    bool inline_slots = table_holds_inline(table, table->slots);
    bool inline_array = table_holds_inline(table, table->array);
    if (!inline_slots && !inline_array) {
        table->inline_words = 0;
    }
    size_t size = table_size(table);
    Table *copy = space_take(&heap->space, size);
    copy_words(copy, table, size);
    ptrdiff_t moved = (char *)copy - (char *)table;
    if (inline_slots) {
        copy->slots = (Payload *)((char *)table->slots + moved);
    }
    if (inline_array) {
        copy->array = (Payload *)((char *)table->array + moved);
    }
    return (Object *)copy;
}

static NEVER_INLINE Object *promote(Heap *heap, Object *object) {
    Object *copy;
    if (LIKELY(object->tag == TAG_TABLE)) {
        copy = copy_table(heap, (Table *)object);
    } else {
        size_t size = object->tag == TAG_CELL ? sizeof(Cell)
                                              : closure_size(((Closure *)object)->upvalue_count);
        copy = space_take(&heap->space, size);
        copy_words(copy, object, size);
    }
    copy->flags = (object->flags & OBJECT_FINALIZED) | OBJECT_BARRIER;
    object->flags = OBJECT_FORWARDED;
    *forwarding_address(object) = copy;
    LIST_PUSH(heap->gray, copy);
    return copy;
}

static NEVER_INLINE void tenure(Heap *heap, Object *object) {
    object->flags &= (uint8_t)~OBJECT_YOUNG;
    if (object->tag != TAG_STRING) {
        object->flags |= OBJECT_BARRIER;
        LIST_PUSH(heap->gray, object);
    }
}

static inline bool tag_moves(unsigned tag) {
    return (1 << TAG_TABLE | 1 << TAG_CLOSURE | 1 << TAG_CELL) >> tag & 1;
}

ALWAYS_INLINE void keep(Vm *vm, Payload *edge, unsigned tag) {
    Heap *heap = vm->heap;
    Object *object = edge->object;
    if (in_nursery(heap, object)) {
        edge->object =
            object->flags & OBJECT_FORWARDED ? *forwarding_address(object) : promote(heap, object);
    } else if (!tag_moves(tag) && object->flags & OBJECT_YOUNG) {
        tenure(heap, object);
    }
}

static bool survives(Vm *vm, Payload *edge, unsigned tag) {
    Object *object = edge->object;
    if (!in_nursery(vm->heap, object)) {
        return tag_moves(tag) || !(object->flags & OBJECT_YOUNG);
    }
    if (object->flags & OBJECT_FORWARDED) {
        edge->object = *forwarding_address(object);
        return true;
    }
    return false;
}

// A buffer has one owner, so it needs no forwarding address.
ALWAYS_INLINE ptrdiff_t keep_buffer(Vm *vm, char *start, size_t size) {
    Heap *heap = vm->heap;
    if (in_nursery(heap, start)) {
        char *copy = space_take(&heap->space, size);
        copy_words(copy, start, size);
        return copy - start;
    }
    if (size > MAX_CELL_SIZE) {
        large_tenure(&heap->space, large_of(start));
    }
    return 0;
}

static const Visitor promoted_visitor = {keep, keep_buffer, NULL, false};
static const Visitor remembered_visitor = {keep, keep_buffer, NULL, true};

static void drain(Vm *vm) {
    Heap *heap = vm->heap;
    while (heap->gray.count) {
        visit_object(&promoted_visitor, vm, heap->gray.items[--heap->gray.count]);
    }
}

static void visit_remembered(Vm *vm) {
    Heap *heap = vm->heap;
    for (size_t i = 0; i < heap->remembered.count; i++) {
        Object *object = heap->remembered.items[i];
        visit_object(&remembered_visitor, vm, object);
        object->flags = (object->flags & (uint8_t)~OBJECT_REMEMBERED) | OBJECT_BARRIER;
        drain(vm);
    }
    heap->remembered.count = 0;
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
        size_t size = block_of(cell)->cell_size;
        if (vm->heap->careful) {
            memset(cell, 0xdb, size);
        }
        space_give_back(&vm->heap->space, cell, size);
    }
}

static void sweep_young_fixed(Vm *vm) {
    Heap *heap = vm->heap;
    // Backwards, so that the cells come off their free lists in the order they had before.
    while (heap->young_fixed.count) {
        Object *object = heap->young_fixed.items[--heap->young_fixed.count];
        if (object->flags & OBJECT_YOUNG) {
            free_fixed(vm, object);
        } else if (object->flags & OBJECT_LARGE) {
            large_tenure(&heap->space, large_of(object));
        } else if (object->tag == TAG_THREAD || object->tag == TAG_PROTOTYPE) {
            LIST_PUSH(heap->resourceful, object);
        }
    }
    space_free_young_large(&heap->space);
}

static void touch(const void *data, Thread *thread) {
    (void)data;
    thread_touch(thread);
}

void gc_mark_minor(Thread *thread, bool clear_weak) {
    static const Pass pass = {keep, survives, drain};
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    size_t before = heap->space.bytes;
    for_threads_in_use(thread, touch, NULL);
    visit_roots(&promoted_visitor, thread);
    jit_visit_young_constants(vm, keep);
    visit_remembered(vm);
    drain(vm);
    (clear_weak ? gc_process_weak : gc_keep_weak)(vm, &pass, heap->old_finalizable);
    heap->old_finalizable = heap->finalizable.count;
    heap->counters.promoted_bytes += heap->space.bytes - before;
    heap->counters.work += heap->space.bytes - before;
    sweep_young_fixed(vm);
    for_threads_in_use(thread, touch, NULL);
}
