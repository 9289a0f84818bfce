// Marking what lies in blocks or is large, and the shapes that it uses.
#pragma once

#include "vm/gc/visit.h"

static inline bool may_lie_outside_blocks(unsigned tag) {
    return (1 << TAG_STRING | 1 << TAG_NATIVE | 1 << TAG_USERDATA) >> tag & 1;
}

// True if it was not marked before.
ALWAYS_INLINE bool mark_object(Object *object, unsigned tag) {
    if (may_lie_outside_blocks(tag) && object->flags & (OBJECT_LARGE | OBJECT_PERMANENT)) {
        if (object->flags & OBJECT_PERMANENT || large_of(object)->marked) {
            return false;
        }
        large_of(object)->marked = true;
        return true;
    }
    return cell_mark(object);
}

// Marks the object, and sees to it that the major collection visits it.
ALWAYS_INLINE void mark_edge(Vm *vm, Payload *edge, unsigned tag) {
    Object *object = edge->object;
    if (mark_object(object, tag) && tag != TAG_STRING) {
        objects_add(&vm->heap->major_work.gray, object);
    }
}

static inline bool object_is_marked(const Object *object, unsigned tag) {
    if (may_lie_outside_blocks(tag) && object->flags & (OBJECT_LARGE | OBJECT_PERMANENT)) {
        return object->flags & OBJECT_PERMANENT || large_of(object)->marked;
    }
    return cell_is_marked(object);
}

ALWAYS_INLINE ptrdiff_t mark_buffer(Vm *, char *start, size_t size) {
    if (size > MAX_CELL_SIZE) {
        large_of(start)->marked = true;
    } else {
        cell_mark(start);
    }
    return 0;
}

void mark_new_shape(Shape *shape);

ALWAYS_INLINE void mark_shape(Vm *vm, uint32_t id) {
    Shape *shape = vm->shapes.by_id[id];
    if (UNLIKELY(!shape->marked)) {
        mark_new_shape(shape);
    }
}

// No barrier tells of a table's new shape or a shape's new key. So once the program has run during
// a cycle, the keys of all shapes are kept.
void mark_keys_of_all_shapes(Vm *vm);
bool gc_is_marked(Vm *vm, Object *object);
