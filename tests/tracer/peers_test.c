// The real KCachegrind, callgrind_annotate and Callgrind.
#include "tests/tracer/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void trace_program(const char *arguments, int dumps) {
    toy_open(arguments, SAMPLED);
    QuernFunctionInfo library = {.name = "(1) table.insert", .object = "lib", .counter_count = 1};
    toy_call(toy_function("main"));
    for (int round = 0; round <= dumps; round++) {
        toy_call(toy_function("work"));
        toy_call(toy_function("work"));
        toy_top()->counters[1] += 1000;
        toy_call(quern_function(toy.tracer, &library));
        quern_add(toy.tracer, toy_top(), 0, QUERN_BYTES, 64);
        toy.depth = 2;
        if (round < dumps) {
            quern_dump_at("line\nbreak");
        }
        toy.depth = 1;
    }
    toy_close();
}

static void kcachegrind_loads_single_and_combined_files(void **) {
    trace_program("--callgrind-out-file=single --compress-strings=no", 0);
    trace_program("--callgrind-out-file=combined --combine-dumps=yes", 2);
    trace_program("--callgrind-out-file=series", 2);
    command_output("'" KCACHEGRIND_LOADS "' single combined series");
}

static void callgrind_annotate_gives_the_same_costs(void **) {
    trace_program("", 0);
    const char *text = command_output("callgrind_annotate --auto=no --show=Ops --sort=Ops "
                                      "--inclusive=yes --threshold=100 out 2>&1 | tr -s ' '");
    assert_non_null(strstr(text, "2,003 (100.0%) PROGRAM TOTALS"));
    assert_non_null(strstr(text, "2,003 (100.0%) toy.src:main"));
    assert_non_null(strstr(text, "2,002 (99.95%) toy.src:work"));
    assert_null(strstr(text, "WARNING"));
}

static void work(int rounds) {
    for (volatile int round = 0; round < rounds; round++) {
    }
}

static int make_requests(void) {
    enum { LONG = 1000000, SHORT = 1000 };
    quern_start_instrumentation();
    work(LONG);
    quern_zero();
    work(SHORT);
    quern_dump_at("after\nzero");
    quern_toggle_collect();
    work(LONG);
    quern_toggle_collect();
    work(SHORT);
    quern_dump();
    quern_stop_instrumentation();
    work(LONG);
    return 0;
}

static uint64_t instructions_in(const char *path) {
    return strtoull(strstr(read_text(path), "\ntotals:") + 8, nullptr, 10);
}

static void requests_reach_callgrind(void **) {
    assert_int_equal(make_requests(), 0);
    assert_string_equal(list_folder(), "");
    command_output("valgrind -q --tool=callgrind --instr-atstart=no --callgrind-out-file=out "
                   "\"$TEST_PROGRAM\" requests");
    assert_string_equal(list_folder(), "out out.1 out.2");
    assert_non_null(strstr(read_text("out.1"), "Trigger: Client Request: after\\nzero\n"));
    assert_in_range(instructions_in("out.1"), 1000, 100000);
    assert_in_range(instructions_in("out.2"), 1000, 100000);
    assert_in_range(instructions_in("out"), 0, 100000);
}

int main(int count, char **arguments) {
    if (count > 1) {
        return make_requests();
    }
    char *program = realpath(arguments[0], nullptr);
    setenv("TEST_PROGRAM", program, true);
    free(program);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(kcachegrind_loads_single_and_combined_files),
        SCRATCH_TEST(callgrind_annotate_gives_the_same_costs),
        SCRATCH_TEST(requests_reach_callgrind),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
