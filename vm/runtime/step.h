// The machinery of calls, shared by the interpreter, compiled code and the driver in call.c.
//
// Control passes between Lua functions, metamethods, pcall and coroutines without C recursion:
// whoever changes the running frame returns a Step, which says how to carry on with it.
#pragma once

#include "vm/runtime/frame.h"

typedef enum {
    STEP_NEXT,     // From a slow path: the instruction is done.
    STEP_JUMP,     // The same, and its jump is taken.
    STEP_ENTER,    // The running frame is new: it has its header, and arguments up to the top.
    STEP_RUN,      // Interpret from thread->pc.
    STEP_REDO,     // The same, but the tracer has already counted that instruction's block.
    STEP_COMPILED, // thread->pc starts a block that is hot, or an interrupt waits; see vm->entry.
    STEP_RETURN,   // The running frame returns all that lies from its base to the top.
    STEP_DONE,     // The innermost Level has finished.
} Step;

// A C function returns this in place of a count, once it has changed the running frame.
static inline int step_as_count(Step step) {
    return -(int)step;
}

enum { HOT = 56, CALL_HEAT = 4 };

// The function is in `slot`, the next slot is free, and the arguments follow up to the top.
// Replaces a value that is no function by its __call, and returns where `slot` is then.
Value *call_resolve(Thread *thread, Value *slot);
// For the same layout: makes the callee the running frame.
Step call_start(Thread *thread, Value *slot, FrameKind kind, unsigned flags);
// Calls a metamethod with the values, for the running instruction.
Step call_metamethod(Thread *thread, Value metamethod, const Value *values, size_t count);
// Opens a slot after the function that lies beneath `count` arguments on top, and returns it.
Value *call_arrange(Thread *thread, size_t count);

// Fits the results of a call from C to what it wanted, and returns the status of a protected one.
int call_finish(Thread *thread, Value *results, int wanted, bool is_protected);

// Does STEP_ENTER.
Step frame_enter(Thread *thread);
// Leaves the running frame with `count` results, and finishes what its caller was doing.
Step frame_return(Thread *thread, const Value *results, size_t count);
// The running C function has returned `count`, which may stand for a Step.
Step native_return(Thread *thread, int count);
// Calls a continuation in the running C frame.
Step native_continue(Thread *thread, Continuation continuation, int status);

// Sets the top as the collector and the C API expect it in a Lua frame.
static inline void frame_settle(Thread *thread) {
    if (instruction_open_list(thread->pc) < 0) {
        thread->top = thread->base + frame_closure(thread->base)->prototype->frame_size;
    }
}

// Completes the header of an untraced call instruction's callee, whose function is in place.
ALWAYS_INLINE void frame_link_call(Value *base, const Value *caller, const Instruction *pc) {
    FrameHeader *header = frame_header(base);
    header->caller_pc = pc;
    header->distance = (uint32_t)((const char *)base - (const char *)caller);
    header->kind = FRAME_CALL;
    header->flags = 0;
    header->pending = 0;
}

// Pads the parameters of a Lua function, and returns the base of its registers. There is room.
ALWAYS_INLINE Value *frame_arrange(Value *base, Value *top, const Prototype *prototype) {
    size_t count = prototype->parameter_count;
    for (; top < base + count; top++) {
        top->tag = TAG_NIL;
    }
    if (LIKELY(!prototype->is_vararg)) {
        return base;
    }
    Value *copy = top + HEADER_SLOTS;
    *frame_header(copy) = (FrameHeader){.function = frame_header(base)->function,
                                        .distance = (uint32_t)((char *)copy - (char *)base),
                                        .flags = FRAME_IS_COPY};
    for (size_t i = 0; i < count; i++) {
        value_copy(&copy[i], &base[i]);
    }
    return copy;
}

// The slots that a Lua function needs above its arguments, at most.
static inline size_t frame_demand(const Prototype *prototype) {
    return prototype->frame_size +
           (prototype->is_vararg ? HEADER_SLOTS + prototype->parameter_count : 0);
}

// ---- Protected frames ----

// The frame of pcall, xpcall or the protector starts with its message handler or nil; the callee's
// header comes next. Afterwards the outcome takes the handler's place, before the results.
enum { PROTECTED_HANDLER, PROTECTED_CALLEE };
// Returns from the running protected frame, whose results or error value lie up to the top.
Step protected_return(Thread *thread, int status);
// Closes the next variable that an error has left behind, or returns the error.
Step unwind_continue(Thread *thread);

// ---- Coroutines ----

// The running coroutine has returned, yielded or failed with `count` values on top.
Step coroutine_leave(Thread *thread, int status, int count);
// Suspends the running thread after a hook has asked for it.
Step coroutine_yield_from_hook(Thread *thread);

// ---- Variables to be closed ----

// Whether the slot is the latest that is marked.
static inline bool closing_is_marked(const Thread *thread, const Value *slot) {
    return thread->closing_count &&
           thread->stack + thread->closing[thread->closing_count - 1] == slot;
}
// Unmarks the latest variable, and returns its value.
Value closing_pop(Thread *thread);
// Unmarks the variables from `from` up, moves their values down to `to`, and returns their end.
Value *closing_gather(Thread *thread, const Value *from, Value *to);

// ---- Interrupts and hooks ----

// Serves an interrupt. A Lua function is running, at the start of a block.
void vm_poll(Thread *thread);
void hook_call(Thread *thread);
// Returns where the results are afterwards.
const Value *hook_return(Thread *thread, const Value *results, size_t count);
// Runs count and line hooks for thread->pc. False if one has asked to yield.
bool hook_instruction(Thread *thread);
