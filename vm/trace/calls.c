// Keeps vm->context right across calls, errors and coroutines.
#include "vm/runtime/list.h"
#include "vm/trace/hooks.h"

// An activation of a function that --dump-before, --dump-after or --zero-before names.
typedef struct Watch {
    struct Watch *next;
    QuernFunction *function;
    uint64_t serial;
    size_t frame; // The offset of the header that it returns through.
    bool suspended;
} Watch;

static inline void set_context(Vm *vm, QuernNode *context, uint32_t line) {
    vm->line = 0;
    vm->context = context;
    vm->line = line;
}

static inline uint32_t running_line(const Thread *thread) {
    const Prototype *prototype = frame_prototype(thread->base);
    return prototype ? trace_line(prototype, thread->pc) : 0;
}

// ---- Watched functions ----

static void watch(Thread *thread, QuernFunction *function, FrameHeader *link) {
    Tracing *tracing = thread->vm->tracing;
    size_t frame = (size_t)((Value *)link - thread->stack);
    // A chain of tail calls is one activation of each function in it.
    for (const Watch *known = thread->watches; known && known->frame == frame;
         known = known->next) {
        if (known->function == function) {
            return;
        }
    }
    tracing->is_in_block = true;
    quern_watched_entering(tracing->tracer, function);
    tracing->is_in_block = false;
    Watch *added = must_have(malloc(sizeof *added));
    *added = (Watch){thread->watches, function, tracing->serial, frame, false};
    thread->watches = added;
    link->flags |= FRAME_WATCHED;
}

static void suspend_watches(const Thread *thread, bool suspended) {
    const Tracing *tracing = thread->vm->tracing;
    for (Watch *known = thread->watches; known; known = known->next) {
        if (tracing && tracing->serial == known->serial && known->suspended != suspended) {
            quern_watched_suspended(known->function, known->suspended = suspended);
        }
    }
}

void trace_end_watches(Thread *thread, const Value *lowest) {
    const Tracing *tracing = thread->vm->tracing;
    if (thread->watches && thread->watches->suspended) {
        suspend_watches(thread, false);
    }
    while (thread->watches && thread->stack + thread->watches->frame >= lowest) {
        Watch ended = *thread->watches;
        free(thread->watches);
        thread->watches = ended.next;
        if (tracing && tracing->serial == ended.serial) {
            quern_watched_left(tracing->tracer, ended.function);
        }
    }
}

void trace_forget_watches(Thread *thread) {
    for (Watch *next; thread->watches; thread->watches = next) {
        next = thread->watches->next;
        free(thread->watches);
    }
}

// ---- Calls and errors ----

void trace_call(Thread *thread, Object *callee, FrameHeader *link, bool has_site) {
    Vm *vm = thread->vm;
    QuernTracer *tracer = vm->tracing->tracer;
    vm->activity = ACTIVITY_COUNTING;
    QuernFunction *function = traced_function(thread, callee)->function;
    if (UNLIKELY(function->watched)) {
        watch(thread, function, link);
    }
    QuernNode *context;
    if (has_site) {
        const Prototype *caller = frame_closure(thread->base)->prototype;
        uint32_t site = caller->traced->probes[thread->pc - caller->code].index;
        context = quern_call(tracer, vm->context, site, function);
    } else {
        context = quern_call_from_line(tracer, vm->context, vm->line, function, 1);
    }
    set_context(vm, context, 0);
    vm->activity = ACTIVITY_PROGRAM;
}

void trace_return(Thread *thread, const FrameHeader *link) {
    thread->vm->activity = ACTIVITY_COUNTING;
    set_context(thread->vm, link->caller_context, running_line(thread));
    if (UNLIKELY(link->flags & FRAME_WATCHED)) {
        thread->vm->tracing->is_in_block = true;
        trace_end_watches(thread, (const Value *)link);
        thread->vm->tracing->is_in_block = false;
    }
    thread->vm->activity = ACTIVITY_PROGRAM;
}

void trace_unwind(Thread *thread, const Value *base) {
    Vm *vm = thread->vm;
    QuernNode *context = trace_take_back(thread, base);
    trace_end_watches(thread, base);
    set_context(vm, context, 0);
}

// ---- Coroutines ----

void trace_mark_frames(const Thread *thread, QuernNode *context) {
    QuernTracer *tracer = thread->vm->tracing->tracer;
    QuernNode *last = nullptr;
    for (Frame frame = frame_running(thread);; frame = frame_caller(&frame)) {
        if (context && context != last) {
            quern_mark_active(tracer, last = context);
        }
        if (frame_is_root(&frame)) {
            return;
        }
        context = frame.link->caller_context;
    }
}

static QuernCallPlace place_of_call(Thread *thread, const FrameHeader *link) {
    Prototype *caller = frame_prototype(frame_below((const Value *)(link + 1)));
    if (!caller) {
        return (QuernCallPlace){};
    }
    const Probe *probes = traced_prototype(thread->vm, caller)->probes;
    return link->kind == FRAME_CALL
               ? (QuernCallPlace){true, probes[link->caller_pc - caller->code].index}
               : (QuernCallPlace){false, trace_line(caller, link->caller_pc)};
}

// Moves the contexts of all frames below the running context, outermost first.
static void rebase(Thread *thread) {
    Vm *vm = thread->vm;
    QuernTracer *tracer = vm->tracing->tracer;
    HeaderList *links = &vm->tracing->links;
    for (Frame frame = frame_running(thread); !frame_is_root(&frame);
         frame = frame_caller(&frame)) {
        LIST_PUSH(*links, frame.link);
    }
    // Frames from before this trace have no contexts yet.
    bool has_contexts = thread->trace_epoch >= vm->tracing->serial;
    QuernNode *context = vm->context;
    while (links->count--) {
        FrameHeader *link = links->items[links->count];
        QuernNode *old_caller = link->caller_context;
        QuernNode *old =
            links->count ? links->items[links->count - 1]->caller_context : thread->context;
        link->caller_context = context;
        if (link->function == (Object *)vm->protector) {
            continue;
        }
        QuernCallPlace place = place_of_call(thread, link);
        context = has_contexts && (link->flags & FRAME_TAIL_CALLED)
                      ? quern_rebase(tracer, old, old_caller, context, place)
                      : quern_reenter(tracer, context, place,
                                      traced_function(thread, link->function)->function);
    }
    links->count = 0;
    thread->context = context;
}

void trace_resume(Thread *thread) {
    Vm *vm = thread->vm;
    vm->activity = ACTIVITY_COUNTING;
    if (thread->resumer_context != vm->context || thread->trace_epoch < vm->tracing->serial) {
        rebase(thread);
    } else if (thread->trace_epoch != vm->tracing->epoch) {
        trace_mark_frames(thread, thread->context);
    }
    trace_switch_pending(thread, true);
    suspend_watches(thread, false);
    thread->resumer_context = vm->context;
    set_context(vm, thread->context, 0);
    vm->activity = ACTIVITY_PROGRAM;
}

void trace_suspend(Thread *thread, int status) {
    Vm *vm = thread->vm;
    if (status > LUA_YIELD) {
        trace_unwind(thread, thread->stack + HEADER_SLOTS);
    }
    suspend_watches(thread, true);
    thread->context = vm->context;
    if (status == LUA_YIELD) {
        trace_switch_pending(thread, false);
    }
    thread->trace_epoch = vm->tracing->epoch;
    set_context(vm, thread->resumer_context, 0);
}
