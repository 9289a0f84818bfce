// Starting and ending a trace, and what the tracer asks of the VM meanwhile.
#include "vm/jit/jit.h"
#include "vm/runtime/level.h"
#include "vm/trace/hooks.h"
#include "vm/trace/tally.h"

#include <stdio.h>

static void locate(void *data, const void *signal_context, QuernLocation *location) {
    const Vm *vm = data;
    const Tracing *tracing = vm->tracing;
    *location = (QuernLocation){.node = vm->context, .line = vm->line, .event = QUERN_NS};
    if (!tracing || jit_locate(vm, signal_context, location)) {
        return;
    }
    location->node = tally_find_context(vm, vm->tally, vm->context);
    location->is_counting = vm->activity == ACTIVITY_COUNTING;
    if (vm->activity == ACTIVITY_ALLOC) {
        location->callee = tracing->alloc;
        location->event = QUERN_ALLOC_NS;
    } else if (vm->activity == ACTIVITY_REALLOC) {
        location->callee = tracing->realloc;
        location->event = QUERN_REALLOC_NS;
    }
}

// A waiting thread's topmost context is among those of the thread that it called or resumed.
static void mark_resumers(const Thread *thread, QuernNode *context) {
    for (; thread; thread = thread->resumer, context = nullptr) {
        trace_mark_frames(thread, nullptr);
        trace_withhold_pending(thread, context);
    }
}

static void list_active(void *data, QuernTracer *tracer) {
    Vm *vm = data;
    vm->tracing->epoch++;
    quern_mark_active(tracer, vm->context);
    mark_resumers(vm->running, vm->tracing->is_in_block ? vm->context : nullptr);
    for (const Level *level = vm->level; level; level = level->outer) {
        if (level->interrupted != level->thread) {
            mark_resumers(level->interrupted, nullptr);
        }
    }
}

static void request_safe_point(void *vm) {
    vm_interrupt(vm);
}

static bool write_code(void *vm, int descriptor) {
    return jit_write_code(vm, descriptor);
}

QuernTracer *quern_vm_trace(lua_State *state, const QuernOptions *options, const char *command,
                            QuernError *error) {
    static const QuernEventName events[EVENT_END - QUERN_STANDARD_EVENTS] = {
        {"CacheMisses", "Inline-cache misses"},
        {"Lookups", "Full look-ups of fields and methods"},
        {"Exits", "Exits from compiled code"},
        {"CompileNs", "Time compiling (ns)"},
        {"StackGrowths", "Growths of a Lua stack"},
        {"SurvivedBytes", "Bytes allocated here that a collection found alive (sampled)"},
        {"PromotedBytes", "Bytes allocated here that left the nursery (sampled)"},
        {"CallExits", "Exits to a function that is not compiled"},
        {"ReturnExits", "Exits to a caller that is not compiled"},
        {"PathExits", "Exits to a path that is not compiled"},
        {"DiscardExits", "Exits from code that has been discarded"},
        {"RuntimeExits", "Exits for what only the interpreter does"},
        {"Discards", "Compiled functions discarded for a broken assumption"},
    };
    static const char *const interpreter[] = {"interpret", "drive", "frame_enter", nullptr};
    Vm *vm = state->vm;
    if (vm->tracing || vm->level) {
        snprintf(error->message, sizeof error->message, "the state is %s",
                 vm->tracing ? "already traced" : "running a function");
        return nullptr;
    }
    QuernTracer *tracer = quern_open(options,
                                     &(QuernRuntime){.command = command,
                                                     .events = events,
                                                     .event_count = sizeof events / sizeof *events,
                                                     .data = vm,
                                                     .locate = locate,
                                                     .list_active = list_active,
                                                     .request_safe_point = request_safe_point,
                                                     .blocks_left = &vm->blocks_left,
                                                     .interpreter_functions = interpreter,
                                                     .write_code = write_code},
                                     error);
    if (!tracer) {
        return nullptr;
    }
    Tracing *tracing = must_have(calloc(1, sizeof *tracing));
    tracing->tracer = tracer;
    tracing->serial = tracing->epoch = vm->last_trace_epoch + 1;
    tracing->block_interval = quern_block_interval(tracer);
    trace_describe_runtime(tracing);
    jit_invalidate_all(vm);
    if (quern_code_path(tracer)) {
        jit_keep_code(vm);
    }
    vm->line = 0;
    vm->context = quern_root(tracer);
    __atomic_store_n(&vm->tracing, tracing, __ATOMIC_RELEASE);
    gc_restart_sampling(vm);
    return tracer;
}

void trace_safe_point(Thread *thread) {
    thread->vm->line = trace_line(frame_prototype(thread->base), thread->pc);
    quern_safe_point(thread->vm->tracing->tracer);
}

void trace_abandon_frames(Vm *vm) {
    vm->line = 0;
    vm->context = quern_root(vm->tracing->tracer);
}

bool quern_vm_finish_trace(lua_State *state, QuernSummary *summary, QuernError *error) {
    Vm *vm = state->vm;
    Tracing *tracing = vm->tracing;
    if (!tracing) {
        snprintf(error->message, sizeof error->message, "the state is not traced");
        return false;
    }
    bool written = quern_close(tracing->tracer, summary, error);
    vm->tracing = nullptr;
    vm->context = nullptr;
    gc_restart_sampling(vm);
    vm->last_trace_epoch = tracing->epoch;
    jit_invalidate_all(vm);
    free(tracing->links.items);
    source_paths_free(&tracing->paths);
    free(tracing);
    return written;
}

void quern_vm_on_trace_end(lua_State *state,
                           void (*report)(const QuernSummary *summary, const QuernError *error)) {
    if (state->vm->tracing) {
        state->vm->tracing->report = report;
    }
}

void trace_close(Vm *vm) {
    void (*report)(const QuernSummary *, const QuernError *) = vm->tracing->report;
    QuernSummary summary;
    QuernError error;
    bool written = quern_vm_finish_trace(vm->main_thread, &summary, &error);
    if (report) {
        report(&summary, written ? nullptr : &error);
    }
}
