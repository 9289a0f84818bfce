// Time, signals, exit() and fork(). Times are only compared with clock readings that bracket them,
// and with half the processor time that was spent, so a loaded machine changes no result.
#include "tests/tracer/support.h"

#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MILLISECOND = 1000000 };

static void time_adds_up_and_spans_are_exact(void **) {
    uint64_t before_open = now_ns();
    toy_open("", SAMPLED);
    QuernFunction *alloc = toy_function("alloc");
    toy_call(toy_function("main"));
    toy.place = (QuernLocation){.line = 12, .callee = alloc, .event = QUERN_ALLOC_NS};
    toy_spin(20 * MILLISECOND);
    toy.place = (QuernLocation){.line = 11};
    toy_spin(20 * MILLISECOND);
    QuernNode *minor = quern_call_from_line(toy.tracer, toy_top(), 12, toy_function("minor"), 1);
    QuernNode *major = quern_call_from_line(toy.tracer, minor, 0, toy_function("major"), 1);
    uint64_t span_start = now_ns();
    quern_span_begin(toy.tracer, minor, QUERN_MINOR_NS);
    toy_spin(5 * MILLISECOND);
    quern_span_begin(toy.tracer, major, QUERN_MAJOR_NS);
    toy_spin(10 * MILLISECOND);
    quern_span_end(toy.tracer);
    quern_span_end(toy.tracer);
    uint64_t end = now_ns();
    QuernSummary summary = toy_close();

    const uint64_t *totals = summary.totals;
    assert_in_range(totals[QUERN_NS], 30 * MILLISECOND, now_ns() - before_open);
    assert_true(totals[QUERN_MINOR_NS] >= 2 * MILLISECOND);
    assert_true(totals[QUERN_MAJOR_NS] >= 5 * MILLISECOND);
    assert_true(totals[QUERN_MINOR_NS] + totals[QUERN_MAJOR_NS] <= end - span_start);
    assert_true(totals[QUERN_ALLOC_NS] > 0);
    const Loaded *loaded = load("out");
    assert_int_equal(self_cost(loaded, "major", 0, QUERN_NS), totals[QUERN_MAJOR_NS]);
    assert_int_equal(self_cost(loaded, "minor", 0, QUERN_NS), totals[QUERN_MINOR_NS]);
    assert_int_equal(edge_cost(loaded, "main", "alloc", QUERN_NS), totals[QUERN_ALLOC_NS]);
    assert_true(self_cost(loaded, "main", 11, QUERN_NS) > 0);
    assert_inclusive_within_total(loaded);
    assert_non_null(strstr(read_text("out"), "\ndesc: Sample period: "));
}

static void short_parts_get_their_time(void **) {
    toy_open("", SAMPLED);
    toy_call(toy_function("main"));
    toy_call(toy_function("work"));
    quern_zero();
    for (int part = 1; part <= 20; part++) {
        char path[16];
        snprintf(path, sizeof path, "out.%d", part);
        toy_top()->counters[0]++;
        toy_spin(20000);
        quern_dump();
        assert_true(edge_cost(load(path), "main", "work", QUERN_NS) >= 10000);
    }
}

static void toggling_faster_than_the_timer_keeps_time_apart(void **) {
    toy_open("--collect-atstart=no", SAMPLED);
    toy_call(toy_function("main"));
    uint64_t at_most = 0;
    for (int round = 0; round < 200; round++) {
        uint64_t start = now_ns();
        quern_toggle_collect();
        toy_spin(10000);
        quern_toggle_collect();
        at_most += now_ns() - start;
        toy_spin(100000);
    }
    assert_in_range(toy_close().totals[QUERN_NS], 100 * 10000, at_most);
}

static void slow_list(void *data, QuernTracer *tracer) {
    toy_runtime(SAMPLED).list_active(data, tracer);
    toy_spin(20 * MILLISECOND);
}

static void dumping_is_not_the_programs_time(void **) {
    QuernRuntime runtime = toy_runtime(SAMPLED);
    runtime.list_active = slow_list;
    uint64_t start = now_ns();
    toy_open_with("", &runtime);
    toy_call(toy_function("main"));
    quern_dump();
    uint64_t total = toy_close().totals[QUERN_NS];
    assert_in_range(total, 1, now_ns() - start - 20 * MILLISECOND);
}

static int to_parent;

static void tell_parent(const char *text) {
    assert_true(write(to_parent, text, strlen(text)) > 0);
}

static void report(const QuernSummary *summary, const QuernError *error) {
    tell_parent(error ? error->message : summary->path);
}

// Runs `body` inside a traced call in a child, sends it `number` once it says ".", and checks that
// it left a whole profile and reported once. Returns its wait status.
static int end_child(void (*body)(void), int number, useconds_t delay) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fflush(nullptr);
    pid_t child = fork();
    if (child == 0) {
        to_parent = ends[1];
        if (number) {
            signal(number, SIG_DFL);
        }
        toy_open("--callgrind-out-file=out.gz --combine-dumps=yes", SAMPLED);
        quern_close_on_signals(toy.tracer, report);
        toy_call(toy_function("main"));
        tell_parent(".");
        body();
        _exit(99);
    }
    close(ends[1]);
    char text[64] = "";
    assert_int_equal(read(ends[0], text, 1), 1);
    usleep(delay);
    kill(child, number);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(read(ends[0], text, sizeof text - 1) > 0);
    close(ends[0]);
    assert_string_equal(text, "out.gz");
    assert_string_equal(list_folder(), "out.gz");
    assert_int_equal(self_cost(load("out.gz"), "main", 11, QUERN_OPS), 1);
    return status;
}

