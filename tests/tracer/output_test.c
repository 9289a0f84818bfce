// Files: names, series, stale parts, failures, and the writer's rarer lines.
#include "tests/tracer/support.h"
#include "tracer/destination.h"
#include "tracer/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

// One operation in each part.
static QuernSummary run_parts(const char *arguments, int parts) {
    toy_open(arguments, UNSAMPLED);
    toy_call(toy_function("main"));
    while (--parts) {
        quern_dump();
        toy_top()->counters[0]++;
    }
    return toy_close();
}

static const char *failure_to_close(void) {
    static QuernError error;
    assert_false(quern_close(toy.tracer, nullptr, &error));
    toy.tracer = nullptr;
    return error.message;
}

static void patterns_expand(void **) {
    char expected[64];
    setenv("QUERN_TEST_NAME", "a b", true);
    snprintf(expected, sizeof expected, "a b.%d.%%", getpid());
    assert_string_equal(run_parts("--callgrind-out-file=%q{QUERN_TEST_NAME}.%p.%%", 1).path,
                        expected);
    assert_string_equal(list_folder(), expected);
}

static void compressed_and_combined_files_hold_every_part(void **) {
    run_parts("--callgrind-out-file=all.gz --combine-dumps=yes", 3);
    run_parts("--callgrind-out-file=each.gz", 2);
    assert_string_equal(list_folder(), "all.gz each.gz each.gz.1");
    command_output("gzip -t <all.gz && gzip -t <each.gz.1");
    assert_int_equal(load("all.gz")->parts, 3);
    assert_int_equal(self_cost(load("all.gz"), "main", 11, QUERN_OPS), 3);
    assert_null(strstr(strstr(read_text("all.gz"), "part: 1"), "version:"));
}

static void only_parts_of_the_earlier_series_are_removed(void **) {
    run_parts("", 6);
    run_parts("--callgrind-out-file=out.4711", 2);
    run_parts("--callgrind-out-file=out.1", 1);
    write_text("out.7", "notes\n");
    write_text("out.txt", read_text("out.2"));
    write_text("out.3-02", "# callgrind format\npart: 3\nthread: 2\n");
    write_text(".out.2147483647.tmp", "of a killed run");
    toy_open("", UNSAMPLED);
    assert_string_equal(list_folder(), "out.1 out.4711 out.4711.1 out.7 out.txt");
    quern_dump();
    toy_close();
    assert_string_equal(list_folder(), "out out.1 out.2 out.4711 out.4711.1 out.7 out.txt");
    assert_int_equal(self_cost(load("out.1"), "main", 0, QUERN_OPS), 1);
}

static void an_unwritable_path_fails_at_once(void **) {
    static const char *const cases[][2] = {
        {"--callgrind-out-file=none/out", "cannot write 'none/out': No such file or directory"},
        {"--callgrind-out-file=.", "cannot write '.': Is a directory"},
        {"--callgrind-out-file=file/out", "cannot write 'file/out': Not a directory"},
    };
    write_text("file", "");
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        QuernOptions *options = parse_options(cases[index][0]);
        QuernError error;
        assert_null(quern_open(options, &(QuernRuntime){}, &error));
        assert_string_equal(error.message, cases[index][1]);
        quern_options_free(options);
    }
}

static void limit_file_size(rlim_t size) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = size ? size : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void a_part_that_does_not_fit_joins_the_next(void **) {
    static const char *const arguments[] = {"", "--combine-dumps=yes"};
    for (int index = 0; index < 2; index++) {
        limit_file_size(200);
        toy_open(arguments[index], UNSAMPLED);
        toy_call(toy_function("main"));
        quern_dump();
        limit_file_size(0);
        assert_non_null(strstr(failure_to_close(), "File too large"));
        assert_string_equal(list_folder(), "out");
        assert_int_equal(self_cost(load("out"), "main", 0, QUERN_OPS), 1);
    }
}

static void no_half_file_gets_the_final_name(void **) {
    static const char *const arguments[] = {"", "--combine-dumps=yes"};
    for (int index = 0; index < 2; index++) {
        toy_open(arguments[index], UNSAMPLED);
        limit_file_size(200);
        const char *message = failure_to_close();
        limit_file_size(0);
        assert_non_null(strstr(message, "out': File too large"));
        assert_string_equal(list_folder(), "");
    }
}

static void a_full_disk_is_an_error(void **) {
    toy_open("--callgrind-out-file=/dev/full", UNSAMPLED);
    assert_string_equal(failure_to_close(), "cannot write '/dev/full': No space left on device");
}

static void a_pipe_takes_all_parts_and_may_close_early(void **) {
    assert_int_equal(mkfifo("out", 0600), 0);
    int reader = open("out", O_RDONLY | O_NONBLOCK);
    run_parts("", 2);
    char text[8192] = "";
    assert_true(read(reader, text, sizeof text - 1) > 0);
    assert_string_equal(list_folder(), "out");
    write_text("copy", text);
    assert_int_equal(load("copy")->parts, 2);

    toy_open("", UNSAMPLED);
    close(reader);
    assert_string_equal(failure_to_close(), "cannot write 'out': Broken pipe");
}

