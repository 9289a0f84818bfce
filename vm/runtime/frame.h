// Call frames. All the state of a call lies on its thread's stack:
//
//     | header | arguments, then registers ... | header | ...
//              ^ base
//
// A vararg function copies its header and fixed parameters above the arguments, and runs there.
#pragma once

#include "vm/bytecode/prototype.h"
#include "vm/runtime/state.h"

// Who made the call, and so what happens when it returns.
typedef enum : uint8_t {
    FRAME_CALL,       // A call instruction.
    FRAME_METAMETHOD, // Any other instruction, which the result then finishes.
    FRAME_FROM_C,
    FRAME_PROTECTED, // pcall, xpcall or the protector.
    FRAME_CLOSING,   // The same, calling __close while it handles an error.
    FRAME_COROUTINE,
    FRAME_ROOT, // Beneath all others; it has no function.
} FrameKind;

enum {
    FRAME_IS_COPY = 1, // A vararg function's second header; `distance` leads to the first.
    FRAME_TAIL_CALLED = 2,
    FRAME_BY_HOOK = 4,
    FRAME_BY_COLLECTOR = 8, // A finalizer.
    FRAME_WATCHED = 16,     // The tracer wants to hear of its return.
    FRAME_PROTECTS = 32,    // pcall, xpcall or the protector: errors stop here.
    FRAME_UNWINDING = 64,   // The same, while it closes variables after an error.
};

typedef struct [[gnu::may_alias]] {
    Object *function;             // A Closure or a Native.
    QuernNode *caller_context;    // Valid only while traced.
    const Instruction *caller_pc; // Valid if the caller is a Lua function.
    uint32_t distance;            // In bytes, down to the caller's base.
    FrameKind kind;
    uint8_t flags;
    uint16_t pending; // For __concat: the operands that are left.
} FrameHeader;

enum { HEADER_SLOTS = 2 };
static_assert(sizeof(FrameHeader) == HEADER_SLOTS * sizeof(Value), "a call leaves two registers");

static inline FrameHeader *frame_header(const Value *base) {
    return (FrameHeader *)base - 1;
}
static inline Value *frame_below(const Value *base) {
    return (Value *)((char *)base - frame_header(base)->distance);
}
// Where the call put its arguments: the same as `base`, except in a vararg function.
static inline Value *frame_origin(Value *base) {
    return frame_header(base)->flags & FRAME_IS_COPY ? frame_below(base) : base;
}
static inline Closure *frame_closure(const Value *base) {
    return (Closure *)frame_header(base)->function;
}
// nullptr for a C function and for the root.
static inline Prototype *frame_prototype(const Value *base) {
    Object *function = frame_header(base)->function;
    return function && function->tag == TAG_CLOSURE ? ((Closure *)function)->prototype : nullptr;
}
// Of a vararg function. The values end just below its header.
static inline size_t frame_vararg_count(const Value *base, const Prototype *prototype) {
    return frame_header(base)->distance / sizeof(Value) - HEADER_SLOTS - prototype->parameter_count;
}

// A cursor over a thread's frames, from the running one down.
typedef struct {
    Value *base;
    Value *end;            // Where the next frame's header, or the top, is.
    const Instruction *pc; // The running instruction, in a Lua function.
    FrameHeader *link;     // The header that tells how it was called.
} Frame;

static inline Frame frame_running(const Thread *thread) {
    return (Frame){thread->base, thread->top, thread->pc, frame_header(frame_origin(thread->base))};
}
static inline bool frame_is_root(const Frame *frame) {
    return frame->link->kind == FRAME_ROOT;
}
// Not for the root. The debug interface skips frames whose function is vm->protector.
static inline Frame frame_caller(const Frame *frame) {
    Value *base = frame_below((Value *)(frame->link + 1));
    return (Frame){base, (Value *)frame->link, frame->link->caller_pc,
                   frame_header(frame_origin(base))};
}

// From here to its end, every slot of a Lua frame holds a value.
static inline unsigned frame_dense_start(const Prototype *prototype, const Instruction *pc) {
    int open_list = instruction_open_list(pc);
    return open_list < 0 ? prototype->frame_size : (unsigned)open_list;
}

// Whether a Lua frame's register holds a value. The others hold stale bits: never read them.
bool frame_register_is_valid(const Frame *frame, unsigned index);
