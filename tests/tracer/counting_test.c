// Counts, names, requests and options, against known values.
#include "tests/tracer/support.h"
#include "tracer/options.h"

#include <stdio.h>
#include <string.h>

static void call_and_return(QuernFunction *function) {
    toy_call(function);
    toy_return();
}

static void fibonacci(QuernFunction *function, int n) {
    toy_call(function);
    if (n >= 2) {
        fibonacci(function, n - 1);
        fibonacci(function, n - 2);
    }
    toy_return();
}

static void recursion_keeps_its_calls_and_stays_within_the_total(void **) {
    toy_open("", UNSAMPLED);
    toy_call(toy_function("main"));
    fibonacci(toy_function("fib"), 10);
    assert_int_equal(toy_close().totals[QUERN_OPS], 178);
    const Loaded *loaded = load("out");
    assert_int_equal(edge_calls(loaded, "main", "fib"), 1);
    assert_int_equal(edge_calls(loaded, "fib", "fib"), 176);
    assert_int_equal(edge_cost(loaded, nullptr, "fib", QUERN_OPS), 177);
}

static void every_callee_of_a_site_is_on_its_chain(void **) {
    toy_open("", UNSAMPLED);
    toy_call(toy_function("main"));
    for (int index = 0; index < 90; index++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", index % 30);
        call_and_return(toy_function(name));
    }
    int count = 0;
    QuernEdge *edge = quern_site(toy_top(), 0);
    for (; edge; edge = edge->next, count++) {
        assert_int_equal(edge->function_id, edge->node->function->id);
        assert_int_equal(edge->calls, 3);
    }
    assert_int_equal(count, 30);
}

static void run_path(int path, int times) {
    for (int run = 0; run < times; run++) {
        if (toy_top()->paths[path]-- == 0) {
            quern_path_starts(toy.tracer, toy_top(), (uint32_t)path);
        }
    }
}

static void paths_count_their_steps_in_each_part(void **) {
    toy_open("", UNSAMPLED);
    QuernFunction *loop = toy_function("loop"), *last = toy_function("last");
    QuernStep steps[] = {{QUERN_STEP_CALL, .place = {true, 1}, .callee = toy_function("inner")},
                         {QUERN_STEP_COUNT, .counter = 1, .amount = 1},
                         {QUERN_STEP_TAIL_CALL, .place = {false, 12}, .callee = last},
                         {QUERN_STEP_COUNT, .counter = 0, .amount = 3},
                         {.kind = QUERN_STEP_RETURN},
                         {QUERN_STEP_COUNT, .counter = 0, .amount = 1}};
    toy_call(loop);
    int path = quern_path(toy.tracer, loop, steps, 6);
    assert_int_equal(quern_path(toy.tracer, loop, steps, 6), path);
    run_path(path, 10);
    quern_dump();
    assert_int_equal(edge_calls(load("out.1"), "inner", "last"), 10);
    assert_int_equal(edge_cost(load("out.1"), "loop", "inner", QUERN_OPS), 50);

    // Counts wait in the context while its function gains all the paths that it may have.
    run_path(path, 5);
    for (uint32_t amount = 1; amount <= 1024; amount++) {
        steps[5].amount = amount + 1;
        int other = quern_path(toy.tracer, loop, steps + 5, 1);
        assert_int_equal(other, amount < 1024 ? (int)amount : -1);
        run_path(path, 1);
    }
    QuernNode *stack[QUERN_MAX_STEP_DEPTH + 1] = {toy_top()};
    assert_int_equal(quern_take_steps(toy.tracer, stack, steps, 3, 1), 1);
    assert_ptr_equal(stack[1]->function, last);
    toy_close();
    assert_int_equal(edge_calls(load("out"), "inner", "last"), 1030);
    assert_int_equal(self_cost(load("out"), "last", 11, QUERN_OPS), 3 * 1029);
    assert_int_equal(self_cost(load("out"), "loop", 11, QUERN_OPS), 1029);
}

static void names_are_never_shared(void **) {
    toy_open("--toggle-collect=twin", UNSAMPLED);
    QuernFunctionInfo info = toy_info("twin");
    QuernFunction *first = quern_function(toy.tracer, &info);
    assert_ptr_equal(toy_function("twin"), first);
    info.file = "lib/other.src";
    QuernFunction *second = quern_function(toy.tracer, &info);
    info.site_count = 1;
    QuernFunction *third = quern_function(toy.tracer, &info);
    call_and_return(first);
    call_and_return(second);
    call_and_return(third);
    toy_close();
    const Loaded *loaded = load("out");
    assert_int_equal(self_cost(loaded, "twin", 0, QUERN_OPS), 1);
    assert_int_equal(self_cost(loaded, "twin [other.src:10]", 0, QUERN_OPS), 1);
    assert_int_equal(self_cost(loaded, "twin [other.src:10] #2", 0, QUERN_OPS), 1);
}

