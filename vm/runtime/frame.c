// Entering and leaving frames in every case. The tiers handle the usual ones themselves.
#include "vm/bytecode/analysis.h"
#include "vm/debug/errors.h"
#include "vm/interp/slow.h"
#include "vm/runtime/call.h"
#include "vm/runtime/level.h"
#include "vm/runtime/meter.h"
#include "vm/trace/hooks.h"

// Real chains are a few links long; a longer one is a cycle.
enum { MAX_CALL_CHAIN = 20000 };
enum { LONG_RESULT_LIST = 16 };

bool frame_register_is_valid(const Frame *frame, unsigned index) {
    Prototype *prototype = frame_prototype(frame->base);
    return frame->base + index < frame->end &&
           (index >= frame_dense_start(prototype, frame->pc) ||
            registers_have(analysis_kept(analysis_of(prototype), frame->pc - prototype->code),
                           index));
}

// ---- Calling ----

Value *call_resolve(Thread *thread, Value *slot) {
    for (int links = 0; !is_function(*slot); links++) {
        Value handler = metamethod_of(thread->vm, *slot, META_CALL);
        if (is_nil(handler)) {
            raise_call_error(thread, *slot);
        }
        if (links == MAX_CALL_CHAIN) {
            raise_error(thread, "'__call' chain too long");
        }
        ptrdiff_t offset = slot - thread->stack;
        stack_reserve(thread, 1);
        slot = thread->stack + offset;
        Value *first = slot + HEADER_SLOTS;
        memmove(first + 1, first, (size_t)(thread->top++ - first) * sizeof(Value));
        *first = *slot;
        *slot = handler;
    }
    return slot;
}

Step call_start(Thread *thread, Value *slot, FrameKind kind, unsigned flags) {
    if (UNLIKELY(!is_function(*slot))) {
        slot = call_resolve(thread, slot);
    }
    Vm *vm = thread->vm;
    Value *base = slot + HEADER_SLOTS;
    *frame_header(base) = (FrameHeader){.function = slot->as.object,
                                        .caller_context = vm->context,
                                        .caller_pc = thread->pc,
                                        .distance = (uint32_t)((char *)base - (char *)thread->base),
                                        .kind = kind,
                                        .flags = (uint8_t)flags};
    if (UNLIKELY(vm->tracing)) {
        trace_call(thread, frame_header(base)->function, frame_header(base), kind == FRAME_CALL);
    }
    thread->base = base;
    return STEP_ENTER;
}

Step call_metamethod(Thread *thread, Value metamethod, const Value *values, size_t count) {
    Value *slot = thread->top;
    stack_push(thread, metamethod);
    stack_push(thread, nil_value());
    for (size_t i = 0; i < count; i++) {
        stack_push(thread, value_load(&values[i]));
    }
    return call_start(thread, slot, FRAME_METAMETHOD, 0);
}

Value *call_arrange(Thread *thread, size_t count) {
    Value *slot = thread->top - count - 1;
    for (Value *value = thread->top++; value > slot; value--) {
        value_copy(value, value - 1);
    }
    return slot;
}

// A call that finds no room fails in the caller, as if it had never begun.
NEVER_INLINE static void make_room_for_call(Thread *thread, size_t count) {
    if (!stack_try_grow(thread, count)) {
        FrameHeader *link = frame_header(thread->base);
        size_t missing = count + (size_t)(thread->top - (Value *)link);
        frame_pop(thread, link);
        thread->top = (Value *)link;
        stack_overflow(thread, missing);
    }
}

Step frame_enter(Thread *thread) {
    Vm *vm = thread->vm;
    Object *function = frame_header(thread->base)->function;
    Prototype *prototype = frame_prototype(thread->base);
    size_t demand = prototype ? frame_demand(prototype) : LUA_MINSTACK;
    if (UNLIKELY(thread->stack_limit - thread->top < (ptrdiff_t)demand)) {
        make_room_for_call(thread, demand);
    }
    if (!prototype) {
        if (thread_is_hooked(thread)) {
            hook_call(thread);
        }
        return native_return(thread, ((Native *)function)->function(thread));
    }
    thread->base = frame_arrange(thread->base, thread->top, prototype);
    thread->pc = prototype->code;
    if (thread_is_hooked(thread)) {
        frame_settle(thread);
        if (vm->interrupted) {
            vm_poll(thread);
        }
        if (vm->tracing) {
            trace_block(thread, prototype);
        }
        if (vm->counts_operations) {
            meter_block(thread, prototype);
        }
        hook_call(thread);
        return STEP_REDO;
    }
    if (prototype->heat >= vm->heat_limit) {
        vm->entry = &prototype->start;
        return STEP_COMPILED;
    }
    prototype->heat += CALL_HEAT;
    return STEP_RUN;
}

