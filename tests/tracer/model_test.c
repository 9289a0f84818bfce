// Random programs, traced and also followed by a naive model that charges each cost to its whole
// path at once. The two must agree part by part.
#include "tests/tracer/support.h"
#include "tracer/tracer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FUNCTIONS = 8, // f0 and f1 are leaves with static costs in others; f2 and f3 call back.
    LEVELS = 14,
    NAMES = FUNCTIONS * LEVELS,
    LINES = 6,
    COUNTERS = 3,
    SITES = 2,
    COSTS = COUNTERS * 3,
    STEPS = 1500,
    SEEDS = 60,
};

typedef struct {
    int length;
    int names[LEVELS + 1]; // function + FUNCTIONS * re-entries
    unsigned lines[LEVELS + 1];
} Path;

// Counts of QUERN_OPS, and calls.
typedef struct {
    uint64_t self[NAMES][LINES];
    uint64_t inclusive[NAMES][LINES][NAMES];
    uint64_t calls[NAMES][LINES][NAMES];
} Tally;

typedef struct {
    const char *arguments;
    unsigned toggling; // A bit for each function that the arguments name.
    size_t node_limit;
    bool requests;
    bool lists_active;
} Scenario;

static struct {
    Scenario scenario;
    unsigned short random[3];
    QuernFunction *functions[FUNCTIONS];
    QuernStaticCost costs[FUNCTIONS][COSTS];
    uint32_t site_lines[FUNCTIONS][SITES];
    int leaves[FUNCTIONS][COUNTERS];
    Path paths[LEVELS];
    bool collecting, instrumented;
    Tally expected, found;
} model;

static int pick(int count) {
    return (int)(nrand48(model.random) % count);
}

static unsigned pick_line(void) {
    return 1 + pick(LINES - 1);
}

static void define_function(int index) {
    char name[16];
    snprintf(name, sizeof name, "f%d", index);
    for (uint32_t counter = 0; counter < COUNTERS; counter++) {
        QuernStaticCost *costs = &model.costs[index][counter * 3];
        int leaf = model.leaves[index][counter] = index < 2 || pick(2) ? -1 : pick(2);
        costs[0] = (QuernStaticCost){counter, pick_line(), QUERN_OPS, 1 + pick(5), nullptr, false};
        costs[1] = (QuernStaticCost){counter, pick_line(), QUERN_BLOCKS, 1, nullptr, false};
        costs[2] = (QuernStaticCost){counter,
                                     pick_line(),
                                     QUERN_OPS,
                                     1 + pick(5),
                                     leaf < 0 ? nullptr : model.functions[leaf],
                                     true};
    }
    for (int site = 0; site < SITES; site++) {
        model.site_lines[index][site] = pick_line();
    }
    QuernFunctionInfo info = {name,     "model",
                              nullptr,  1,
                              COUNTERS, model.costs[index],
                              COSTS,    model.site_lines[index],
                              SITES,    index == 2 || index == 3,
                              false};
    model.functions[index] = quern_function(toy.tracer, &info);
}

static int flips_from(const Path *path, int first) {
    int flips = 0;
    for (int step = first; step < path->length; step++) {
        flips += path->names[step] < FUNCTIONS && model.scenario.toggling >> path->names[step] & 1;
    }
    return flips;
}

static bool path_collects(const Path *path) {
    return flips_from(path, 0) % 2 != model.collecting && model.instrumented;
}

static Path model_call(Path path, unsigned line, int function, uint64_t calls) {
    int caller = path.length ? path.names[path.length - 1] : -1;
    int earlier = path.length - 1;
    while (earlier >= 0 && path.names[earlier] % FUNCTIONS != function) {
        earlier--;
    }
    bool folds = function != 2 && function != 3 && !flips_from(&path, earlier + 1);
    if (earlier >= 0 && (earlier == path.length - 1 || folds)) {
        path.length = earlier + 1;
    } else {
        path.names[path.length] = earlier < 0 ? function : path.names[earlier] + FUNCTIONS;
        path.lines[path.length++] = line;
    }
    if (caller >= 0 && path_collects(&path)) {
        model.expected.calls[caller][line][path.names[path.length - 1]] += calls;
    }
    return path;
}

static void model_cost(const Path *path, unsigned line, uint64_t amount) {
    if (path_collects(path)) {
        model.expected.self[path->names[path->length - 1]][line] += amount;
        for (int step = 1; step < path->length; step++) {
            model.expected.inclusive[path->names[step - 1]][path->lines[step]][path->names[step]] +=
                amount;
        }
    }
}

static int current_function(void) {
    const Path *path = &model.paths[toy.depth];
    return path->names[path->length - 1] % FUNCTIONS;
}

static void count_block(void) {
    const Path *path = &model.paths[toy.depth];
    int counter = pick(COUNTERS), leaf = model.leaves[current_function()][counter];
    const QuernStaticCost *costs = &model.costs[current_function()][counter * 3];
    toy_top()->counters[counter]++;
    model_cost(path, costs[0].line, costs[0].amount);
    Path last = leaf < 0 ? *path : model_call(*path, costs[2].line, leaf, 1);
    model_cost(&last, leaf < 0 ? costs[2].line : 1, costs[2].amount);
}

static void call_somebody(void) {
    int callee = pick(FUNCTIONS), site = pick(SITES + 1);
    bool from_site = toy.depth && site < SITES;
    unsigned line = from_site ? model.site_lines[current_function()][site] : pick_line();
    uint64_t calls = from_site ? 1 : pick(3);
    model.paths[toy.depth + 1] = model_call(model.paths[toy.depth], line, callee, calls);
    QuernFunction *function = model.functions[callee];
    toy_push(from_site ? quern_call(toy.tracer, toy_top(), site, function)
                       : quern_call_from_line(toy.tracer, toy_top(), line, function, calls));
    assert_ptr_equal(toy_top()->function, function);
}

