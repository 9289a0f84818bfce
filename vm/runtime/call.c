// The driver, and calls from C.
#include "vm/runtime/call.h"

#include "vm/debug/errors.h"
#include "vm/interp/interpret.h"
#include "vm/jit/jit.h"
#include "vm/runtime/level.h"
#include "vm/trace/hooks.h"

#include <stdlib.h>

// ---- The driver ----

ALWAYS_INLINE void update_limits(Vm *vm) {
    vm->heat_limit = !vm->jit ? UINT64_MAX : vm->options.jit_eager ? 0 : HOT;
    const Level *level = vm->level;
    vm->native_limit = level && !level->disturbed ? level->native_limit : UINTPTR_MAX;
    // A signal may have come in between.
    if (vm->interrupted) {
        vm_interrupt(vm);
    }
}

void levels_disturb(Vm *vm) {
    for (Level *level = vm->level; level && !level->disturbed; level = level->outer) {
        level->disturbed = true;
    }
    vm->native_limit = UINTPTR_MAX;
}

void vm_poll(Thread *thread) {
    Vm *vm = thread->vm;
    vm->interrupted = false;
    // The interrupt may have been meant for compiled code further out, to start hooks.
    if (thread->hook_mask || vm->main_thread->hook_mask) {
        levels_disturb(vm);
    }
    update_limits(vm);
    if (vm->tracing) {
        trace_safe_point(thread);
    }
    gc_run_finalizers(thread);
}

static Step look_up(Thread *thread) {
    Vm *vm = thread->vm;
    const void **entry = vm->entry;
    if (UNLIKELY(vm->interrupted)) {
        frame_settle(thread);
        vm_poll(thread);
    }
    if (!vm->jit || thread_is_hooked(thread) ||
        ((uintptr_t)*entry < HOT && !vm->options.jit_eager)) {
        return STEP_RUN;
    }
    vm->entry = entry;
    return jit_run(thread);
}

NEVER_INLINE static void drive(Vm *vm, Step step) {
    while (step != STEP_DONE) {
        Thread *thread = vm->running;
        if (step == STEP_COMPILED) {
            step = look_up(thread);
        } else if (step == STEP_ENTER) {
            step = frame_enter(thread);
        } else if (step == STEP_RETURN) {
            step = frame_return(thread, thread->base, (size_t)(thread->top - thread->base));
        } else {
            step = interpret(thread, step == STEP_REDO);
        }
    }
}

[[gnu::always_inline]] inline void level_begin(Level *level, Thread *thread, LevelKind kind,
                                               const Value *entry) {
    Vm *vm = thread->vm;
    level->outer = vm->level;
    level->interrupted = vm->running;
    level->thread = thread;
    level->entry = (size_t)(entry - thread->stack);
    level->kind = kind;
    level->c_depth = ++vm->c_depth;
    level->handler_depth = 0;
    level->unyieldable = thread->unyieldable;
    level->in_hook = thread->in_hook;
    level->disturbed = false;
    level->native_limit = 0;
    level->units_born = vm->units_born;
    vm->level = level;
    vm_switch_to(vm, thread);
}

[[gnu::always_inline]] inline void level_end(Level *level) {
    Vm *vm = level->thread->vm;
    level->thread->unyieldable = level->unyieldable;
    vm->c_depth = level->c_depth - 1;
    vm->level = level->outer;
    thread_touch(level->interrupted);
    vm_switch_to(vm, level->interrupted);
    update_limits(vm);
}

void level_run(Level *level, Step (*start)(Thread *thread, size_t argument), size_t argument) {
    if (_setjmp(level->jump) == 0) {
        drive(level->thread->vm, start(level->thread, argument));
    } else {
        drive(level->thread->vm, level_recover(level));
    }
}

// ---- Calls from C ----