// ---- Returning ----

static Step return_to_call(Thread *thread, Value *results) {
    Vm *vm = thread->vm;
    Instruction *call = (Instruction *)thread->pc;
    int wanted = call->opcode == OP_ITERATE_CALL ? call->c : call->c - 1;
    for (Value *slot = thread->top; slot < results + wanted; slot++) {
        slot->tag = TAG_NIL;
    }
    thread->pc++;
    vm->entry = &call->resume;
    return call->heat >= vm->heat_limit ? STEP_COMPILED : STEP_RUN;
}

static Step return_to_c(Thread *thread, Value *results) {
    if (LIKELY(level_ends_at(thread->vm->level, thread, results))) {
        return STEP_DONE;
    }
    // A yield has discarded the caller's C frame.
    Continuation continuation = thread->continuations[--thread->continuation_count];
    int status = call_finish(thread, results, continuation.wanted, continuation.is_protected);
    return native_continue(thread, continuation, status == LUA_OK ? LUA_YIELD : status);
}

Step frame_return(Thread *thread, const Value *results, size_t count) {
    if (thread_is_hooked(thread)) {
        results = hook_return(thread, results, count);
    }
    FrameHeader *link = frame_header(frame_origin(thread->base));
    FrameKind kind = link->kind;
    unsigned pending = link->pending;
    frame_pop(thread, link);
    Value *first = (Value *)link;
    if (UNLIKELY(count > LONG_RESULT_LIST)) {
        memmove(first, results, count * sizeof(Value));
    } else {
        for (size_t i = 0; i < count; i++) {
            value_copy(&first[i], &results[i]);
        }
    }
    thread->top = first + count;
    switch (kind) {
    case FRAME_CALL:
        return return_to_call(thread, first);
    case FRAME_METAMETHOD:
        thread->top = first;
        return slow_advance(thread, slow_finish(thread, count ? *first : nil_value(), pending));
    case FRAME_FROM_C:
        return return_to_c(thread, first);
    case FRAME_PROTECTED:
        return protected_return(thread, LUA_OK);
    case FRAME_CLOSING:
        thread->top = first;
        return unwind_continue(thread);
    default:
        return coroutine_leave(thread, LUA_OK, (int)count);
    }
}

Step native_return(Thread *thread, int count) {
    if (UNLIKELY(count < 0)) {
        return (Step)-count;
    }
    if (UNLIKELY(thread->closing_count)) {
        closing_run(thread, thread->base);
    }
    return frame_return(thread, thread->top - count, (size_t)count);
}

// The driver returns for it, so that a chain of continuations uses no C stack.
static Step return_later(Thread *thread, int count) {
    if (count < 0 || thread->closing_count || thread->hook_mask) {
        return native_return(thread, count);
    }
    memmove(thread->base, thread->top - count, (size_t)count * sizeof(Value));
    thread->top = thread->base + count;
    return STEP_RETURN;
}

Step native_continue(Thread *thread, Continuation continuation, int status) {
    stack_reserve(thread, LUA_MINSTACK);
    return return_later(thread, continuation.function(thread, status, continuation.context));
}

Step protected_return(Thread *thread, int status) {
    FrameHeader *header = frame_header(thread->base);
    header->flags &= (uint8_t)~(FRAME_PROTECTS | FRAME_UNWINDING);
    thread->base[PROTECTED_HANDLER] = header->function == (Object *)thread->vm->protector
                                          ? integer_value(status)
                                          : boolean_value(status == LUA_OK);
    return STEP_RETURN;
}