static void block_in_read(void) {
    int ends[2];
    char byte;
    if (pipe(ends) == 0) {
        (void)!read(ends[0], &byte, 1);
    }
}

static void fatal_signals_end_a_blocked_program(void **) {
    static const int numbers[] = {SIGTERM, SIGHUP, SIGPIPE, SIGINT};
    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++) {
        int status = end_child(block_in_read, numbers[index], 3000);
        assert_true(WIFSIGNALED(status));
        assert_int_equal(WTERMSIG(status), numbers[index]);
    }
}

static void churn_malloc_and_tracer(void) {
    for (unsigned round = 0;; round++) {
        char name[16];
        snprintf(name, sizeof name, "f%u", round * 7919 % 997);
        toy_call(toy_function(name));
        quern_span_begin(toy.tracer, toy_top(), QUERN_MINOR_NS);
        void *volatile memory = malloc(2000 + round % 5000);
        free(memory);
        quern_span_end(toy.tracer);
        toy.depth = 1 + round % 3 % toy.depth;
        if (round % 2000 == 0) {
            quern_dump();
        }
    }
}

static void a_signal_may_come_inside_malloc_or_the_tracer(void **) {
    for (int round = 0; round < 25; round++) {
        assert_int_equal(WTERMSIG(end_child(churn_malloc_and_tracer, SIGTERM, round * 173)),
                         SIGTERM);
    }
}

static void dump_forever(void) {
    toy_open("", SAMPLED);
    toy_call(toy_function("main"));
    tell_parent(".");
    for (;;) {
        toy_top()->counters[0]++;
        quern_dump();
    }
}

static void a_killed_run_leaves_only_whole_files(void **) {
    for (int round = 0; round < 20; round++) {
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        to_parent = ends[1];
        pid_t child = fork();
        if (child == 0) {
            dump_forever();
        }
        assert_int_equal(read(ends[0], &(char){}, 1), 1);
        usleep(round * 97);
        kill(child, SIGKILL);
        waitpid(child, nullptr, 0);
        close(ends[0]);
        close(ends[1]);
        glob_t found = {};
        glob("out*", 0, nullptr, &found);
        for (size_t index = 0; index < found.gl_pathc; index++) {
            assert_int_equal(load(found.gl_pathv[index])->parts, 1);
        }
        globfree(&found);
    }
    toy_open("", UNSAMPLED);
    assert_string_equal(list_folder(), "");
}

static long mapped_pages(void) {
    return strtol(read_text("/proc/self/statm"), nullptr, 10);
}

static void memory_stays_flat_over_many_dumps(void **) {
    toy_open("--callgrind-out-file=/dev/null", SAMPLED);
    toy_call(toy_function("main"));
    long settled = 0;
    for (int round = 0; round < 20000; round++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", round % 100);
        toy_call(toy_function(name));
        quern_add(toy.tracer, toy_top(), 12, QUERN_BYTES, 8);
        quern_dump_at(name);
        toy_return();
        settled = round == 1000 ? mapped_pages() : settled;
    }
    // A sample that has just come holds a chunk and a table.
    assert_in_range(mapped_pages(), 0, settled + 150);
}

static void call_exit(void) {
    exit(3);
}

static void *exit_in_thread(void *) {
    exit(3);
}

static void exit_from_another_thread(void) {
    pthread_t thread;
    pthread_create(&thread, nullptr, exit_in_thread, nullptr);
    block_in_read();
}

static void exit_writes_the_profile(void **) {
    assert_int_equal(WEXITSTATUS(end_child(call_exit, 0, 0)), 3);
    assert_int_equal(WEXITSTATUS(end_child(exit_from_another_thread, 0, 0)), 3);
}

static void signals_are_left_as_they_were(void **) {
    signal(SIGHUP, SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    toy_open("", SAMPLED);
    quern_close_on_signals(toy.tracer, nullptr);
    raise(SIGHUP);
    assert_string_equal(list_folder(), "");
    toy_close();
    assert_true(signal(SIGHUP, SIG_DFL) == SIG_IGN);
    assert_true(signal(SIGTERM, SIG_DFL) == SIG_DFL);
}

static void a_forked_child_writes_nothing(void **) {
    toy_open("--combine-dumps=yes", SAMPLED);
    quern_close_on_signals(toy.tracer, nullptr);
    toy_call(toy_function("main"));
    for (int ending = 0; ending < 3; ending++) {
        fflush(nullptr);
        pid_t child = fork();
        if (child == 0) {
            quern_dump();
            if (ending == 0) {
                raise(SIGTERM);
            }
            exit(ending == 1 ? 0 : (int)toy_close().parts);
        }
        int status;
        waitpid(child, &status, 0);
        assert_int_equal(status, ending == 0 ? SIGTERM : 0);
        assert_int_equal(access("out", F_OK), -1);
    }
    toy_close();
    assert_int_equal(load("out")->parts, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(time_adds_up_and_spans_are_exact),
        SCRATCH_TEST(short_parts_get_their_time),
        SCRATCH_TEST(toggling_faster_than_the_timer_keeps_time_apart),
        SCRATCH_TEST(dumping_is_not_the_programs_time),
        SCRATCH_TEST(fatal_signals_end_a_blocked_program),
        SCRATCH_TEST(a_signal_may_come_inside_malloc_or_the_tracer),
        SCRATCH_TEST(a_killed_run_leaves_only_whole_files),
        SCRATCH_TEST(memory_stays_flat_over_many_dumps),
        SCRATCH_TEST(exit_writes_the_profile),
        SCRATCH_TEST(signals_are_left_as_they_were),
        SCRATCH_TEST(a_forked_child_writes_nothing),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
