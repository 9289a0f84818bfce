// `quern top` in tmux, and `quern control`, against a toy program in a child process.
#include "tests/tracer/support.h"
#include "tracer/live/publisher.h"
#include "tracer/live/ranking.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TMUX "tmux -u -f /dev/null -S ./tmux "

static pid_t child;

static void work(void) {
    toy_call(toy_function("outer"));
    toy_call(toy_function("h\xc3\xb6t"));
    toy_spin(1000000);
    quern_safe_point(toy.tracer);
    toy.depth = 1;
}

static void wait_for_input(void) {
    int ends[2];
    if (pipe(ends) == 0) {
        (void)!read(ends[0], &(char){}, 1);
    }
}

static void start_child(const char *arguments, void (*round)(void)) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fflush(nullptr);
    child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        QuernRuntime runtime = toy_runtime(SAMPLED);
        runtime.command = "toy \033[2J";
        toy_open_with(arguments, &runtime);
        quern_close_on_signals(toy.tracer, nullptr);
        toy_call(toy_function("main"));
        quern_span_begin(toy.tracer, toy_top(), QUERN_MAJOR_NS);
        quern_span_end(toy.tracer);
        quern_note_heap(toy.tracer, 12300000);
        for (close(ends[1]);;) {
            round();
        }
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &(char){}, 1), 0);
    close(ends[0]);
    char text[16];
    snprintf(text, sizeof text, "%d", child);
    setenv("PID", text, true);
}

static void end_child(void) {
    kill(child, SIGTERM);
    assert_int_equal(waitpid(child, nullptr, 0), child);
}

static void await_output(const char *command, const char *wanted) {
    for (int attempt = 0; !strstr(command_output(command), wanted); attempt++) {
        if (attempt == 1500) {
            fail_msg("no '%s' in:\n%s", wanted, command_output(command));
        }
        usleep(20000);
    }
}

static void await_screen(const char *wanted) {
    await_output(TMUX "capture-pane -p | sed 's/[ 0-9.%]\\+/ /g'", wanted);
}

static void top_shows_and_inverts_the_tree_in_a_terminal(void **) {
    start_child("", work);
    command_output(
        "SHELL=/bin/sh " TMUX "new-session -d -x 100 -y 20 "
        "'LC_ALL=C.UTF-8 timeout --foreground 100 \"$QUERN\" top $PID; echo $? >status'");
    await_screen("Hottest functions, last seconds\n h\xc3\xb6t toy src\n");
    await_output(TMUX "capture-pane -p", "Heap:    12.3 MB\nPauses:  1; last major");
    await_output(TMUX "capture-pane -p", "toy \\x1b[2J\n");
    command_output(TMUX "send-keys t r");
    await_screen("Call tree, whole run\n main toy src\n outer toy src\n h\xc3\xb6t toy src\n");
    command_output(TMUX "send-keys i");
    await_screen(" h\xc3\xb6t toy src\n < outer toy src\n < main toy src\n");
    command_output(TMUX "send-keys d");
    await_output("ls", "out.1\n");
    command_output(TMUX "resize-window -x 18 -y 3 \\; send-keys NPage");
    end_child();
    await_screen("State: ended");
    command_output(TMUX "send-keys q");
    await_output("cat status 2>&1 || true", "0\n");
}

static void control_steers_a_busy_program(void **) {
    start_child("--instr-atstart=no", work);
    await_output("\"$QUERN\" control $PID status", "instrumentation off");
    await_output("\"$QUERN\" control $PID status 2>&1 >/dev/full || true", "No space left");
    command_output("for action in dump on 'dump first' off zero dump; do "
                   "\"$QUERN\" control $PID $action || exit; done");
    await_output("\"$QUERN\" top $PID", "3 parts written to out\n");
    command_output("for turn in 1 2 3 4; do \"$QUERN\" control $PID dump & done; wait");
    end_child();
    assert_string_equal(list_folder(), "out out.1 out.2 out.3 out.4 out.5 out.6 out.7");
    assert_int_equal(self_cost(load("out.1"), nullptr, 0, QUERN_OPS), 0);
    assert_true(edge_calls(load("out.2"), "main", "outer") > 0);
    assert_non_null(strstr(read_text("out.2"), "Trigger: quern control: first\n"));
    assert_int_equal(self_cost(load("out.3"), nullptr, 0, QUERN_OPS), 0);
}

