// Coroutines. A thread has no native stack of its own: switching only changes vm->running.
#include "vm/debug/errors.h"
#include "vm/runtime/call.h"
#include "vm/runtime/level.h"
#include "vm/runtime/meter.h"
#include "vm/runtime/operations.h"
#include "vm/trace/hooks.h"

#include <lauxlib.h>

static bool has_room(Thread *thread, size_t count) {
    return LIKELY(thread->stack_limit - thread->top >= (ptrdiff_t)count) ||
           stack_try_grow(thread, count);
}

static inline void move_values(Thread *from, Thread *to, size_t count) {
    Value *source = from->top -= count, *target = to->top;
    for (size_t i = 0; i < count; i++) {
        value_copy(&target[i], &source[i]);
    }
    to->top = target + count;
}

static bool is_idle(const Thread *thread) {
    return thread->base == thread->stack + HEADER_SLOTS;
}

// Why the coroutine cannot be resumed, or nullptr. `given` arguments already lie on its stack.
static inline const char *refusal(const Thread *coroutine, const Thread *resumer, size_t given) {
    if (UNLIKELY(coroutine->status != LUA_YIELD)) {
        if (coroutine->status == LUA_OK && !is_idle(coroutine)) {
            return "cannot resume non-suspended coroutine";
        }
        if (coroutine->status != LUA_OK || coroutine->top == coroutine->base + given) {
            return "cannot resume dead coroutine";
        }
    }
    return resumer->vm->c_depth + resumer->resume_depth + 1 >= MAX_C_DEPTH ? "C stack overflow"
                                                                           : nullptr;
}

static inline void link_to_resumer(Thread *coroutine, Thread *resumer, Level *level) {
    coroutine->resumer = resumer;
    coroutine->resume_depth = resumer ? resumer->resume_depth + (level->thread != coroutine) : 0;
    coroutine->level = level;
    coroutine->unyieldable = 0;
    thread_touch(coroutine);
    vm_switch_to(coroutine->vm, coroutine);
}

// The coroutine is running now, with `count` arguments on top.
static Step carry_on(Thread *thread, size_t count) {
    bool has_started = thread->status == LUA_YIELD;
    thread->status = LUA_OK;
    if (UNLIKELY(thread->meter)) {
        meter_switch(thread);
    }
    if (!has_started) {
        thread->resumer_context = thread->vm->context;
        return call_start(thread, call_arrange(thread, count), FRAME_COROUTINE, 0);
    }
    if (UNLIKELY(thread->vm->tracing)) {
        trace_resume(thread);
    }
    if (UNLIKELY(thread->hook_yielded)) {
        thread->top -= count;
        thread->hook_yielded = thread->hook_mask != 0;
        return STEP_REDO;
    }
    if (UNLIKELY(thread->after_yield.function)) {
        return native_continue(thread, thread->after_yield, LUA_YIELD);
    }
    return native_return(thread, (int)count);
}

// ---- Resuming from Lua ----

// Raises the error on top as a function made by coroutine.wrap does.
[[noreturn]] static void raise_from_wrap(Thread *thread, int status) {
    if (status == LUA_ERRMEM) {
        raise_status(thread, status);
    }
    if (thread->top[-1].tag == TAG_STRING) {
        luaL_where(thread, 1);
        lua_insert(thread, -2);
        operate_concat(thread, 2);
    }
    raise_value(thread);
}

NEVER_INLINE static int refuse(Thread *thread, const char *reason, bool is_wrapped) {
    stack_push(thread, boolean_value(false));
    stack_push(thread, string_value(string_from_text(thread, reason)));
    if (is_wrapped) {
        raise_from_wrap(thread, LUA_ERRRUN);
    }
    return 2;
}

static inline int resume(Thread *thread, Thread *coroutine, size_t count, bool is_wrapped) {
    const char *reason = refusal(coroutine, thread, 0);
    if (UNLIKELY(reason || !has_room(coroutine, count))) {
        return refuse(thread, reason ? reason : "too many arguments to resume", is_wrapped);
    }
    move_values(thread, coroutine, count);
    coroutine->is_wrapped = is_wrapped;
    link_to_resumer(coroutine, thread, thread->vm->level);
    return step_as_count(carry_on(coroutine, count));
}

int transfer_resume(Thread *thread) {
    return resume(thread, thread->base->as.thread, (size_t)(thread->top - thread->base) - 1, false);
}

int transfer_resume_wrapped(Thread *thread, Thread *coroutine) {
    return resume(thread, coroutine, (size_t)(thread->top - thread->base), true);
}

