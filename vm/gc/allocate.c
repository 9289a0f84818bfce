// Allocation, and the growth of tables' buffers.
#include "vm/gc/allocate.h"

#include "vm/gc/heap.h"
#include "vm/runtime/call.h"
#include "vm/trace/hooks.h"

void gc_make_room(Thread *thread, size_t size, Value *kept, size_t count) {
    if (UNLIKELY(size > PTRDIFF_MAX || !nursery_has_room(thread->vm, size))) {
        gc_collect_for(thread, size, kept, count);
    }
}

void *gc_alloc(Thread *thread, size_t size) {
    Vm *vm = thread->vm;
    gc_make_room(thread, size, nullptr, 0);
    void *object = vm->nursery.top;
    vm->nursery.top += size;
    return object;
}

// Memory outside the nursery brings the next minor collection nearer, as if it lay inside.
static void charge(Vm *vm, size_t size) {
    vm->heap->young_fixed_bytes += size;
    size_t room = nursery_has_room(vm, 0) ? (size_t)(vm->nursery.limit - vm->nursery.top) : 0;
    vm->nursery.limit -= size < room ? size : room;
}

void gc_account(Vm *vm, ptrdiff_t bytes) {
    vm->heap->external_bytes += (size_t)bytes;
    if (bytes > 0) {
        charge(vm, (size_t)bytes);
        vm->heap->samples.next_point += (size_t)bytes; // No sample can stand for these.
    }
}

void *gc_alloc_fixed(Thread *thread, Tag tag, size_t size) {
    Vm *vm = thread->vm;
    Heap *heap = vm->heap;
    vm->activity = ACTIVITY_ALLOC;
    size_t offset = tag == TAG_THREAD ? THREAD_OFFSET : 0;
    if (tag != TAG_STRING && size <= PTRDIFF_MAX) {
        size = (size + offset + 15) & ~(size_t)15;
    }
    gc_make_room(thread, size, nullptr, 0);
    bool is_large = size > MAX_CELL_SIZE;
    char *cell = is_large ? large_new(&heap->large, size) : space_take(&heap->space, size);
    if (!cell) {
        raise_memory_error(thread);
    }
    Object *object = (Object *)(cell + offset);
    *object = (Object){tag, OBJECT_YOUNG | (is_large ? OBJECT_LARGE : 0)};
    objects_add(&heap->young_fixed, object);
    charge(vm, size);
    if (tag == TAG_PROTOTYPE) {
        gc_count_handle(vm);
    }
    if (UNLIKELY(vm->tracing)) {
        trace_allocation(vm, size);
        samples_claim(vm, object, 0);
    }
    allocation_done(vm);
    return object;
}

void gc_free_buffer(Vm *vm, Table *owner, void *buffer, size_t size) {
    bool is_inline = (uintptr_t)buffer - (uintptr_t)owner->storage < owner->inline_words * 8u;
    if (size > MAX_CELL_SIZE) {
        large_free(&vm->heap->large, large_of(buffer));
    } else if (!is_inline && !in_nursery(vm->heap, buffer)) {
        space_give_back(&vm->heap->space, buffer, size);
    }
}

static void *new_buffer(Vm *vm, const Table *owner, size_t size) {
    Heap *heap = vm->heap;
    if (size <= MAX_CELL_SIZE && in_nursery(heap, owner)) {
        // This may pass the limit a little, but never by more than NURSERY_SLACK.
        void *buffer = vm->nursery.top;
        vm->nursery.top += size;
        return buffer;
    }
    charge(vm, size);
    return size > MAX_CELL_SIZE ? large_new(&heap->large, size) : space_take(&heap->space, size);
}

void *gc_realloc(Vm *vm, Table *owner, void *old, size_t old_size, size_t new_size, size_t shift) {
    if (UNLIKELY(vm->tracing)) {
        samples_claim(vm, (Object *)owner, new_size);
    }
    // A new buffer must be found by the next minor collection.
    if (owner->flags & OBJECT_BARRIER && old_size <= MAX_CELL_SIZE) {
        gc_remember(vm, (Object *)owner);
    }
    void *buffer;
    if (old_size > MAX_CELL_SIZE) {
        charge(vm, new_size - old_size);
        buffer = large_grow(&vm->heap->large, old, new_size, shift);
    } else if (old && (char *)old + old_size == vm->nursery.top && new_size <= MAX_CELL_SIZE &&
               (char *)old >= (char *)(owner->storage + owner->inline_words)) {
        vm->nursery.top += new_size - old_size;
        buffer = old;
        if (shift) {
            memmove((char *)buffer + shift, buffer, old_size);
        }
    } else {
        buffer = new_buffer(vm, owner, new_size);
        if (buffer && old) {
            memcpy((char *)buffer + shift, old, old_size);
            gc_free_buffer(vm, owner, old, old_size);
        }
    }
    if (!buffer) {
        raise_memory_error(vm->running);
    }
    return buffer;
}

void gc_pause(Vm *vm) {
    vm->heap->pauses++;
}

void gc_unpause(Vm *vm) {
    vm->heap->pauses--;
}
