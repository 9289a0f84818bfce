// The VM and its threads.
#pragma once

#include "vm/gc/gc.h"
#include "vm/runtime/metamethod.h"
#include "vm/runtime/shape.h"
#include "vm/runtime/string.h"

#include <quern/vm.h>
#include <signal.h>

enum {
    MAX_STACK_SLOTS = 2000000,
    MAX_FRAME_VALUES = 1000000 - 16, // What lua_checkstack() grants one C function.
    STACK_SPARE_SLOTS = 12,          // Past stack_limit: for headers, metamethods and messages.
    MAX_C_DEPTH = 200,               // Nested calls from C, resumes and syntax levels.
};

// Where a C function carries on after a yield has discarded its C frame.
typedef struct {
    lua_KFunction function;
    lua_KContext context;
    uint32_t frame; // The C function's base, as an offset into the stack.
    int wanted;
    bool is_protected;
} Continuation;

// LUA_EXTRASPACE bytes lie just before it.
struct lua_State {
    OBJECT_HEADER;
    uint8_t status; // What lua_status() gives.
    bool in_hook;
    uint32_t identity;
    Value *base;           // The running frame's first register or argument.
    Value *top;            // A C function's first free slot, or the end of an open list.
    const Instruction *pc; // The running instruction, saved before anything that can look.
    Vm *vm;
    Value *stack; // Moves when it grows: hold offsets across calls and stack_reserve().
    Value *stack_limit;

    Thread *resumer;      // Set while it runs, or has resumed another.
    struct Level *level;  // The C activation that resumed it.
    uint16_t unyieldable; // Calls in progress that a yield cannot cross.
    uint8_t resume_depth; // How many resumers lie beneath it.
    bool is_wrapped;      // Resumed by a coroutine.wrap function.
    int yielded_count;    // The values on top that it yielded.
    Continuation after_yield;
    Continuation *continuations;
    uint32_t continuation_count;
    uint32_t continuation_capacity;
    uint32_t *closing; // Stack offsets of the variables to be closed, ascending.
    uint32_t closing_count;
    uint32_t closing_capacity;
    QuernNode *context;         // Its calling context while it is suspended,
    QuernNode *resumer_context; // and the context that it was last resumed from,
    uint64_t trace_epoch;       // as of this dump.
    bool yielded_in_block;      // Some frame was in the middle of a basic block.
    struct Watch *watches;      // Activations whose end the tracer waits for, latest first.

    lua_Hook hook;
    volatile sig_atomic_t hook_mask;
    int hook_interval;
    int hook_countdown;
    const Instruction *hooked_pc; // The instruction for which hooks last ran.
    uint32_t hook_frame;          // The offset of the frame for which a hook is running, or 0.
    bool hook_yielded;            // A hook has asked to yield, or the thread has done so.
    uint16_t transfer_first;      // For lua_getinfo's "r", inside call and return hooks.
    uint16_t transfer_count;
    struct Costs *meter; // Set once quern.count() has been called in it.
};

// How many fields the tables from one NEW_TABLE instruction come to have.
typedef struct {
    uint32_t next_free;
    uint8_t field_count;
    uint8_t written_count; // The fields in the constructor.
    uint8_t oversized;     // By how many its half-empty survivors outnumber the others.
    bool compiled;         // Compiled code has the count built in.
} AllocationSite;

typedef struct {
    Native **entries;
    uint32_t mask;
    uint32_t count;
} NativeSet;

// What programs have set through the C API. All zero gives the defaults.
typedef struct {
    bool warnings_on;
    bool warning_continues;
    bool generational;
    bool whole_cycles; // The program has asked for the incremental mode.
    int64_t pause_change;
    int64_t step_multiplier_change;
} ApiSettings;

// Compiled code keeps its address in a register; what it reads most comes first.
struct Vm {
    Nursery nursery;
    // Compiled code leaves when the native stack pointer is below this, so one test finds both
    // deep recursion and an interrupt, which raises it to the maximum.
    volatile uintptr_t native_limit;
    Value *stack_limit; // The running thread's.
    Thread *running;
    QuernNode *volatile context; // nullptr unless traced.
    // During a call from compiled code that neither collects nor raises: what lies between
    // `context` and the running function.
    const struct Tally *volatile tally;
    uint64_t blocks_left;   // Until the next --dump-every-bb part.
    volatile uint32_t line; // For the tracer: the running line, or 0 in a C function.
    volatile Activity activity;
    // The interpreter looks up from a call or a loop once its heat reaches this: 0 on an interrupt.
    volatile uint64_t heat_limit;
    volatile sig_atomic_t interrupted;
    LastCard last_card;
    uint64_t units_born;
    const void **entry; // Where the code for STEP_COMPILED is cached.
    struct Tracing *tracing;
    uint64_t last_trace_epoch; // Of the traces that have ended.
    struct Level *level;       // The innermost C activation that runs Lua code.
    unsigned c_depth;
    uint64_t operations; // Grows by each basic block's length as it starts, if the next is set.
    bool counts_operations;