// The resumer is running again, in the frame of coroutine.resume or of a wrapped function.
static Step deliver(Thread *thread, Thread *coroutine, int status, size_t count) {
    bool failed = status > LUA_YIELD;
    if (UNLIKELY(failed && coroutine->is_wrapped)) {
        coroutine->top--;
        status = coroutine_close(coroutine, thread);
        move_values(coroutine, thread, 1);
        raise_from_wrap(thread, status);
    }
    if (UNLIKELY(!has_room(thread, count + 1))) {
        coroutine->top -= count;
        return native_return(thread,
                             refuse(thread, "too many results to resume", coroutine->is_wrapped));
    }
    thread->top = thread->base;
    if (!coroutine->is_wrapped) {
        stack_push(thread, boolean_value(!failed));
    }
    move_values(coroutine, thread, count);
    return frame_return(thread, thread->base, (size_t)(thread->top - thread->base));
}

Step coroutine_leave(Thread *thread, int status, int count) {
    Vm *vm = thread->vm;
    Level *level = thread->level;
    Thread *resumer = thread->resumer;
    if (UNLIKELY(vm->tracing)) {
        trace_suspend(thread, status);
    }
    if (UNLIKELY(thread->meter)) {
        meter_switch(thread);
    }
    if (UNLIKELY(status > LUA_YIELD)) {
        // One copy goes to the resumer, and one waits for coroutine.close.
        stack_push(thread, thread->top[-1]);
    }
    thread->status = (uint8_t)status;
    thread->yielded_count = count;
    thread->resumer = nullptr;
    thread->level = nullptr;
    thread->resume_depth = 0;
    if (level->thread == thread) {
        return STEP_DONE;
    }
    vm_switch_to(vm, resumer);
    return deliver(resumer, thread, status, (size_t)count);
}

// ---- Resuming from C ----

static void push_text(Thread *thread, void *text) {
    stack_push(thread, string_value(string_from_text(thread, text)));
}

int coroutine_resume(Thread *thread, Thread *, int argument_count, int *result_count) {
    Thread *resumer = thread->vm->running;
    const char *reason = refusal(thread, resumer, (size_t)argument_count);
    if (reason) {
        thread->top -= argument_count;
        run_protected(thread, push_text, (void *)reason);
        *result_count = 1;
        return LUA_ERRRUN;
    }
    Level level;
    level_begin(&level, thread, LEVEL_RESUME, thread->stack);
    link_to_resumer(thread, resumer == thread ? nullptr : resumer, &level);
    level_run(&level, carry_on, (size_t)argument_count);
    level_end(&level);
    *result_count = thread->yielded_count;
    return thread->status;
}

// ---- Yielding ----

bool coroutine_can_yield(const Thread *thread) {
    return thread->unyieldable == 0;
}

static inline void check_can_yield(Thread *thread) {
    if (UNLIKELY(thread->unyieldable || !thread->level)) {
        raise_error(thread, thread->level ? "attempt to yield across a C-call boundary"
                                          : "attempt to yield from outside a coroutine");
    }
}

[[noreturn]] static void yield_by_jump(Thread *thread, int count) {
    thread->yielded_count = count;
    thread->level->status = LUA_YIELD;
    _longjmp(thread->level->jump, 1);
}

int transfer_yield(Thread *thread) {
    check_can_yield(thread);
    int count = (int)(thread->top - thread->base);
    thread->after_yield.function = nullptr;
    if (UNLIKELY(thread->level != thread->vm->level)) {
        yield_by_jump(thread, count);
    }
    return step_as_count(coroutine_leave(thread, LUA_YIELD, count));
}

int coroutine_yield(Thread *thread, int count, lua_KContext context, lua_KFunction continuation) {
    check_can_yield(thread);
    if (frame_prototype(thread->base)) {
        thread->hook_yielded = true;
        return 0;
    }
    thread->after_yield = (Continuation){.function = continuation, .context = context};
    yield_by_jump(thread, count);
}

Step coroutine_yield_from_hook(Thread *thread) {
    yield_by_jump(thread, 0);
}

// ---- Closing ----

int coroutine_close(Thread *thread, Thread *) {
    int status = thread->status == LUA_YIELD ? LUA_OK : thread->status;
    Value error = status == LUA_OK ? nil_value() : thread->top[-1];
    if (thread->watches) {
        trace_end_watches(thread, thread->stack);
    }
    // The stack comes to hold the variables, and the error value on top.
    Value *base = thread->base = thread->stack + HEADER_SLOTS;
    thread->top = closing_gather(thread, base, base);
    thread->status = LUA_OK;
    thread->continuation_count = 0;
    thread->in_hook = thread->hook_yielded = false;
    stack_push(thread, error);
    while (thread->top > thread->base + 1) {
        error = thread->top[-1];
        Value variable = thread->top[-2];
        thread->top[-2] = error;
        thread->top[-1] = metamethod_of(thread->vm, variable, META_CLOSE);
        stack_push(thread, variable);
        stack_push(thread, error);
        int outcome = call_protected_flagged(thread, 2, 0, 0);
        if (outcome != LUA_OK) {
            status = outcome;
            thread->top--;
            thread->top[-1] = *thread->top;
        }
    }
    thread->top -= status == LUA_OK;
    stack_shrink(thread);
    return status;
}
