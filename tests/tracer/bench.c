// What libquern's operations cost, in CPU time: tracer-bench FOLDER
#include "quern/quern.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { FUNCTIONS = 1000, COUNTERS = 12, SITES = 6 };

static QuernTracer *tracer;
static QuernFunction *functions[FUNCTIONS];
static QuernNode *volatile current;

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double peak_megabytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

#define MEASURE(name, rounds, statement)                                                           \
    do {                                                                                           \
        unsigned rounds_ = (rounds);                                                               \
        double start = cpu_ns();                                                                   \
        for (unsigned round = 0; round < rounds_; round++) {                                       \
            statement;                                                                             \
        }                                                                                          \
        printf("%-44s %12.1f ns\n", name, (cpu_ns() - start) / rounds_);                           \
    } while (0)

static void locate(void *data, const void *signal_context, QuernLocation *location) {
    (void)data, (void)signal_context;
    location->node = current;
}

static void list_active(void *, QuernTracer *listing) {
    quern_mark_active(listing, current);
}

static void open_tracer(bool sampled) {
    QuernOptions *options = quern_options_new();
    QuernError error;
    quern_options_parse(options, "--callgrind-out-file=bench.out", &error);
    QuernRuntime runtime = {.locate = sampled ? locate : nullptr, .list_active = list_active};
    current = nullptr;
    tracer = quern_open(options, &runtime, &error);
    quern_options_free(options);
    if (!tracer) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static void define_functions(void) {
    static const uint32_t site_lines[SITES] = {1, 3, 5, 7, 9, 11};
    QuernStaticCost costs[COUNTERS * 2];
    for (uint32_t index = 0; index < COUNTERS * 2; index++) {
        costs[index] = (QuernStaticCost){.counter = index / 2,
                                         .line = 1 + index / 2,
                                         .event = index % 2 ? QUERN_OPS : QUERN_BLOCKS,
                                         .amount = 1 + index % 2 * 4};
    }
    for (int index = 0; index < FUNCTIONS; index++) {
        char name[32];
        snprintf(name, sizeof name, "Module.function%d", index);
        functions[index] = quern_function(
            tracer, &(QuernFunctionInfo){name, "bench.src", "", 1, COUNTERS, costs, COUNTERS * 2,
                                         site_lines, SITES, false, false});
    }
    current = quern_call_from_line(tracer, quern_root(tracer), 0, functions[0], 1);
}

// Enters `count` contexts, and runs half the blocks of each.
static void visit(QuernNode *node, unsigned function, unsigned count) {
    for (int counter = 0; counter < COUNTERS; counter += 2) {
        node->counters[counter] += 100;
    }
    count--;
    for (unsigned site = 0; site < SITES / 2; site++) {
        unsigned share = (count + site) / (SITES / 2),
                 callee = (function * 3 + site + 1) % FUNCTIONS;
        if (share) {
            visit(quern_call(tracer, node, site, functions[callee]), callee, share);
        }
    }
}

static void measure_dumps(unsigned contexts) {
    enum { DUMPS = 200 };
    double spent = 0;
    for (int dump = -1; dump < DUMPS; dump++) {
        visit(current, 0, contexts);
        double start = cpu_ns();
        quern_dump();
        spent += dump < 0 ? 0 : cpu_ns() - start;
    }
    printf("dump of %6u contexts %32.0f us, peak %.1f MB\n", contexts, spent / DUMPS / 1000,
           peak_megabytes());
}

static void measure_hot_calls(void) {
    enum { ROUNDS = 20000000 };
    QuernNode *node = current;
    QuernNode *callers[2] = {quern_call(tracer, node, 4, functions[1]),
                             quern_call(tracer, node, 5, functions[1])};
    QuernNode *frame = quern_call(tracer, callers[0], 0, functions[2]);
    MEASURE("quern_call, 8 callees in turn", ROUNDS,
            quern_call(tracer, node, 3, functions[1 + round % 8]));
    MEASURE("quern_call_from_line", ROUNDS,
            quern_call_from_line(tracer, node, round % 8, functions[9], 1));
    MEASURE("quern_add", ROUNDS, quern_add(tracer, node, round % 8, QUERN_BYTES, 16));
    QuernCallPlace place = {true, 0};
    MEASURE("quern_reenter", ROUNDS,
            quern_reenter(tracer, callers[round % 2], place, functions[2]));
    MEASURE("quern_rebase, two callers in turn", ROUNDS,
            frame = quern_rebase(tracer, frame, callers[round % 2], callers[1 - round % 2], place));
    MEASURE("span", ROUNDS / 10,
            (quern_span_begin(tracer, node, QUERN_MINOR_NS), quern_span_end(tracer)));
    MEASURE("quern_toggle_collect", ROUNDS / 100, (node->counters[0]++, quern_toggle_collect()));
}

static double spin(void) {
    double start = cpu_ns();
    uint64_t value = 1;
    for (int round = 0; round < 100000000; round++) {
        value = value * 3 + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return cpu_ns() - start;
}

int main(int count, char **arguments) {
    if (count != 2 || chdir(arguments[1]) != 0) {
        fputs("Usage: tracer-bench FOLDER\n", stderr);
        return 2;
    }
    MEASURE("open and close", 50, (open_tracer(true), quern_close(tracer, nullptr, nullptr)));
    double plain = 0, sampled = 0;
    for (int round = 0; round < 5; round++) {
        plain += spin();
        open_tracer(true);
        define_functions();
        sampled += spin();
        quern_close(tracer, nullptr, nullptr);
    }
    printf("%-44s %12.3f x\n", "sampling", sampled / plain);

    open_tracer(false);
    define_functions();
    measure_hot_calls();
    for (unsigned contexts = 30; contexts <= 30000; contexts *= 10) {
        measure_dumps(contexts);
    }
    visit(current, 0, 10000000);
    quern_close(tracer, nullptr, nullptr);
    printf("10,000,000 contexts: peak %.1f MB\n", peak_megabytes());
    return 0;
}