static int name_number(const char *name) {
    const char *level = strchr(name, '\'');
    return name[1] - '0' + (level ? FUNCTIONS * ((int)strtol(level + 1, nullptr, 10) - 1) : 0);
}

// Past the memory limit re-entries lose their own names, and edges their costs.
static void blur(Tally *tally) {
    for (int name = 0; name < NAMES; name++) {
        for (int line = 0; line < LINES; line++) {
            uint64_t self = tally->self[name][line];
            tally->self[name][line] = 0;
            tally->self[name % FUNCTIONS][line] += self;
            for (int callee = 0; callee < NAMES; callee++) {
                uint64_t calls = tally->calls[name][line][callee];
                tally->calls[name][line][callee] = tally->inclusive[name][line][callee] = 0;
                tally->calls[name % FUNCTIONS][line][callee % FUNCTIONS] += calls;
            }
        }
    }
}

static void check_part(const char *path) {
    const Loaded *loaded = load(path);
    Tally *found = &model.found, *expected = &model.expected;
    assert_inclusive_within_total(loaded);
    memset(found, 0, sizeof *found);
    for (const Record *record = loaded->records; record != loaded->records + loaded->count;
         record++) {
        int name = name_number(record->function);
        if (record->callee) {
            found->inclusive[name][record->line][name_number(record->callee)] +=
                record->costs[QUERN_OPS];
            found->calls[name][record->line][name_number(record->callee)] += record->calls;
        } else {
            found->self[name][record->line] += record->costs[QUERN_OPS];
        }
    }
    if (model.scenario.node_limit) {
        blur(found);
        blur(expected);
    }
    assert_int_equal(memcmp(found->self, expected->self, sizeof found->self), 0);
    assert_int_equal(memcmp(found->inclusive, expected->inclusive, sizeof found->inclusive), 0);
    // Where collection changes, calls that lead to collected cost count too; other tests pin that.
    if (!model.scenario.requests && !model.scenario.toggling) {
        assert_int_equal(memcmp(found->calls, expected->calls, sizeof found->calls), 0);
    }
    memset(expected, 0, sizeof *expected);
}

static void make_request(void) {
    int kind = pick(8);
    if (kind == 0) {
        quern_zero();
        memset(&model.expected, 0, sizeof model.expected);
    } else if (kind < 4) {
        quern_toggle_collect();
        model.collecting = !model.collecting;
    } else if (kind == 4) {
        quern_stop_instrumentation();
        model.instrumented = false;
    } else {
        quern_start_instrumentation();
        model.instrumented = true;
    }
}

static void run_program(Scenario scenario, unsigned short seed) {
    memset(&model, 0, sizeof model);
    model.scenario = scenario;
    model.random[1] = seed;
    model.collecting = !scenario.toggling;
    model.instrumented = true;
    QuernRuntime runtime = toy_runtime(UNSAMPLED);
    runtime.list_active = scenario.lists_active ? runtime.list_active : nullptr;
    toy_open_with(scenario.arguments, &runtime);
    if (scenario.node_limit) {
        toy.tracer->tree.node_limit = scenario.node_limit + seed * 500;
    }
    for (int index = 0; index < FUNCTIONS; index++) {
        define_function(index);
    }
    for (int step = 0, parts = 0; step < STEPS; step++) {
        int dice = pick(1000);
        if (toy.depth == 0 || (dice < 300 && toy.depth < LEVELS - 2)) {
            call_somebody();
        } else if (dice < 600) {
            toy.depth--;
        } else if (dice < 900) {
            count_block();
        } else if (dice < 980) {
            unsigned line = pick_line();
            quern_add(toy.tracer, toy_top(), line, QUERN_OPS, dice);
            model_cost(&model.paths[toy.depth], line, dice);
        } else if (dice < 983) {
            char path[32];
            snprintf(path, sizeof path, "out.%d", ++parts);
            quern_dump();
            check_part(path);
        } else if (scenario.requests) {
            make_request();
        }
    }
    assert_int_equal(toy.tracer->tree.overflowed, scenario.node_limit != 0);
    toy_close();
    check_part("out");
}

static void run_seeds(Scenario scenario) {
    for (int seed = 0; seed < SEEDS; seed++) {
        run_program(scenario, seed);
    }
}

static void plain_programs(void **) {
    run_seeds((Scenario){"", 0, 0, false, true});
}

static void without_a_list_of_active_nodes(void **) {
    run_seeds((Scenario){"", 0, 0, false, false});
}

static void with_client_requests(void **) {
    run_seeds((Scenario){"", 0, 0, true, true});
}

static void with_toggling_functions_and_requests(void **) {
    run_seeds((Scenario){"--toggle-collect=f1 --toggle-collect=f2 --toggle-collect=?5",
                         1 << 1 | 1 << 2 | 1 << 5, 0, true, true});
}

static void past_the_memory_limit(void **) {
    run_seeds((Scenario){"", 0, 5000, false, true});
}

static void toggling_past_the_memory_limit(void **) {
    run_seeds(
        (Scenario){"--toggle-collect=f5 --toggle-collect=f2", 1 << 5 | 1 << 2, 1, false, true});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(plain_programs),        SCRATCH_TEST(without_a_list_of_active_nodes),
        SCRATCH_TEST(with_client_requests),  SCRATCH_TEST(with_toggling_functions_and_requests),
        SCRATCH_TEST(past_the_memory_limit), SCRATCH_TEST(toggling_past_the_memory_limit),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
