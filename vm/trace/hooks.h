// How the VM reports to libquern. Call these only while vm->tracing is set; none of them collects.
#pragma once

#include "vm/debug/errors.h"
#include "vm/runtime/frame.h"
#include "vm/runtime/list.h"

// Where an instruction counts, in the context node of its function.
typedef struct {
    uint32_t block; // 1 + the counter of the block that it starts, or 0.
    // A call's site, an allocation's counter, or a field's counter of cache misses. The counter
    // after a table's counts its trace_learned_bytes().
    uint32_t index;
} Probe;

typedef struct TracedFunction {
    QuernFunction *function;
    uint32_t inline_id; // The function's id; if it is watched, one that no edge ever has.
    bool is_anonymous;  // A C function that no module names.
    uint64_t serial;    // It is void once the tracer that made it has closed.
    Probe probes[];
} TracedFunction;

// The VM's own events, for "why is this slow?".
typedef enum {
    EVENT_CACHE_MISSES = QUERN_STANDARD_EVENTS,
    EVENT_LOOKUPS,
    EVENT_EXITS,
    EVENT_COMPILE_NS,
    EVENT_STACK_GROWTHS,
    EVENT_SURVIVED_BYTES,
    EVENT_PROMOTED_BYTES,
    EVENT_CALL_EXITS, // These five divide EVENT_EXITS.
    EVENT_RETURN_EXITS,
    EVENT_PATH_EXITS,
    EVENT_DISCARD_EXITS,
    EVENT_RUNTIME_EXITS,
    EVENT_DISCARDS,
    EVENT_END,
} VmEvent;

typedef enum { COLLECTION_MINOR, COLLECTION_MAJOR } CollectionKind;
typedef enum {
    PHASE_ROOTS,
    PHASE_REMEMBERED_SET,
    PHASE_COPY,
    PHASE_MARK,
    PHASE_WEAK,
    PHASE_SWEEP,
    PHASE_COMPACT,
    PHASE_FINALIZERS,
    PHASE_COUNT,
} CollectionPhase;

typedef LIST(FrameHeader *) HeaderList;

// The last chunk name that was turned into a path, and that path.
typedef struct {
    char *source;
    char *path;
} SourcePaths;

typedef struct Tracing {
    QuernTracer *tracer;
    uint64_t serial;  // Its first epoch; later traces have higher ones.
    uint64_t epoch;   // Grows at every dump.
    HeaderList links; // Scratch space.
    uint64_t block_interval;
    bool is_in_block; // A dump comes from a call or a return, not from between two blocks.
    QuernFunction *alloc;
    QuernFunction *realloc;
    QuernFunction *compile;
    QuernFunction *collections[2];
    QuernFunction *phases[PHASE_COUNT];
    QuernNode *collection; // The one in progress.
    QuernEvent collection_event;
    bool in_phase;
    void (*report)(const QuernSummary *summary, const QuernError *error);
    uint32_t string_functions, last_string_function; // How many are distinct; the newest one's id.
    SourcePaths paths;
} Tracing;

// ---- Functions ----

// "fib", or "function [list.lua:12]" if it has no name. May be called while not tracing.
void prototype_display_name(const Prototype *prototype, char *name, size_t size);
// A file's path is made absolute, so that viewers find the source from anywhere.
const char *source_path(SourcePaths *paths, const String *source, char buffer[CHUNK_ID_SIZE]);
void source_paths_free(SourcePaths *paths);
TracedFunction *trace_describe_prototype(Vm *vm, Prototype *prototype);
TracedFunction *trace_describe_native(Thread *thread, Native *native);

static inline bool trace_is_described(const Vm *vm, const TracedFunction *traced) {
    return traced && traced->serial == vm->tracing->serial;
}

static inline TracedFunction *traced_prototype(Vm *vm, Prototype *prototype) {
    TracedFunction *traced = prototype->traced;
    return LIKELY(trace_is_described(vm, traced)) ? traced
                                                  : trace_describe_prototype(vm, prototype);
}

static inline TracedFunction *traced_function(Thread *thread, Object *function) {
    if (function->tag == TAG_CLOSURE) {
        return traced_prototype(thread->vm, ((Closure *)function)->prototype);
    }
    TracedFunction *traced = ((Native *)function)->traced;
    return LIKELY(trace_is_described(thread->vm, traced))
               ? traced
               : trace_describe_native(thread, (Native *)function);
}

