#include "tiny.h"

#include <stdio.h>
#include <stdlib.h>

static QuernTracer *tracer;
static QuernFunction *allocator, *collector;
static volatile QuernLocation here; // The sampling handler reads it.
static uint64_t blocks_left;

static void locate(void *data, const void *signal_context, QuernLocation *location) {
    (void)data, (void)signal_context;
    *location = here;
}

void trace_open(int count, char **arguments) {
    QuernError error;
    QuernOptions *options = quern_options_new();
    while (count && quern_options_parse(options, *arguments++, &error) == QUERN_OPTION_TAKEN) {
        count--;
    }
    QuernRuntime runtime = {.command = "tiny", .locate = locate};
    if (count || !(tracer = quern_open(options, &runtime, &error))) {
        fprintf(stderr, "tiny: %s\n", error.message);
        exit(2);
    }
    quern_options_free(options);
    quern_close_on_signals(tracer, nullptr);
    allocator = quern_function(tracer, &(QuernFunctionInfo){.name = "gc_alloc"});
    collector = quern_function(tracer, &(QuernFunctionInfo){.name = "gc_mark_major"});
    blocks_left = quern_block_interval(tracer);
    here.node = quern_root(tracer);
}

// Each instruction has a counter and a call site. A faster runtime has one counter for a block.
void trace_define(Word *word, const char *file) {
    QuernStaticCost costs[2 * MAX_CODE];
    uint32_t lines[MAX_CODE];
    for (uint32_t index = 0; index < word->length; index++) {
        uint32_t line = lines[index] = word->code[index].line;
        bool starts_block = word->code[index].starts_block;
        costs[2 * index] = (QuernStaticCost){index, line, QUERN_OPS, 1, nullptr, false};
        costs[2 * index + 1] =
            (QuernStaticCost){index, line, QUERN_BLOCKS, starts_block, nullptr, false};
    }
    word->traced = quern_function(tracer, &(QuernFunctionInfo){.name = word->name,
                                                               .file = file,
                                                               .line = word->line,
                                                               .counter_count = word->length,
                                                               .costs = costs,
                                                               .cost_count = 2 * word->length,
                                                               .site_lines = lines,
                                                               .site_count = word->length});
}

QuernNode *trace_enter(const Word *word, uint32_t site) {
    QuernNode *caller = here.node;
    if (word->traced->watched) {
        quern_watched_entering(tracer, word->traced);
    }
    here.line = 0;
    here.node = caller == quern_root(tracer)
                    ? quern_call_from_line(tracer, caller, 0, word->traced, 1)
                    : quern_call(tracer, caller, site, word->traced);
    return caller;
}

void trace_leave(const Word *word, QuernNode *caller) {
    here.line = 0;
    here.node = caller;
    if (word->traced->watched) {
        quern_watched_left(tracer, word->traced);
    }
}

void trace_instruction(const Word *word, uint32_t index) {
    // With no interval the countdown starts at 0, and so wraps around.
    if (word->code[index].starts_block && blocks_left-- == 0 && quern_block_interval(tracer)) {
        quern_interval_elapsed(tracer);
        blocks_left = quern_block_interval(tracer) - 1;
    }
    here.line = word->code[index].line;
    here.node->counters[index]++;
}

long trace_allocation(long (*allocate)(void), size_t bytes) {
    QuernNode *node = quern_call_from_line(tracer, here.node, here.line, allocator, 1);
    quern_add(tracer, node, 0, QUERN_ALLOCS, 1);
    quern_add(tracer, node, 0, QUERN_BYTES, (int64_t)bytes);
    here.callee = allocator, here.event = QUERN_ALLOC_NS;
    long result = allocate();
    here.event = QUERN_NS, here.callee = nullptr;
    return result;
}

void trace_collection(size_t (*collect)(void)) {
    QuernNode *node = quern_call_from_line(tracer, here.node, here.line, allocator, 0);
    quern_span_begin(tracer, quern_call_from_line(tracer, node, 0, collector, 1), QUERN_MAJOR_NS);
    quern_note_heap(tracer, collect());
    quern_span_end(tracer);
}

bool trace_close(void) {
    QuernSummary summary;
    QuernError error;
    char text[QUERN_SUMMARY_SIZE];
    if (!quern_close(tracer, &summary, &error)) {
        fprintf(stderr, "tiny: %s\n", error.message);
        return false;
    }
    quern_summary_format(&summary, text, sizeof text);
    return fputs(text, stderr) >= 0;
}