static void a_program_that_waits_for_input_obeys_too(void **) {
#ifndef __x86_64__
    skip();
#endif
    start_child("", wait_for_input);
    command_output("\"$QUERN\" control $PID dump");
    end_child();
    assert_int_equal(self_cost(load("out.1"), "main", 11, QUERN_OPS), 1);
    assert_int_equal(self_cost(load("out"), "main", 11, QUERN_OPS), 0);
}

static void assert_fails(const char *arguments, const char *wanted) {
    char command[128];
    snprintf(command, sizeof command, "\"$QUERN\" %s 2>&1; echo $?", arguments);
    assert_non_null(strstr(command_output(command), wanted));
}

static void a_viewer_that_gives_up_or_dies_holds_nothing_up(void **) {
    start_child("", work);
    kill(child, SIGSTOP);
    waitpid(child, nullptr, WUNTRACED);
    assert_fails("control --timeout=0 $PID dump", "it will obey when it goes on\n1\n");
    command_output("\"$QUERN\" control $PID dump & sleep 0.05; kill -9 $!");
    kill(child, SIGCONT);
    command_output("\"$QUERN\" control $PID dump");
    end_child();
    assert_string_equal(list_folder(), "out out.1 out.2");
}

static void wrong_processes_and_actions_are_named(void **) {
    start_child("", work);
    assert_fails("top $$", "is not traced: start it with");
    assert_fails("top 2147483647", "there is no process 2147483647\n1\n");
    assert_fails("top out", "'out' is not a process id\n1\n");
    assert_fails("control $PID stop", "is none of dump");
    assert_fails("control $PID zero now", "describes the options.\n2\n");
    if (geteuid() == 0) {
        assert_non_null(strstr(command_output("setpriv --reuid=65534 /proc/self/fd/3 top $PID "
                                              "3<\"$QUERN\" 2>&1 || true"),
                               "is another user's"));
    }
    end_child();
}

static const char *rows_of(LiveRanking *ranking, const LiveBoard *board, LiveView view,
                           bool recent) {
    static char text[256];
    size_t count, length = 0;
    const LiveRow *row = live_ranking_rows(ranking, view, recent, &count);
    for (; count--; row++) {
        length += snprintf(text + length, sizeof text - length, "%u%s %.0f/%.0f ", row->depth,
                           board->names + row->name, row->self * 100, row->total * 100);
    }
    return text;
}

static void rows_have_known_shares(void **) {
    LivePublisher live = {};
    live_publisher_open(&live, getpid(), "", "", LIVE_INSTRUCTIONS);
    uint32_t a = live_publish_name(&live, "a", ""), b = live_publish_name(&live, "b", "");
    uint32_t c = live_publish_name(&live, "c", "");
    uint32_t top = live_publish_node(&live, 0, a), middle = live_publish_node(&live, top, b);
    live_publish_cost(&live, middle, 10);
    live_publish_cost(&live, live_publish_node(&live, middle, a), 20);
    live_publish_cost(&live, live_publish_node(&live, middle, c), 30);
    live_publish_cost(&live, live_publish_node(&live, top, c), 40);
    LiveRanking *ranking = live_ranking_new();
    live_ranking_update(ranking, live.board, &(LiveStatus){}, 1);
    assert_string_equal(rows_of(ranking, live.board, LIVE_FUNCTIONS, false),
                        "0c 70/70 0a 20/100 0b 10/60 ");
    assert_string_equal(rows_of(ranking, live.board, LIVE_CALL_TREE, false),
                        "0a 0/100 1b 10/60 2c 30/30 2a 20/20 1c 40/40 ");
    assert_string_equal(rows_of(ranking, live.board, LIVE_INVERTED_TREE, false),
                        "0c 70/70 1a 0/40 1b 0/30 2a 0/30 0a 20/20 1b 0/20 2a 0/20 "
                        "0b 10/10 1a 0/10 ");
    live_publish_cost(&live, middle, 5);
    live_ranking_update(ranking, live.board, &(LiveStatus){}, 0);
    assert_string_equal(rows_of(ranking, live.board, LIVE_FUNCTIONS, true), "0b 100/100 0a 0/100 ");
    live_ranking_free(ranking);
    live_publisher_close(&live);
}

int main(void) {
    setenv("QUERN", QUERN_PROGRAM, true);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(top_shows_and_inverts_the_tree_in_a_terminal),
        SCRATCH_TEST(control_steers_a_busy_program),
        SCRATCH_TEST(a_program_that_waits_for_input_obeys_too),
        SCRATCH_TEST(a_viewer_that_gives_up_or_dies_holds_nothing_up),
        SCRATCH_TEST(wrong_processes_and_actions_are_named),
        SCRATCH_TEST(rows_have_known_shares),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