static void text_stays_on_its_line(void **) {
    QuernRuntime runtime = toy_runtime(UNSAMPLED);
    runtime.command = "toy\nevents: X";
    runtime.events = &(QuernEventName){"Misses", "Cache\rmisses"};
    runtime.event_count = 1;
    toy_open_with("", &runtime);
    toy_call(toy_function(" a\n9 9"));
    quern_add(toy.tracer, toy_top(), 0, QUERN_STANDARD_EVENTS, 7);
    quern_dump_at("one\ntotals: 1");
    const char *text = read_text("out.1");
    assert_non_null(strstr(text, "\ncmd: toy\\nevents: X\n"));
    assert_non_null(strstr(text, "\ndesc: Trigger: Client Request: one\\ntotals: 1\n"));
    assert_non_null(strstr(text, "\nevent: Misses : Cache\\rmisses\n"));
    assert_int_equal(self_cost(load("out.1"), "\\x20a\\n9 9", 10, QUERN_STANDARD_EVENTS), 7);
}

static void an_open_call_has_no_count_in_later_parts(void **) {
    toy_open("--dump-every-bb=2", UNSAMPLED);
    assert_int_equal(quern_block_interval(toy.tracer), 2);
    toy_call(toy_function("main"));
    toy_call(toy_function("work"));
    quern_interval_elapsed(toy.tracer);
    toy_top()->counters[1] += 2;
    quern_interval_elapsed(toy.tracer);
    assert_int_equal(toy_close().parts, 3);
    assert_int_equal(edge_calls(load("out.2"), "main", "work"), 0);
    assert_int_equal(edge_cost(load("out.2"), "main", "work", QUERN_OPS), 4);
    assert_non_null(strstr(read_text("out.2"), "part: 2\n\ndesc: Timerange: Basic block 2 - 4\n"
                                               "desc: Trigger: --dump-every-bb=2\n"));
    assert_non_null(strstr(read_text("out"), "desc: Trigger: Program termination\n"));
}

static void a_late_correction_is_carried_forward(void **) {
    toy_open("", UNSAMPLED);
    toy_call(toy_function("main"));
    toy_call(toy_function("fails"));
    toy_top()->counters[1]++;
    quern_dump();
    quern_add(toy.tracer, toy_top(), 12, QUERN_OPS, -2);
    quern_dump();
    toy_top()->counters[0] += 5;
    quern_dump();
    toy_top()->counters[1] += 3;
    toy_close();
    assert_int_equal(self_cost(load("out.2"), nullptr, 0, QUERN_OPS), 0);
    assert_int_equal(edge_cost(load("out.3"), "main", "fails", QUERN_OPS), 3);
    const Loaded *all = load("out.1");
    uint64_t first = self_cost(all, "fails", 12, QUERN_OPS);
    assert_int_equal(first + self_cost(load("out"), "fails", 12, QUERN_OPS), 6);
    assert_int_equal(self_cost(load("out"), "fails", 11, QUERN_OPS), 2);
}

static void a_correction_meets_the_static_cost_of_a_leaf(void **) {
    toy_open("", UNSAMPLED);
    QuernFunction *leaf = quern_function(toy.tracer, &(QuernFunctionInfo){.name = "gc_alloc"});
    QuernFunctionInfo info = toy_info("main");
    info.costs = &(QuernStaticCost){0, 11, QUERN_BYTES, 32, leaf, true};
    info.cost_count = 1;
    toy_call(quern_function(toy.tracer, &info));
    toy_top()->counters[0] += 2;
    QuernNode *node = quern_call_from_line(toy.tracer, toy_top(), 11, leaf, 0);
    quern_add(toy.tracer, node, 0, QUERN_BYTES, -32);
    assert_int_equal(toy_close().totals[QUERN_BYTES], 64);
    assert_int_equal(edge_cost(load("out"), "main", "gc_alloc", QUERN_BYTES), 64);
}

static void withhold_line_12(void *, QuernTracer *tracer) {
    quern_mark_active(tracer, toy_top());
    quern_withhold(tracer, toy_top(), 12, QUERN_OPS, 2);
}

static void a_withheld_cost_can_be_taken_back_exactly(void **) {
    QuernRuntime runtime = toy_runtime(UNSAMPLED);
    runtime.list_active = withhold_line_12;
    toy_open_with("", &runtime);
    toy_call(toy_function("main"));
    toy_top()->counters[1]++;
    quern_dump();
    quern_dump();
    quern_add(toy.tracer, toy_top(), 12, QUERN_OPS, -1);
    assert_int_equal(toy_close().totals[QUERN_OPS], 2);
    assert_int_equal(self_cost(load("out.1"), "main", 12, QUERN_OPS), 0);
    assert_int_equal(self_cost(load("out"), "main", 12, QUERN_OPS), 1);
}

