// The inline half of allocation.
#pragma once

#include "vm/runtime/state.h"

static inline bool nursery_has_room(const Vm *vm, size_t size) {
    return vm->nursery.limit - vm->nursery.top >= (ptrdiff_t)size;
}

// Collects. For a table, closure or cell; `size` is a multiple of 8. The caller writes the header,
// with OBJECT_YOUNG, and then calls allocation_done().
ALWAYS_INLINE void *allocate_movable(Thread *thread, size_t size) {
    Vm *vm = thread->vm;
    vm->activity = ACTIVITY_ALLOC;
    if (UNLIKELY(!nursery_has_room(vm, size))) {
        return gc_alloc(thread, size);
    }
    void *object = vm->nursery.top;
    vm->nursery.top += size;
    return object;
}

static inline void allocation_done(Vm *vm) {
    vm->activity = ACTIVITY_PROGRAM;
}