static void links_and_changes_of_directory_are_followed_rightly(void **) {
    mkdir("below", 0700);
    write_text("below/real", "");
    assert_int_equal(symlink("below/real", "link"), 0);
    run_parts("--callgrind-out-file=link", 1);
    assert_int_equal(load("below/real")->parts, 1);

    toy_open("", UNSAMPLED);
    assert_int_equal(chdir("below"), 0);
    quern_dump();
    toy_close();
    assert_string_equal(list_folder(), "real");
    assert_int_equal(chdir(".."), 0);
    assert_string_equal(list_folder(), "below link out out.1");
}

static void threads_get_files_of_their_own(void **) {
    QuernOptions *options = parse_options("");
    FlatProfile *profile = flat_profile_new(&(QuernEventName){"Ir", nullptr}, 1, false);
    TraceOutput *output = trace_output_open(options, 1, nullptr);
    for (int dump = 0; dump < 2; dump++) {
        trace_output_begin_dump(output, dump == 1);
        for (unsigned thread = 1; thread <= 2; thread++) {
            assert_true(
                trace_output_write(output, profile, (PartHeader){.thread = thread}, nullptr));
        }
    }
    assert_int_equal(trace_output_parts(output), 2);
    assert_true(trace_output_close(output, nullptr));
    assert_string_equal(list_folder(), "out out-01 out-02 out.1-01 out.1-02");
    run_parts("", 1);
    assert_string_equal(list_folder(), "out");
    flat_profile_free(profile);
    quern_options_free(options);
}

static void write_part(FlatProfile *profile, const PartHeader *header) {
    Destination file;
    assert_true(destination_resolve(&file, "out") && destination_open(&file) &&
                destination_append(&file, profile, header) && destination_commit(&file, file.path));
}

static void addresses_inlined_files_and_jumps_are_written(void **) {
    FlatProfile *profile = flat_profile_new(&(QuernEventName){"Ir", nullptr}, 1, true);
    FlatFunction *caller = flat_profile_function(profile, "app", "a.c", "main");
    FlatFunction *callee = flat_profile_function(profile, "libc", "b.c", "puts");
    FlatPosition start = {nullptr, 0x1000, 3},
                 inlined = {flat_profile_file(profile, "a.h"), 0x1004, 9};
    flat_profile_open(profile, flat_profile_cost(profile, caller, start))[0] += 2;
    flat_profile_open(profile, flat_profile_cost(profile, caller, start))[0] += UINT32_MAX;
    FlatRow *branch = flat_profile_edge(profile, FLAT_BRANCH, caller, inlined, caller, start);
    flat_profile_open(profile, branch);
    branch->target->count = 1;
    branch->target->executed = 2;
    FlatRow *call = flat_profile_edge(profile, FLAT_CALL, caller, start, callee,
                                      (FlatPosition){nullptr, 0x9000, 20});
    flat_profile_open(profile, call)[0] = 5;
    call->target->count = 1;
    write_part(profile, &(PartHeader){});
    assert_string_equal(strstr(read_text("out"), "positions:"),
                        "positions: instr line\nevents: Ir\nsummary: 4294967297\n\n"
                        "ob=(1) app\nfl=(1) a.c\nfn=(1) main\n0x1000 3 4294967297\n"
                        "fi=(3) a.h\njfi=(1)\njcnd=1/2 * 3\n+4 9\n"
                        "fe=(1)\ncob=(2) libc\ncfi=(2) b.c\ncfn=(2) puts\ncalls=1 0x9000 20\n"
                        "-4 3 5\n\ntotals: 4294967297\n");
    flat_profile_free(profile);
}

static void only_signed_events_are_negative(void **) {
    FlatProfile *profile =
        flat_profile_new((QuernEventName[]){{"A", nullptr}, {"B", nullptr}}, 2, false);
    FlatFunction *function = flat_profile_function(profile, nullptr, nullptr, "f");
    uint64_t *costs =
        flat_profile_open(profile, flat_profile_cost(profile, function, (FlatPosition){}));
    costs[0] = costs[1] = -12;
    PartHeader header = {.signed_events = (bool[]){true, false}};
    write_part(profile, &header);
    assert_non_null(strstr(read_text("out"), "\n0 -12 18446744073709551604\n"));
    flat_profile_free(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(patterns_expand),
        SCRATCH_TEST(compressed_and_combined_files_hold_every_part),
        SCRATCH_TEST(only_parts_of_the_earlier_series_are_removed),
        SCRATCH_TEST(an_unwritable_path_fails_at_once),
        SCRATCH_TEST(a_part_that_does_not_fit_joins_the_next),
        SCRATCH_TEST(no_half_file_gets_the_final_name),
        SCRATCH_TEST(a_full_disk_is_an_error),
        SCRATCH_TEST(a_pipe_takes_all_parts_and_may_close_early),
        SCRATCH_TEST(links_and_changes_of_directory_are_followed_rightly),
        SCRATCH_TEST(only_signed_events_are_negative),
        SCRATCH_TEST(threads_get_files_of_their_own),
        SCRATCH_TEST(addresses_inlined_files_and_jumps_are_written),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