static inline uint32_t trace_line(const Prototype *prototype, const Instruction *pc) {
    return prototype->lines ? (uint32_t)prototype->lines[pc - prototype->code] : 0;
}

// ---- The interpreter's counting ----

// Counts the block that thread->pc starts, if it starts one.
static inline void trace_block(Thread *thread, Prototype *prototype) {
    Vm *vm = thread->vm;
    uint32_t block = traced_prototype(vm, prototype)->probes[thread->pc - prototype->code].block;
    vm->line = trace_line(prototype, thread->pc);
    if (block) {
        if (vm->tracing->block_interval && vm->blocks_left-- == 0) {
            vm->blocks_left = vm->tracing->block_interval - 1;
            quern_interval_elapsed(vm->tracing->tracer);
        }
        vm->context->counters[block - 1]++;
    }
}

// By how much the instruction's tables are larger than their constructor asks.
size_t trace_learned_bytes(const Vm *vm, const Instruction *pc);
void trace_allocating_instruction(Vm *vm, const Prototype *prototype, const Instruction *pc);

static inline void trace_instruction(Vm *vm, const Prototype *prototype, const Instruction *pc) {
    vm->line = trace_line(prototype, pc);
    if (opcode_info[pc->opcode].effects & ALLOCATES) {
        trace_allocating_instruction(vm, prototype, pc);
    }
}

// ---- Calls ----

// The running frame calls `callee`, which will return through `link`. A call instruction has a
// site.
void trace_call(Thread *thread, Object *callee, FrameHeader *link, bool has_site);
// The caller of `link` is running again.
void trace_return(Thread *thread, const FrameHeader *link);
// An error discards the frames above `base`, which becomes the running one.
void trace_unwind(Thread *thread, const Value *base);
// The running coroutine carries on, under the context of its resumer.
void trace_resume(Thread *thread);
// It stops with `status`, and its resumer carries on.
void trace_suspend(Thread *thread, int status);
// The activations from `lowest` up are over. These two may be called while not tracing.
void trace_end_watches(Thread *thread, const Value *lowest);
void trace_forget_watches(Thread *thread);
// Marks the contexts of the thread's frames as active; `context` is that of the topmost.
void trace_mark_frames(const Thread *thread, QuernNode *context);

// ---- Operations that were counted with their block, but have yet to run ----

// For the frames above `base`. Returns the context of that frame.
QuernNode *trace_take_back(Thread *thread, const Value *base);
// Takes them from a coroutine that yields, or gives them back under its new resumer.
void trace_switch_pending(Thread *thread, bool resumes);
// Moves them into the next part. `context` is the topmost frame's, or nullptr to pass over that
// one.
void trace_withhold_pending(const Thread *thread, QuernNode *context);

// ---- Runtime work, which appears under the running line ----

void trace_allocation(Vm *vm, size_t size);
// More bytes for the object that was just counted.
void trace_buffer(Vm *vm, size_t size);
void trace_reallocation(Vm *vm, size_t copied);
// The time between these two is Ns and CompileNs. No call is counted, so the tiers agree.
void trace_compilation_begins(Vm *vm);
void trace_compilation_ends(Vm *vm);
void trace_event(Vm *vm, VmEvent event, int64_t amount);
// May be called while not tracing.
static inline void trace_look_up(Vm *vm) {
    if (UNLIKELY(vm->tracing)) {
        trace_event(vm, EVENT_LOOKUPS, 1);
    }
}
// Describes gc_alloc and its like.
void trace_describe_runtime(Tracing *tracing);

// ---- Collections; these may be called while not tracing ----

void trace_collection_begins(Vm *vm, CollectionKind kind);
// It lasts until the next phase, or the end of the collection.
void trace_phase(Vm *vm, CollectionPhase phase);
void trace_collection_ends(Vm *vm);
// Finalizers are called from a frame of their own. The first returns what the second needs.
QuernLocation trace_finalizers_begin(Vm *vm);
void trace_finalizers_end(Vm *vm, QuernLocation interrupted);

// ---- The trace ----

void trace_safe_point(Thread *thread);
// The state is being closed from within a call, which will never return.
void trace_abandon_frames(Vm *vm);
void trace_close(Vm *vm);
