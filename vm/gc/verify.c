// The heap check of --gc-stress. It runs just after a minor collection.
#include "vm/gc/visit.h"

#include <search.h>
#include <stdio.h>

static _Thread_local void *seen; // A tsearch() tree.

static void require(bool condition, const char *problem, const void *object) {
    if (!condition) {
        fprintf(stderr, "quern: heap check failed: %s (%p)\n", problem, object);
        abort();
    }
}

static int compare_addresses(const void *left, const void *right) {
    return (left > right) - (left < right);
}

static void check_edge(Vm *vm, Payload *edge, unsigned tag) {
    Object *object = edge->object;
    require(!in_nursery(vm->heap, object), "a pointer into the empty nursery", object);
    require(object->tag == tag, "a value's tag differs from its object's", object);
    require(!(object->flags & (OBJECT_YOUNG | OBJECT_FORWARDED)), "a young object", object);
    if (tag == TAG_STRING || object->flags & OBJECT_PERMANENT) {
        return;
    }
    require(object->flags & (OBJECT_BARRIER | OBJECT_REMEMBERED), "an unguarded object", object);
    if (!tfind(object, &seen, compare_addresses)) {
        must_have(tsearch(object, &seen, compare_addresses));
        LIST_PUSH(vm->heap->gray, object);
    }
}

static ptrdiff_t check_buffer(Vm *vm, char *start, size_t size) {
    require(!in_nursery(vm->heap, start), "a buffer in the empty nursery", start);
    require(size > MAX_CELL_SIZE ? large_of(start)->size == size && !large_of(start)->young
                                 : block_of(start)->cell_size >= size,
            "a buffer of the wrong size", start);
    return 0;
}

static void check_shape(Vm *vm, uint32_t id) {
    require(id < vm->shapes.capacity && vm->shapes.by_id[id], "a freed shape", NULL);
}

static const Visitor visitor = {check_edge, check_buffer, check_shape, false};

static void drain(Vm *vm) {
    while (vm->heap->gray.count) {
        visit_object(&visitor, vm, vm->heap->gray.items[--vm->heap->gray.count]);
    }
}

static void leave_alone(void *object) {
    (void)object;
}

void gc_verify(Thread *thread) {
    static const Pass pass = {check_edge, NULL, drain};
    visit_roots(&visitor, thread);
    gc_keep_weak(thread->vm, &pass, 0);
    tdestroy(seen, leave_alone);
    seen = NULL;
}