static const QuernCallPlace first_site = {true, 0};

static void a_coroutine_costs_whoever_resumes_it(void **) {
    toy_open("", UNSAMPLED);
    toy_call(toy_function("main"));
    toy_call(toy_function("first"));
    QuernNode *first = toy_top();
    toy_call(toy_function("body"));
    toy_call(toy_function("tail"));
    QuernNode *suspended = toy_top();
    toy.depth = 1;
    quern_dump();
    toy_call(toy_function("second"));
    QuernNode *moved = quern_rebase(toy.tracer, suspended, first, toy_top(), first_site);
    moved->counters[0] += 100;
    quern_dump();
    assert_ptr_equal(quern_rebase(toy.tracer, moved, toy_top(), first, first_site), suspended);
    suspended->counters[0] += 7;
    quern_dump();
    assert_ptr_equal(quern_rebase(toy.tracer, suspended, first, first, first_site), suspended);
    suspended->counters[0] += 9;
    quern_dump();
    assert_int_equal(edge_cost(load("out.2"), "second", "body", QUERN_OPS), 100);
    assert_int_equal(edge_cost(load("out.2"), "body", "tail", QUERN_OPS), 100);
    assert_int_equal(edge_calls(load("out.2"), nullptr, nullptr), 1);
    assert_int_equal(edge_cost(load("out.3"), "main", "first", QUERN_OPS), 7);
    assert_int_equal(edge_cost(load("out.4"), "main", "first", QUERN_OPS), 9);
}

static void a_folded_frame_is_rebased_too(void **) {
    toy_open("", UNSAMPLED);
    toy_call(toy_function("main"));
    toy_call(toy_function("walk"));
    toy_call(toy_function("resume"));
    QuernNode *old_resume = toy_top();
    toy_call(toy_function("walk"));
    toy_call(toy_function("tail"));
    QuernNode *suspended = toy_top();
    toy.depth = 1;
    toy_call(toy_function("resume"));
    QuernNode *moved = quern_rebase(toy.tracer, suspended, old_resume, toy_top(), first_site);
    toy_call(toy_function("walk"));
    toy_call(toy_function("tail"));
    assert_ptr_equal(moved, toy_top());
    assert_ptr_not_equal(moved, suspended);
}

// Callgrind gives these same counts for the same calls.
static void calls_count_if_anything_in_them_is_collected(void **) {
    toy_open("--collect-atstart=no", UNSAMPLED);
    QuernFunction *leaf = toy_function("leaf");
    toy_call(toy_function("main"));
    call_and_return(leaf);
    toy_call(toy_function("on"));
    quern_toggle_collect();
    call_and_return(leaf);
    toy_return();
    call_and_return(leaf);
    quern_toggle_collect();
    call_and_return(leaf);
    toy_close();
    const Loaded *loaded = load("out");
    assert_int_equal(edge_calls(loaded, "main", "on"), 1);
    assert_int_equal(edge_calls(loaded, "main", "leaf"), 1);
    assert_int_equal(self_cost(loaded, nullptr, 0, QUERN_OPS), 2);
}

static void a_toggling_function_collects_its_calls_to_outer_functions(void **) {
    toy_open("--toggle-collect=work", UNSAMPLED);
    toy_call(toy_function("each"));
    toy_call(toy_function("work"));
    toy_call(toy_function("each"));
    toy_call(toy_function("work"));
    assert_int_equal(toy_close().totals[QUERN_OPS], 3);
    assert_int_equal(self_cost(load("out"), "each'2", 0, QUERN_OPS), 1);
}

static void watched_functions_fire_on_the_outermost_call(void **) {
    toy_open("--dump-before=f?b --dump-after=f* --zero-before=reset", UNSAMPLED);
    toy_call(toy_function("main"));
    fibonacci(toy_function("fib"), 5);
    call_and_return(toy_function("lost"));
    call_and_return(toy_function("reset"));
    toy_close();
    assert_string_equal(list_folder(), "out out.1 out.2");
    assert_non_null(strstr(read_text("out.1"), "Trigger: --dump-before=fib\n"));
    assert_non_null(strstr(read_text("out.2"), "Trigger: --dump-after=fib\n"));
    assert_int_equal(edge_calls(load("out.2"), nullptr, "fib"), 15);
    assert_int_equal(self_cost(load("out"), nullptr, 0, QUERN_OPS), 1);
    assert_int_equal(edge_calls(load("out"), "main", "reset"), 1);
}

