// Variables to be closed.
#include "vm/debug/errors.h"
#include "vm/runtime/call.h"
#include "vm/runtime/level.h"

#include <stdlib.h>

void closing_mark(Thread *thread, Value *slot) {
    if (!is_truthy(*slot)) {
        return;
    }
    if (is_nil(metamethod_of(thread->vm, *slot, META_CLOSE))) {
        raise_close_error(thread, slot);
    }
    if (thread->closing_count == thread->closing_capacity) {
        uint32_t capacity = 2 * thread->closing_capacity + 4;
        uint32_t *grown = reallocarray(thread->closing, capacity, sizeof *grown);
        if (!grown) {
            raise_memory_error(thread);
        }
        thread->closing = grown;
        thread->closing_capacity = capacity;
    }
    thread->closing[thread->closing_count++] = (uint32_t)(slot - thread->stack);
    // Compiled code does not look for marks when a C function returns.
    if (!frame_prototype(thread->base)) {
        levels_disturb(thread->vm);
    }
}

static Value marked_value(const Thread *thread, size_t index) {
    Value value = thread->stack[thread->closing[index]];
    return value.tag == TAG_CELL ? cell_get(value.as.cell) : value;
}

Value closing_pop(Thread *thread) {
    return marked_value(thread, --thread->closing_count);
}

void closing_run(Thread *thread, Value *slot) {
    size_t lowest = (size_t)(slot - thread->stack);
    while (thread->closing_count && thread->closing[thread->closing_count - 1] >= lowest) {
        stack_reserve(thread, 3);
        Value value = closing_pop(thread);
        stack_push(thread, metamethod_of(thread->vm, value, META_CLOSE));
        stack_push(thread, value);
        stack_push(thread, nil_value());
        call_function(thread, 2, 0, 0, nullptr);
    }
}

Value *closing_gather(Thread *thread, const Value *from, Value *to) {
    size_t end = thread->closing_count;
    while (thread->closing_count &&
           thread->stack + thread->closing[thread->closing_count - 1] >= from) {
        thread->closing_count--;
    }
    for (size_t index = thread->closing_count; index < end; index++) {
        *to++ = marked_value(thread, index);
    }
    return to;
}
