// Opening and closing a tracer.
#include "tracer/tracer.h"

#include "tracer/text.h"

#include <string.h>
#include <unistd.h>

QuernTracer *volatile tracer_current;

static const QuernEventName standard_events[QUERN_STANDARD_EVENTS] = {
    [QUERN_NS] = {"Ns", "Time (ns)"},
    [QUERN_ALLOC_NS] = {"AllocNs", "Allocation time (ns)"},
    [QUERN_REALLOC_NS] = {"ReallocNs", "Realloc time (ns)"},
    [QUERN_MINOR_NS] = {"MinorNs", "Minor collection time (ns)"},
    [QUERN_MAJOR_NS] = {"MajorNs", "Major collection time (ns)"},
    [QUERN_OPS] = {"Ops", "Bytecode operations"},
    [QUERN_BLOCKS] = {"Blocks", "Basic blocks"},
    [QUERN_ALLOCS] = {"Allocs", "Objects allocated"},
    [QUERN_BYTES] = {"Bytes", "Bytes allocated"},
    [QUERN_REALLOCS] = {"Reallocs", "Growths"},
    [QUERN_REALLOC_BYTES] = {"ReallocBytes", "Bytes copied by growths"},
};

static const QuernEventName stack_events[STACK_EVENTS] = {
    [STACK_GENERATED_NS] = {"GeneratedNs", "Time in generated code (ns)"},
    [STACK_INTERPRETER_NS] = {"InterpreterNs", "Time in the interpreter (ns)"},
    [STACK_SAMPLES] = {"Samples", "Samples taken"},
};

static FlatProfile *new_profile(QuernTracer *tracer) {
    size_t first = tracer->first_stack_event = QUERN_STANDARD_EVENTS + tracer->runtime.event_count;
    QuernEventName *events =
        tracer_arena_allocate(&tracer->functions.arena, (first + STACK_EVENTS) * sizeof *events);
    memcpy(events, standard_events, sizeof standard_events);
    for (size_t event = QUERN_STANDARD_EVENTS; event < first; event++) {
        events[event] = tracer->runtime.events[event - QUERN_STANDARD_EVENTS];
    }
    memcpy(events + first, stack_events, sizeof stack_events);
    return flat_profile_new(events, first + (tracer->options->stacks ? STACK_EVENTS : 0),
                            tracer->options->dump_instructions);
}

static QuernTracer *new_tracer(const QuernOptions *options, const QuernRuntime *runtime) {
    QuernTracer *tracer = tracer_map(sizeof *tracer);
    TracerArena *arena = &tracer->functions.arena;
    tracer->pid = getpid();
    tracer->thread = gettid();
    tracer->options = tracer_options_copy(options);
    tracer->collecting = options->collect_at_start;
    tracer->instrumented = options->instrument_at_start;
    for (const OptionRule *rule = options->rules; rule; rule = rule->next) {
        tracer->has_toggle_rules |= rule->kind == RULE_TOGGLE_COLLECT;
    }
    tracer->runtime = *runtime;
    tracer->runtime.command = tracer_arena_string(arena, runtime->command ? runtime->command : "");
    tracer->profile = new_profile(tracer);
    tracer->scratch_costs =
        tracer_arena_allocate(arena, tracer->profile->event_count * sizeof(uint64_t));
    tracer->functions.options = tracer->options;
    tracer->functions.profile = tracer->profile;
    tracer_restart_countdown(tracer);
    context_tree_start(&tracer->tree, tracer->paths.zeros);
    return tracer;
}

static void free_tracer(QuernTracer *tracer) {
    tracer_current = nullptr;
    timing_stop(tracer);
    if (tracer->output) {
        trace_output_abandon(tracer->output);
    }
    live_publisher_close(&tracer->live);
    tracer_buffer_free(&tracer->unpublished);
    timing_free(tracer);
    harvest_free(&tracer->harvest);
    paths_free(&tracer->paths);
    context_tree_free(&tracer->tree);
    function_set_free(&tracer->functions);
    flat_profile_free(tracer->profile);
    quern_options_free(tracer->options);
    tracer_unmap(tracer, sizeof *tracer);
}

QuernTracer *quern_open(const QuernOptions *options, const QuernRuntime *runtime,
                        QuernError *error) {
    if (tracer_current) {
        tracer_fail(error, "a tracer is already open in this process");
        return nullptr;
    }
    TraceOutput *output = trace_output_open(options, getpid(), error);
    if (!output) {
        return nullptr;
    }
    QuernTracer *tracer = new_tracer(options, runtime);
    tracer->output = output;
    live_publisher_open(&tracer->live, tracer->pid, tracer->runtime.command,
                        trace_output_path(output), LIVE_NANOSECONDS);
    steering_publish_status(tracer);
    tracer_enter(tracer);
    tracer_current = tracer;
    bool keeps_code = options->dump_instructions && runtime->write_code;
    if ((keeps_code && !code_file_open(&tracer->code_file, output, error)) ||
        !timing_start(tracer, error)) {
        trace_output_close(output, nullptr);
        tracer->output = nullptr;
        free_tracer(tracer);
        return nullptr;
    }
    tracer_leave(tracer);
    return tracer;
}

bool quern_close(QuernTracer *tracer, QuernSummary *summary, QuernError *error) {
    tracer_enter(tracer);
    tracer_finish(tracer);
    tracer_release_signals(tracer);
    if (summary) {
        *summary = tracer->summary;
    }
    bool written = !tracer->failed || tracer_fail(error, "%s", tracer->error.message);
    free_tracer(tracer);
    return written;
}

const char *quern_code_path(const QuernTracer *tracer) {
    return tracer->code_file.is_open ? tracer->code_file.destination.path : nullptr;
}

void quern_code_change_begin(QuernTracer *tracer) {
    tracer_enter(tracer);
}

void quern_code_change_end(QuernTracer *tracer) {
    tracer->code_file.has_changed = tracer->code_file.is_open;
    tracer_leave(tracer);
}

QuernFunction *quern_function(QuernTracer *tracer, const QuernFunctionInfo *info) {
    tracer_enter(tracer);
    TracedFunction *function = function_set_intern(&tracer->functions, info);
    tracer_leave(tracer);
    return &function->head;
}
