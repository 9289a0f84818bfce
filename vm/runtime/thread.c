// Threads and their stacks.
#include "vm/debug/errors.h"
#include "vm/runtime/call.h"
#include "vm/runtime/frame.h"
#include "vm/trace/hooks.h"

#include <stdlib.h>

// A message handler gets OVERFLOW_SLOTS past the limit, to run in after a stack overflow.
enum { FIRST_STACK_SLOTS = 2 * LUA_MINSTACK, OVERFLOW_SLOTS = 4000 };

static size_t stack_capacity(const Thread *thread) {
    return (size_t)(thread->stack_limit - thread->stack);
}

static size_t stack_bytes(size_t capacity) {
    return (capacity + STACK_SPARE_SLOTS) * sizeof(Value);
}

static bool stack_resize(Thread *thread, size_t capacity) {
    Vm *vm = thread->vm;
    size_t old_bytes = thread->stack ? stack_bytes(stack_capacity(thread)) : 0;
    ptrdiff_t base = thread->base - thread->stack, top = thread->top - thread->stack;
    Value *stack = realloc(thread->stack, stack_bytes(capacity));
    if (!stack) {
        return false;
    }
    gc_account(vm, (ptrdiff_t)(stack_bytes(capacity) - old_bytes));
    thread->stack = stack;
    thread->base = stack + base;
    thread->top = stack + top;
    thread->stack_limit = stack + capacity;
    if (thread == vm->running) {
        vm->stack_limit = thread->stack_limit;
    }
    return true;
}

bool stack_try_grow(Thread *thread, size_t count) {
    if (thread->stack_limit - thread->top >= (ptrdiff_t)count) {
        return true;
    }
    size_t old = stack_capacity(thread), needed = (size_t)(thread->top - thread->stack) + count;
    size_t capacity = needed > 2 * old ? needed : 2 * old;
    capacity = capacity < MAX_STACK_SLOTS ? capacity : MAX_STACK_SLOTS;
    // Nothing can be collected here, so garbage must not count against --max-heap in full.
    size_t max_heap = thread->vm->options.max_heap;
    if (needed > capacity || (max_heap && stack_bytes(capacity) > max_heap)) {
        return false;
    }
    if (thread->vm->tracing) {
        trace_event(thread->vm, EVENT_STACK_GROWTHS, 1);
    }
    return stack_resize(thread, capacity);
}

// The reference nests pcall only MAX_C_DEPTH deep. Where a runaway recursion has gone deeper, the
// calls past that depth do not catch its overflow: there can be half a million of them, and each
// might raise the message again with its position added.
static void disarm_deep_pcalls(Thread *thread) {
    ptrdiff_t excess = -MAX_C_DEPTH;
    for (Frame frame = frame_running(thread); !frame_is_root(&frame);
         frame = frame_caller(&frame)) {
        excess += (frame.link->flags & FRAME_PROTECTS) != 0;
    }
    for (Frame frame = frame_running(thread); excess > 0; frame = frame_caller(&frame)) {
        if (frame.link->function == (Object *)thread->vm->protector ||
            frame.link->flags & FRAME_UNWINDING) {
            return;
        }
        excess -= (frame.link->flags & FRAME_PROTECTS) != 0;
        frame.link->flags &= (uint8_t)~FRAME_PROTECTS;
    }
}

void stack_overflow(Thread *thread, size_t count) {
    disarm_deep_pcalls(thread);
    if (stack_capacity(thread) > MAX_STACK_SLOTS) {
        stack_push(thread, string_value(thread->vm->handler_message));
        raise_status(thread, LUA_ERRERR);
    }
    if ((size_t)(thread->top - thread->stack) + count <= MAX_STACK_SLOTS ||
        !stack_resize(thread, MAX_STACK_SLOTS + OVERFLOW_SLOTS)) {
        raise_memory_error(thread);
    }
    raise_error(thread, "stack overflow");
}

void stack_grow(Thread *thread, size_t count) {
    if (!stack_try_grow(thread, count)) {
        stack_overflow(thread, count);
    }
}

void stack_shrink(Thread *thread) {
    if (LIKELY(stack_capacity(thread) <= MAX_STACK_SLOTS)) {
        return;
    }
    // A frame further down may have been promised room above the top, which it still counts on.
    if (thread->top - thread->stack <= MAX_STACK_SLOTS - MAX_REGISTERS) {
        stack_resize(thread, MAX_STACK_SLOTS);
    }
}

bool thread_open(Vm *vm, Thread *thread) {
    thread->vm = vm;
    if (!stack_resize(thread, FIRST_STACK_SLOTS)) {
        return false;
    }
    thread->top = thread->base = thread->stack + HEADER_SLOTS;
    *frame_header(thread->base) = (FrameHeader){.kind = FRAME_ROOT};
    return true;
}

Thread *thread_push_new(Thread *thread) {
    Vm *vm = thread->vm;
    Thread *child = gc_alloc_fixed(thread, TAG_THREAD, sizeof *child);
    *child = (Thread){.tag = TAG_THREAD,
                      .flags = child->flags,
                      .hook = thread->hook,
                      .hook_mask = thread->hook_mask,
                      .hook_interval = thread->hook_interval,
                      .hook_countdown = thread->hook_interval};
    memcpy(lua_getextraspace(child), lua_getextraspace(vm->main_thread), LUA_EXTRASPACE);
    if (!thread_open(vm, child)) {
        raise_memory_error(thread);
    }
    stack_push(thread, object_value(child, TAG_THREAD));
    return child;
}

void thread_release(Thread *thread) {
    if (thread->stack) {
        gc_account(thread->vm, -(ptrdiff_t)stack_bytes(stack_capacity(thread)));
    }
    trace_forget_watches(thread);
    free(thread->stack);
    free(thread->continuations);
    free(thread->closing);
    free(thread->meter);
}
