// Raising errors, and finding who catches them.
#include "vm/runtime/call.h"
#include "vm/runtime/level.h"
#include "vm/trace/hooks.h"

#include <stdlib.h>

// While a protected frame closes variables, these follow its handler: the status and the number of
// variables left, the error value, and those variables in order of declaration.
enum { UNWIND_STATE = PROTECTED_CALLEE, UNWIND_ERROR, UNWIND_VARIABLES };
enum { STATUS_BITS = 8, HANDLER_GRACE = 20 };

void raise_status(Thread *thread, int status) {
    Vm *vm = thread->vm;
    if (!vm->level) {
        if (vm->panic) {
            vm->panic(thread);
        }
        abort();
    }
    if (thread != vm->running) {
        stack_push(vm->running, *--thread->top);
    }
    vm->level->status = status;
    _longjmp(vm->level->jump, 1);
}

void raise_value(Thread *thread) {
    raise_status(thread, LUA_ERRRUN);
}

void raise_memory_error(Thread *thread) {
    String *message = thread->vm->memory_message;
    stack_push(thread, message ? string_value(message) : nil_value());
    raise_status(thread, LUA_ERRMEM);
}

// Among a Lua frame's registers the collector would not see the error value, so it moves above.
static void lift_error(Thread *thread) {
    const Prototype *prototype = frame_prototype(thread->base);
    if (prototype && thread->top <= thread->base + prototype->frame_size) {
        Value error = *--thread->top;
        while (thread->top < thread->base + prototype->frame_size) {
            stack_push(thread, nil_value());
        }
        stack_push(thread, error);
    }
}

// Makes `frame` the running one. Its marked variables and the top are the caller's business.
static void discard_frames_above(Thread *thread, const Frame *frame) {
    if (thread->vm->tracing) {
        trace_unwind(thread, frame->base);
    }
    thread->base = frame->base;
    thread->pc = frame->pc;
    while (thread->continuation_count &&
           thread->stack + thread->continuations[thread->continuation_count - 1].frame >=
               frame->base) {
        thread->continuation_count--;
    }
}

// Leaves the thread as it was when the level began, with the error value on top.
static void discard_level(Thread *thread, const Level *level) {
    Value error = thread->top[-1], *entry = thread->stack + level->entry;
    Frame frame = frame_running(thread);
    while ((Value *)frame.link >= entry) {
        frame = frame_caller(&frame);
    }
    discard_frames_above(thread, &frame);
    closing_gather(thread, entry, entry);
    thread->top = entry;
    stack_push(thread, error);
}

int run_protected(Thread *thread, void (*body)(Thread *thread, void *data), void *data) {
    Level level;
    level_begin(&level, thread, LEVEL_CATCH, thread->top);
    level.status = LUA_OK;
    thread->unyieldable++;
    if (_setjmp(level.jump) == 0) {
        body(thread, data);
    } else {
        level.thread->vm->activity = ACTIVITY_PROGRAM;
        discard_level(level.thread, &level);
    }
    level_end(&level);
    return level.status;
}

Step unwind_continue(Thread *thread) {
    Value *base = thread->base;
    int64_t state = base[UNWIND_STATE].as.integer;
    if (state >> STATUS_BITS == 0) {
        base[PROTECTED_CALLEE] = base[UNWIND_ERROR];
        thread->top = base + PROTECTED_CALLEE + 1;
        return protected_return(thread, (int)state);
    }
    base[UNWIND_STATE].as.integer -= 1 << STATUS_BITS;
    Value variable = *--thread->top, *slot = thread->top;
    stack_push(thread, metamethod_of(thread->vm, variable, META_CLOSE));
    stack_push(thread, nil_value());
    stack_push(thread, variable);
    stack_push(thread, base[UNWIND_ERROR]);
    return call_start(thread, slot, FRAME_CLOSING, 0);
}

static Step catch_in(Thread *thread, const Frame *frame, int status) {
    Value error = thread->top[-1], *base = frame->base;
    int64_t waiting =
        frame->link->flags & FRAME_UNWINDING ? base[UNWIND_STATE].as.integer >> STATUS_BITS : 0;
    discard_frames_above(thread, frame);
    thread->top = closing_gather(thread, base, base + UNWIND_VARIABLES + waiting);
    waiting = thread->top - (base + UNWIND_VARIABLES);
    frame->link->flags |= FRAME_UNWINDING;
    base[UNWIND_STATE] = integer_value(waiting << STATUS_BITS | status);
    base[UNWIND_ERROR] = error;
    stack_shrink(thread);
    return unwind_continue(thread);
}

// Replaces the error value, and returns the status. A handler that fails comes back here through
// the level, and is called again for its own error.
static int run_handler(Thread *thread, Level *level, size_t frame) {
    unsigned depth = level->c_depth + ++level->handler_depth;
    if (depth > MAX_C_DEPTH + HANDLER_GRACE) {
        thread->top[-1] = string_value(thread->vm->handler_message);
        return LUA_ERRERR;
    }
    if (depth == MAX_C_DEPTH && level->handler_depth > 1) {
        String *message = string_from_text(thread, "C stack overflow");
        thread->top[-1] = string_value(message);
    }
    stack_reserve(thread, HEADER_SLOTS + 1);
    stack_push(thread, thread->top[-1]);
    thread->top[-2] = thread->stack[frame + PROTECTED_HANDLER];
    // The handler gets to run even if C calls were nested too deeply.
    thread->vm->c_depth -= level->c_depth + thread->resume_depth >= MAX_C_DEPTH ? HANDLER_GRACE : 0;
    call_function(thread, 1, 1, 0, nullptr);
    thread->vm->c_depth = level->c_depth;
    return LUA_ERRRUN;
}

static bool find_protected(const Thread *thread, const Value *lowest, Frame *frame) {
    for (*frame = frame_running(thread); (Value *)frame->link >= lowest && !frame_is_root(frame);
         *frame = frame_caller(frame)) {
        if (frame->link->flags & FRAME_PROTECTS) {
            return true;
        }
    }
    return false;
}

Step level_recover(Level *level) {
    Vm *vm = level->thread->vm;
    Thread *thread = vm->running;
    int status = level->status;
    vm->level = level;
    vm->c_depth = level->c_depth;
    vm->activity = ACTIVITY_PROGRAM;
    if (status == LUA_YIELD) {
        return coroutine_leave(thread, LUA_YIELD, thread->yielded_count);
    }
    bool is_called = thread == level->thread && level->kind == LEVEL_CALL;
    size_t lowest = is_called ? level->entry : 0;
    thread->in_hook = is_called && level->in_hook;
    lift_error(thread);
    Frame frame;
    if (find_protected(thread, thread->stack + lowest, &frame)) {
        if (status == LUA_ERRRUN && !is_nil(frame.base[PROTECTED_HANDLER])) {
            status = run_handler(thread, level, (size_t)(frame.base - thread->stack));
            find_protected(thread, thread->stack + lowest, &frame);
        }
        level->handler_depth = 0;
        return catch_in(thread, &frame, status);
    }
    if (!is_called) {
        return coroutine_leave(thread, status, 1);
    }
    if (thread != level->interrupted) {
        discard_level(thread, level);
    }
    level_end(level);
    raise_status(thread, status);
}