static void push_continuation(Thread *thread, Continuation continuation) {
    if (thread->continuation_count == thread->continuation_capacity) {
        uint32_t capacity = 2 * thread->continuation_capacity + 2;
        Continuation *grown = reallocarray(thread->continuations, capacity, sizeof *grown);
        if (!grown) {
            raise_memory_error(thread);
        }
        thread->continuations = grown;
        thread->continuation_capacity = capacity;
    }
    continuation.frame = (uint32_t)(thread->base - thread->stack);
    thread->continuations[thread->continuation_count++] = continuation;
}

int call_finish(Thread *thread, Value *results, int wanted, bool is_protected) {
    int status = LUA_OK;
    if (is_protected) {
        status = (int)results->as.integer;
        thread->top--;
        for (Value *value = results; value < thread->top; value++) {
            value_copy(value, value + 1);
        }
    }
    if (wanted != LUA_MULTRET && status == LUA_OK) {
        ptrdiff_t missing = results + wanted - thread->top;
        if (missing > 0) {
            stack_reserve(thread, (size_t)missing);
        }
        for (; missing > 0; missing--) {
            stack_push(thread, nil_value());
        }
        thread->top += missing;
    }
    return status;
}

static void check_c_depth(Thread *thread) {
    if (UNLIKELY(thread->vm->c_depth + thread->resume_depth >= MAX_C_DEPTH)) {
        raise_error(thread, "C stack overflow");
    }
}

static inline unsigned hook_flag(const Thread *thread) {
    return thread->in_hook && thread->stack + thread->hook_frame == thread->base ? FRAME_BY_HOOK
                                                                                 : 0;
}

static Step start_call(Thread *thread, size_t) {
    check_c_depth(thread);
    return call_start(thread, thread->stack + thread->vm->level->entry, FRAME_FROM_C,
                      hook_flag(thread));
}

// The running frame holds a message handler or nil, then a call as call_start() takes it.
static Step protect(Thread *thread, unsigned flags) {
    frame_header(thread->base)->flags |= FRAME_PROTECTS;
    return call_start(thread, thread->base + PROTECTED_CALLEE, FRAME_PROTECTED, flags);
}

static Step start_protected(Thread *thread, size_t flags) {
    frame_header(thread->base)->flags |= FRAME_PROTECTS;
    check_c_depth(thread);
    return protect(thread, (unsigned)flags);
}

ALWAYS_INLINE int run_call(Thread *thread, Value *entry, Continuation after, unsigned flags) {
    Level level;
    level_begin(&level, thread, LEVEL_CALL, entry);
    thread->unyieldable += !after.function;
    level_run(&level, after.is_protected ? start_protected : start_call, flags);
    thread->continuation_count -= after.function != nullptr;
    level_end(&level);
    return call_finish(thread, thread->stack + level.entry, after.wanted, after.is_protected);
}

ALWAYS_INLINE Continuation prepare_continuation(Thread *thread, Continuation continuation) {
    if (continuation.function && !thread->unyieldable) {
        push_continuation(thread, continuation);
    } else {
        continuation.function = nullptr;
    }
    return continuation;
}

// As start_call() and the steps after it, but in one go for a function that is compiled.
NEVER_INLINE static Step start_callback(Thread *thread, Value *slot) {
    Vm *vm = thread->vm;
    Prototype *prototype = slot->tag == TAG_CLOSURE ? slot->as.closure->prototype : nullptr;
    if (!prototype || prototype->heat < vm->heat_limit || thread_is_hooked(thread) ||
        vm->interrupted || thread->stack_limit - thread->top < (ptrdiff_t)frame_demand(prototype)) {
        return start_call(thread, 0);
    }
    check_c_depth(thread);
    Value *base = slot + HEADER_SLOTS;
    FrameHeader *link = frame_header(base);
    frame_link_call(base, thread->base, thread->pc);
    link->kind = FRAME_FROM_C;
    link->flags = (uint8_t)hook_flag(thread);
    link->caller_context = vm->context;
    if (UNLIKELY(vm->tracing)) {
        trace_call(thread, link->function, link, false);
    }
    thread->base = frame_arrange(base, thread->top, prototype);
    thread->pc = prototype->code;
    vm->entry = &prototype->start;
    return jit_run(thread);
}

