// The heap check of --gc-stress. It runs when the marks of a major collection are final.
#include "vm/gc/mark.h"

#include <search.h>
#include <stdio.h>

static thread_local void *seen; // A tsearch() tree.

static void require(bool condition, const char *problem, const void *object) {
    if (!condition) {
        fprintf(stderr, "quern: heap check failed: %s (%p)\n", problem, object);
        abort();
    }
}

static int compare_addresses(const void *left, const void *right) {
    return (left > right) - (left < right);
}

// Whether tables, closures and cells stay in the nursery.
static bool keeps_survivors(const Heap *heap) {
    return heap->survivor_bytes != 0;
}

static bool among_survivors(const Heap *heap, const void *address) {
    return region_holds((Region){heap->nursery.start, heap->survivor_bytes}, address);
}

static void check_edge(Vm *vm, Payload *edge, unsigned tag) {
    Heap *heap = vm->heap;
    Object *object = edge->object;
    if (keeps_survivors(heap) && tag_moves(tag)) {
        require(among_survivors(heap, object), "a pointer to where an object was", object);
    } else {
        require(!in_nursery(heap, object), "a pointer into the empty nursery", object);
        require(object_is_marked(object, tag), "a reachable object without a mark", object);
    }
    require(object->tag == tag, "a value's tag differs from its object's", object);
    require(!(object->flags & (OBJECT_YOUNG | OBJECT_FORWARDED)), "a young object", object);
    if (tag == TAG_STRING || object->flags & OBJECT_PERMANENT) {
        return;
    }
    require(keeps_survivors(heap) || object->flags & (OBJECT_BARRIER | OBJECT_REMEMBERED),
            "an unguarded object", object);
    if (!tfind(object, &seen, compare_addresses)) {
        must_have(tsearch(object, &seen, compare_addresses));
        objects_add(&heap->major_work.gray, object);
    }
}

static ptrdiff_t check_buffer(Vm *vm, char *start, size_t size) {
    if (size > MAX_CELL_SIZE) {
        const Large *large = large_of(start);
        require(large->size == size && large->marked && !large->young, "a stray buffer", start);
    } else if (keeps_survivors(vm->heap)) {
        require(among_survivors(vm->heap, start), "a pointer to where a buffer was", start);
    } else {
        require(!in_nursery(vm->heap, start), "a buffer in the empty nursery", start);
        require(block_of(start)->cell_size >= size && cell_is_marked(start), "a stray buffer",
                start);
    }
    return 0;
}

static void check_shape(Vm *vm, uint32_t id) {
    require(id < vm->shapes.capacity && vm->shapes.by_id[id], "a freed shape", nullptr);
}

static const Visitor visitor = {check_edge, check_buffer, check_shape, .all_strong = true};

static void leave_alone(void *) {}

void gc_verify(Thread *thread) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    uint64_t work = heap->counters.work;
    visit_roots(&visitor, thread);
    for (size_t i = 0; i < heap->finalizable.count; i++) {
        check_edge(vm, (Payload *)&heap->finalizable.items[i], heap->finalizable.items[i]->tag);
    }
    visit_worklist(&visitor, &visitor, vm);
    tdestroy(seen, leave_alone);
    seen = nullptr;
    heap->counters.work = work;
}
