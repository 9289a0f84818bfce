// Copying an object, for the collectors that leave a forwarding address behind.
#pragma once

#include "vm/gc/visit.h"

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

static inline size_t movable_size(const Object *object) {
    return object->tag == TAG_TABLE  ? table_size((const Table *)object)
           : object->tag == TAG_CELL ? sizeof(Cell)
                                     : closure_size(((const Closure *)object)->upvalue_count);
}

// A table that has outgrown its inline storage leaves it behind.
ALWAYS_INLINE Object *copy_table(Heap *heap, Table *table, void *(*take)(Heap *, size_t)) {
    bool inline_slots = table_holds_inline(table, table->slots);
    bool inline_array = table_holds_inline(table, table->array);
    bool has_storage = inline_slots | inline_array;
    size_t size = has_storage ? table_size(table) : sizeof *table;
    Table *copy = take(heap, size);
    copy_words(copy, table, size);
    ptrdiff_t moved = (char *)copy - (char *)table;
    if (inline_slots) {
        copy->slots = (Payload *)((char *)table->slots + moved);
    }
    if (inline_array) {
        copy->array = (Payload *)((char *)table->array + moved);
    }
    if (!has_storage) {
        copy->inline_words = 0;
    }
    return (Object *)copy;
}

// The copy is not young, and has `flags`.
ALWAYS_INLINE void leave_forwarding(Object *object, Object *copy, unsigned flags) {
    copy->flags = (uint8_t)((object->flags & OBJECT_FINALIZED) | flags);
    object->flags = OBJECT_FORWARDED;
    *forwarding_address(object) = copy;
}

// Copies the object to memory from `take`, and leaves the way to the copy behind.
ALWAYS_INLINE Object *move_object(Heap *heap, Object *object, void *(*take)(Heap *, size_t),
                                  unsigned flags) {
    Object *copy;
    if (LIKELY(object->tag == TAG_TABLE)) {
        copy = copy_table(heap, (Table *)object, take);
    } else {
        size_t size = movable_size(object);
        copy = take(heap, size);
        copy_words(copy, object, size);
    }
    leave_forwarding(object, copy, flags);
    return copy;
}

// Updates the edge if its object has been copied.
static inline bool follow_forwarding(Payload *edge) {
    if (!(edge->object->flags & OBJECT_FORWARDED)) {
        return false;
    }
    edge->object = *forwarding_address(edge->object);
    return true;
}