Value call_back(Thread *thread, Value *slot) {
    Level level;
    level_begin(&level, thread, LEVEL_CALL, slot);
    thread->unyieldable++;
    Step step = _setjmp(level.jump) == 0 ? start_callback(thread, slot) : level_recover(&level);
    if (step != STEP_DONE) {
        drive(thread->vm, step);
    }
    level_end(&level);
    Value *results = thread->stack + level.entry;
    Value result = thread->top > results ? value_load(results) : nil_value();
    thread->top = results;
    return result;
}

void call_function(Thread *thread, int argument_count, int wanted, lua_KContext context,
                   lua_KFunction continuation) {
    if (wanted == 1 && !continuation) {
        stack_push(thread, call_back(thread, call_arrange(thread, (size_t)argument_count)));
        return;
    }
    Continuation after =
        prepare_continuation(thread, (Continuation){continuation, context, 0, wanted, false});
    run_call(thread, call_arrange(thread, (size_t)argument_count), after, 0);
}

static int call_in_protector(Thread *thread, int argument_count, Value handler, Continuation after,
                             unsigned flags) {
    Vm *vm = thread->vm;
    enum { SHIFT = HEADER_SLOTS + PROTECTED_CALLEE + 1 };
    Value *entry = thread->top - argument_count - 1, *base = entry + HEADER_SLOTS;
    for (Value *value = thread->top; --value > entry;) {
        value_copy(value + SHIFT, value);
    }
    thread->top += SHIFT;
    value_copy(&base[PROTECTED_CALLEE], entry);
    base[PROTECTED_CALLEE + 1].tag = TAG_NIL;
    base[PROTECTED_HANDLER] = handler;
    flags = flags ? flags : hook_flag(thread);
    *frame_header(base) = (FrameHeader){.function = (Object *)vm->protector,
                                        .caller_context = vm->context,
                                        .caller_pc = thread->pc,
                                        .distance = (uint32_t)((char *)base - (char *)thread->base),
                                        .kind = FRAME_FROM_C,
                                        .flags = (uint8_t)flags};
    thread->base = base;
    return run_call(thread, entry, after, flags);
}

int call_protected(Thread *thread, int argument_count, int wanted, const Value *handler,
                   lua_KContext context, lua_KFunction continuation) {
    Continuation after =
        prepare_continuation(thread, (Continuation){continuation, context, 0, wanted, true});
    return call_in_protector(thread, argument_count, handler ? *handler : nil_value(), after, 0);
}

int call_protected_flagged(Thread *thread, int argument_count, int wanted, unsigned flags) {
    return call_in_protector(thread, argument_count, nil_value(),
                             (Continuation){.wanted = wanted, .is_protected = true}, flags);
}

// ---- pcall and xpcall ----

int transfer_pcall(Thread *thread) {
    Value *base = thread->base;
    for (Value *value = thread->top; --value > base;) {
        value_copy(value + HEADER_SLOTS, value);
    }
    thread->top += HEADER_SLOTS;
    value_copy(&base[PROTECTED_CALLEE], base);
    base[PROTECTED_HANDLER].tag = base[PROTECTED_CALLEE + 1].tag = TAG_NIL;
    return step_as_count(protect(thread, 0));
}

int transfer_xpcall(Thread *thread) {
    Value *base = thread->base, function = value_load(base);
    value_copy(&base[PROTECTED_HANDLER], &base[1]);
    base[PROTECTED_CALLEE] = function;
    call_arrange(thread, (size_t)(thread->top - base) - 2);
    return step_as_count(protect(thread, 0));
}