static void before_instrumentation_only_requests_dump(void **) {
    toy_open("--instr-atstart=no --dump-every-bb=1 --dump-before=main", UNSAMPLED);
    toy_call(toy_function("main"));
    quern_interval_elapsed(toy.tracer);
    quern_dump();
    quern_start_instrumentation();
    call_and_return(toy_function("seen"));
    quern_start_instrumentation();
    quern_stop_instrumentation();
    call_and_return(toy_function("seen"));
    assert_int_equal(toy_close().totals[QUERN_OPS], 1);
    assert_string_equal(list_folder(), "out out.1");
}

static void options_are_taken_or_refused_by_name(void **) {
    static const struct {
        const char *argument;
        QuernOptionResult result;
        const char *message;
    } cases[] = {
        {"--cache-sim=no", QUERN_OPTION_TAKEN, ""},
        {"--separate-threads=no", QUERN_OPTION_TAKEN, ""},
        {"--dump-every-bb=9223372036854775807", QUERN_OPTION_TAKEN, ""},
        {"--dump-every-bbb=1", QUERN_OPTION_UNKNOWN, "--dump-every-bbb"},
        {"--cache-sim=yes", QUERN_OPTION_INVALID, "--cache-sim is not supported"},
        {"--LL=1,2,3", QUERN_OPTION_INVALID, "--LL is not supported"},
        {"--separate-recs3=f", QUERN_OPTION_INVALID, "--separate-recs is only for"},
        {"--dump-every-bb=-1", QUERN_OPTION_INVALID, "whole number"},
        {"--dump-every-bb=1e6", QUERN_OPTION_INVALID, "whole number"},
        {"--dump-every-bb", QUERN_OPTION_INVALID, "whole number"},
        {"--dump-every-bb=99999999999999999999", QUERN_OPTION_INVALID, "whole number"},
        {"--combine-dumps=1", QUERN_OPTION_INVALID, "=yes or =no"},
        {"--dump-before=", QUERN_OPTION_INVALID, "needs a function"},
        {"--callgrind-out-file=", QUERN_OPTION_INVALID, "needs a name"},
        {"--callgrind-out-file=a%", QUERN_OPTION_INVALID, "is none of"},
        {"--callgrind-out-file=%q{A", QUERN_OPTION_INVALID, "is none of"},
        {"--callgrind-out-file=%q{QUERN_UNSET}", QUERN_OPTION_INVALID, "QUERN_UNSET is not set"},
    };
    QuernOptions *options = quern_options_new();
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        QuernError error = {""};
        assert_int_equal(quern_options_parse(options, cases[index].argument, &error),
                         cases[index].result);
        assert_non_null(strstr(error.message, cases[index].message));
    }
    quern_options_free(options);
    assert_true(tracer_pattern_matches("*a*b?", "xaabbc"));
    assert_true(tracer_pattern_matches("operator[]**", "operator[]"));
    assert_false(tracer_pattern_matches("a*b", "abc"));
    assert_false(tracer_pattern_matches("a?", "a"));
}

static void the_summary_gives_shares_and_path(void **) {
    char text[QUERN_SUMMARY_SIZE];
    quern_summary_format(&(QuernSummary){"out", 3, {2000000000, 500000000, 0, 250000000, 2000000}},
                         text, sizeof text);
    assert_string_equal(text, "quern: 2.000 s: program 62.4%, allocation 25.0%, realloc 0.0%, "
                              "minor GC 12.5%, major GC 0.1%\n"
                              "quern: profile written to out (3 parts)\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(recursion_keeps_its_calls_and_stays_within_the_total),
        SCRATCH_TEST(every_callee_of_a_site_is_on_its_chain),
        SCRATCH_TEST(paths_count_their_steps_in_each_part),
        SCRATCH_TEST(names_are_never_shared),
        SCRATCH_TEST(text_stays_on_its_line),
        SCRATCH_TEST(an_open_call_has_no_count_in_later_parts),
        SCRATCH_TEST(a_late_correction_is_carried_forward),
        SCRATCH_TEST(a_correction_meets_the_static_cost_of_a_leaf),
        SCRATCH_TEST(a_withheld_cost_can_be_taken_back_exactly),
        SCRATCH_TEST(a_coroutine_costs_whoever_resumes_it),
        SCRATCH_TEST(a_folded_frame_is_rebased_too),
        SCRATCH_TEST(calls_count_if_anything_in_them_is_collected),
        SCRATCH_TEST(a_toggling_function_collects_its_calls_to_outer_functions),
        SCRATCH_TEST(watched_functions_fire_on_the_outermost_call),
        SCRATCH_TEST(before_instrumentation_only_requests_dump),
        SCRATCH_TEST(options_are_taken_or_refused_by_name),
        SCRATCH_TEST(the_summary_gives_shares_and_path),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
