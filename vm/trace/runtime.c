// The runtime's own work, as frames beneath the line that caused it.
#include "vm/trace/hooks.h"
#include "vm/trace/tally.h"

// gc_alloc and gc_realloc count events and bytes.
enum { COUNTER_EVENTS, COUNTER_BYTES };

static QuernFunction *describe(QuernTracer *tracer, const char *name, const QuernStaticCost *costs,
                               uint32_t count) {
    return quern_function(tracer, &(QuernFunctionInfo){.name = name,
                                                       .file = "[runtime]",
                                                       .object = quern_code_path(tracer),
                                                       .counter_count = count,
                                                       .costs = costs,
                                                       .cost_count = count});
}

static QuernFunction *describe_counting(QuernTracer *tracer, const char *name, QuernEvent events,
                                        QuernEvent bytes) {
    const QuernStaticCost costs[] = {{.counter = COUNTER_EVENTS, .event = events, .amount = 1},
                                     {.counter = COUNTER_BYTES, .event = bytes, .amount = 1}};
    return describe(tracer, name, costs, 2);
}

void trace_describe_runtime(Tracing *tracing) {
    QuernTracer *tracer = tracing->tracer;
    tracing->alloc = describe_counting(tracer, "gc_alloc", QUERN_ALLOCS, QUERN_BYTES);
    tracing->compile = describe(tracer, "jit_compile", nullptr, 0);
    tracing->realloc = describe_counting(tracer, "gc_realloc", QUERN_REALLOCS, QUERN_REALLOC_BYTES);
    tracing->collections[COLLECTION_MINOR] = describe(tracer, "gc_mark_minor", nullptr, 0);
    tracing->collections[COLLECTION_MAJOR] = describe(tracer, "gc_mark_major", nullptr, 0);
    static const char *const phases[PHASE_COUNT] = {"gc_roots",   "gc_remembered_set", "gc_copy",
                                                    "gc_mark",    "gc_weak",           "gc_sweep",
                                                    "gc_compact", "gc_finalizers"};
    for (size_t phase = 0; phase < PHASE_COUNT; phase++) {
        tracing->phases[phase] = describe(tracer, phases[phase], nullptr, 0);
    }
}

static inline QuernNode *running_context(const Vm *vm) {
    return vm->tally ? tally_context(vm, vm->tally, vm->context) : vm->context;
}

static inline QuernNode *beneath_line(Vm *vm, QuernFunction *function, uint64_t calls) {
    return quern_call_from_line(vm->tracing->tracer, running_context(vm), vm->line, function,
                                calls);
}

static inline void count(Vm *vm, QuernFunction *function, uint64_t events, size_t bytes) {
    Activity activity = vm->activity;
    vm->activity = ACTIVITY_COUNTING;
    QuernNode *node = beneath_line(vm, function, events);
    node->counters[COUNTER_EVENTS] += events;
    node->counters[COUNTER_BYTES] += bytes;
    vm->activity = activity;
}

void trace_allocation(Vm *vm, size_t size) {
    count(vm, vm->tracing->alloc, 1, size);
}

void trace_buffer(Vm *vm, size_t size) {
    count(vm, vm->tracing->alloc, 0, size);
}

void trace_reallocation(Vm *vm, size_t copied) {
    count(vm, vm->tracing->realloc, 1, copied);
}

void trace_collection_begins(Vm *vm, CollectionKind kind) {
    Tracing *tracing = vm->tracing;
    if (!tracing) {
        return;
    }
    QuernNode *node;
    if (vm->activity == ACTIVITY_PROGRAM) {
        node = beneath_line(vm, tracing->collections[kind], 1);
    } else {
        node =
            beneath_line(vm, vm->activity == ACTIVITY_ALLOC ? tracing->alloc : tracing->realloc, 0);
        node = quern_call_from_line(tracing->tracer, node, 0, tracing->collections[kind], 1);
    }
    tracing->collection = node;
    tracing->collection_event = kind == COLLECTION_MINOR ? QUERN_MINOR_NS : QUERN_MAJOR_NS;
    quern_span_begin(tracing->tracer, node, tracing->collection_event);
}

static void end_phase(Tracing *tracing) {
    if (tracing->in_phase) {
        quern_span_end(tracing->tracer);
    }
    tracing->in_phase = false;
}

void trace_phase(Vm *vm, CollectionPhase phase) {
    Tracing *tracing = vm->tracing;
    if (tracing) {
        QuernNode *node = quern_call_from_line(tracing->tracer, tracing->collection, 0,
                                               tracing->phases[phase], 1);
        end_phase(tracing);
        quern_span_begin(tracing->tracer, node, tracing->collection_event);
        tracing->in_phase = true;
    }
}

void trace_collection_ends(Vm *vm) {
    if (vm->tracing) {
        end_phase(vm->tracing);
        quern_span_end(vm->tracing->tracer);
        quern_note_heap(vm->tracing->tracer, gc_bytes_in_use(vm));
    }
}

QuernLocation trace_finalizers_begin(Vm *vm) {
    QuernLocation interrupted = {.node = vm->context, .line = vm->line};
    if (vm->tracing) {
        QuernNode *node = beneath_line(vm, vm->tracing->phases[PHASE_FINALIZERS], 1);
        vm->line = 0;
        vm->context = node;
    }
    return interrupted;
}

void trace_finalizers_end(Vm *vm, QuernLocation interrupted) {
    if (vm->tracing && interrupted.node) {
        // A finalizer may have asked for a dump.
        quern_mark_active(vm->tracing->tracer, interrupted.node);
        vm->context = interrupted.node;
        vm->line = interrupted.line;
    }
}

void trace_compilation_begins(Vm *vm) {
    QuernNode *node = beneath_line(vm, vm->tracing->compile, 0);
    quern_span_begin(vm->tracing->tracer, node, (QuernEvent)EVENT_COMPILE_NS);
}

void trace_compilation_ends(Vm *vm) {
    quern_span_end(vm->tracing->tracer);
}

void trace_event(Vm *vm, VmEvent event, int64_t amount) {
    Activity activity = vm->activity;
    vm->activity = ACTIVITY_COUNTING;
    quern_add(vm->tracing->tracer, running_context(vm), vm->line, (QuernEvent)event, amount);
    vm->activity = activity;
}