    QuernVmOptions options;
    Heap *heap;
    struct Jit *jit;
    Thread *main_thread;
    Value registry;
    Table *type_metatables[LUA_NUMTYPES];
    String *metamethod_names[META_NONE];
    String *type_names[LUA_NUMTYPES];
    String *characters[256]; // Every string of one byte.
    String *empty_string;
    struct Permanent *permanents;
    String *memory_message;
    String *handler_message; // For an error that error handling itself cannot get past.
    Native *builtins[64];
    Native *protector; // The hidden frame beneath a call by lua_pcall().
    InternTable strings;
    NativeSet natives;
    uint32_t last_identity;
    AllocationSite *sites;
    uint32_t site_capacity;
    uint32_t free_site;

    // Kept for the C API.
    lua_CFunction panic;
    lua_WarnFunction warn;
    void *warn_data;
    lua_Alloc allocator;
    void *allocator_data;
    ApiSettings settings;
    struct LibraryState *library;    // Caches of the standard library; one block from malloc.
    void (*release_library)(Vm *vm); // If set, vm_close() calls it after the last finalizer.

    Shapes shapes;
};

// Makes running code stop at its next safe point. Async-signal-safe.
static inline void vm_interrupt(Vm *vm) {
    vm->interrupted = true;
    vm->native_limit = UINTPTR_MAX;
    vm->heat_limit = 0;
}

// All of lua_close().
void vm_close(Vm *vm);

// Memory that lasts as long as the VM, zeroed. Raises if there is none.
void *vm_permanent_memory(Vm *vm, size_t size);

// Gives a zeroed thread its stack and root frame. False if memory is short.
bool thread_open(Vm *vm, Thread *thread);
// Collects. Pushes the new thread, which inherits hooks and extra space.
Thread *thread_push_new(Thread *thread);
void thread_release(Thread *thread);
// All of lua_sethook(). Async-signal-safe.
void thread_set_hook(Thread *thread, lua_Hook hook, int mask, int count);
// Whether hooks watch what it runs now. They do not watch themselves, nor finalizers.
static inline bool thread_is_hooked(const Thread *thread) {
    return UNLIKELY(thread->hook_mask) && !thread->in_hook;
}

// Neither collects. The first raises "stack overflow" or a memory error.
void stack_grow(Thread *thread, size_t count);
bool stack_try_grow(Thread *thread, size_t count);
// Raises for the `count` slots that stack_try_grow() has refused.
[[noreturn]] void stack_overflow(Thread *thread, size_t count);
// Gives up the extra room that a stack overflow was handled in, if it is free again.
void stack_shrink(Thread *thread);

// Makes room for `count` slots above the top. A C function starts with LUA_MINSTACK of them.
static inline void stack_reserve(Thread *thread, size_t count) {
    if (UNLIKELY(thread->stack_limit - thread->top < (ptrdiff_t)count)) {
        stack_grow(thread, count);
    }
}
static inline void stack_push(Thread *thread, Value value) {
    Value *slot = thread->top++;
    value_store(slot, value);
}

// Whether the barrier must report stores of old objects too. Constant for the life of the VM.
static inline bool gc_barrier_sees_old(const Vm *vm) {
    return vm->options.collector == QUERN_GC_INCREMENTAL;
}
// Whether a store of this object into one with OBJECT_BARRIER must be reported.
static inline bool gc_must_hear_of(const Vm *vm, const Object *stored) {
    return stored->flags & OBJECT_YOUNG || gc_barrier_sees_old(vm);
}
// For cells, natives, userdata, and a table's slots and metatable. Stacks need none.
static inline void gc_barrier(Vm *vm, void *holder, Value stored) {
    if (is_object(stored) && UNLIKELY(((Object *)holder)->flags & OBJECT_BARRIER) &&
        gc_must_hear_of(vm, stored.as.object)) {
        gc_remember_field(vm, holder);
    }
}

// Call before using a thread from C that may not be the running one: stacks have no barrier, so
// the collector must know which ones to scan. It holds until the next collection, which keeps the
// thread that it was called for, and those in the middle of a call, in that state.
static inline void thread_touch(Thread *thread) {
    if (UNLIKELY(thread->flags & OBJECT_BARRIER)) {
        gc_remember(thread->vm, (Object *)thread);
    }
}
