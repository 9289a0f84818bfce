// A Level is one C activation that runs Lua code or catches errors.
//
// An error jumps to the innermost Level. Lua frames lie on their thread's stack, so they are still
// whole there: the Level either finds a protected frame among its own, or passes the error on.
#pragma once

#include "vm/runtime/step.h"
#include "vm/trace/hooks.h"

#include <setjmp.h>

typedef enum { LEVEL_CALL, LEVEL_RESUME, LEVEL_CATCH } LevelKind;

typedef struct Level {
    struct Level *outer;
    Thread *interrupted; // The thread that was running when it began.
    Thread *thread;
    size_t entry; // The offset of the first frame header that belongs to it.
    LevelKind kind;
    int status; // Why the last jump came here; in the end, how a coroutine stopped.
    unsigned c_depth;
    unsigned handler_depth; // Message handlers that have failed in a row.
    uint16_t unyieldable;   // The thread's, when it began.
    bool in_hook;           // Likewise.
    bool disturbed;         // The compiled code that it runs must leave.
    uintptr_t native_limit; // For that code; 0 until it has run any.
    uint64_t units_born;    // The JIT's count, when it began.
    void *native_base;      // Its native stack pointer with no Lua frame on it.
    jmp_buf jump;
} Level;

static inline void vm_switch_to(Vm *vm, Thread *thread) {
    vm->running = thread;
    vm->stack_limit = thread->stack_limit;
}

// Whether the level's call has the frame whose header lies at `link`.
static inline bool level_ends_at(const Level *level, const Thread *thread, const Value *link) {
    return thread->stack + level->entry == link && level->thread == thread &&
           level->kind == LEVEL_CALL;
}

// Gives up the running frame, whose header is `link`.
ALWAYS_INLINE void frame_pop(Thread *thread, FrameHeader *link) {
    Vm *vm = thread->vm;
    thread->base = frame_below((Value *)(link + 1));
    thread->pc = link->caller_pc;
    if (UNLIKELY(vm->tracing)) {
        trace_return(thread, link);
    }
}

// Makes `thread` the running one until level_end().
void level_begin(Level *level, Thread *thread, LevelKind kind, const Value *entry);
void level_end(Level *level);
// Runs the step that `start` returns, and all that follows, until STEP_DONE.
void level_run(Level *level, Step (*start)(Thread *thread, size_t argument), size_t argument);
// Takes over after a jump to the level.
Step level_recover(Level *level);
// Makes all compiled code that is in the middle of a call leave when that returns.
void levels_disturb(Vm *vm);
