#include "tests/tracer/support.h"

#include <dirent.h>
#include <ftw.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

Toy toy;

int enter_scratch_folder(void **state) {
    char *folder = strdup("/tmp/quern-test-XXXXXX");
    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int leave_scratch_folder(void **state) {
    if (toy.tracer) {
        quern_close(toy.tracer, nullptr, nullptr);
        toy.tracer = nullptr;
    }
    int result = chdir("/") | nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

const char *list_folder(void) {
    static char text[4096];
    struct dirent **entries;
    int count = scandir(".", &entries, nullptr, alphasort);
    size_t length = 0;
    text[0] = '\0';
    for (int index = 0; index < count; index++) {
        const char *name = entries[index]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && length < sizeof text) {
            length +=
                snprintf(text + length, sizeof text - length, "%s%s", length ? " " : "", name);
        }
        free(entries[index]);
    }
    free(entries);
    return text;
}

void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static const char *read_all(gzFile file) {
    enum { STEP = 1 << 16 };
    static char *text;
    assert_non_null(file);
    size_t length = 0;
    for (int count = 1; count; length += count) {
        char *larger = realloc(text, length + STEP + 1);
        assert_non_null(larger);
        text = larger;
        count = gzread(file, text + length, STEP);
        assert_true(count >= 0);
    }
    assert_int_equal(gzclose(file), Z_OK);
    text[length] = '\0';
    return text;
}

const char *read_text(const char *path) {
    return read_all(gzopen(path, "r"));
}

const char *command_output(const char *command) {
    FILE *pipe = popen(command, "r");
    assert_non_null(pipe);
    const char *text = read_all(gzdopen(dup(fileno(pipe)), "r"));
    if (pclose(pipe) != 0) {
        fail_msg("'%s' failed:\n%s", command, text);
    }
    return text;
}

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

uint64_t now_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

static void locate(void *data, const void *signal_context, QuernLocation *location) {
    (void)data, (void)signal_context;
    *location = toy.place;
    location->node = toy_top();
}

static void list_active(void *, QuernTracer *tracer) {
    for (int level = 0; level <= toy.depth; level++) {
        quern_mark_active(tracer, toy.stack[level]);
    }
}

static void request_safe_point(void *) {
    toy.wants_safe_point = true;
}

QuernOptions *parse_options(const char *arguments) {
    QuernOptions *options = quern_options_new();
    char text[1024];
    snprintf(text, sizeof text, "--callgrind-out-file=out %s", arguments);
    for (char *word = strtok(text, " "); word; word = strtok(nullptr, " ")) {
        assert_int_equal(quern_options_parse(options, word, nullptr), QUERN_OPTION_TAKEN);
    }
    return options;
}

QuernRuntime toy_runtime(Sampling sampling) {
    return (QuernRuntime){.command = "toy program",
                          .locate = sampling ? locate : nullptr,
                          .list_active = list_active,
                          .request_safe_point = sampling ? request_safe_point : nullptr};
}

void toy_open_with(const char *arguments, const QuernRuntime *runtime) {
    QuernOptions *options = parse_options(arguments);
    QuernError error;
    toy = (Toy){};
    toy.tracer = quern_open(options, runtime, &error);
    quern_options_free(options);
    if (!toy.tracer) {
        fail_msg("%s", error.message);
    }
    toy.stack[0] = quern_root(toy.tracer);
}

void toy_open(const char *arguments, Sampling sampling) {
    QuernRuntime runtime = toy_runtime(sampling);
    toy_open_with(arguments, &runtime);
}

QuernSummary toy_close(void) {
    QuernSummary summary;
    QuernError error;
    QuernTracer *tracer = toy.tracer;
    toy.tracer = nullptr;
    if (!quern_close(tracer, &summary, &error)) {
        fail_msg("%s", error.message);
    }
    return summary;
}

QuernFunctionInfo toy_info(const char *name) {
    static const QuernStaticCost costs[] = {{0, 11, QUERN_OPS, 1, nullptr, false},
                                            {0, 11, QUERN_BLOCKS, 1, nullptr, false},
                                            {1, 12, QUERN_OPS, 2, nullptr, false},
                                            {1, 12, QUERN_BLOCKS, 1, nullptr, false}};
    static const uint32_t site_lines[] = {13, 14};
    return (QuernFunctionInfo){name, "toy.src", "", 10, 2, costs, 4, site_lines, 2, false, false};
}

QuernFunction *toy_function(const char *name) {
    QuernFunctionInfo info = toy_info(name);
    return quern_function(toy.tracer, &info);
}

QuernNode *toy_top(void) {
    return toy.stack[toy.depth];
}

void toy_push(QuernNode *node) {
    toy.stack[toy.depth + 1] = node;
    atomic_signal_fence(memory_order_seq_cst);
    toy.depth++;
}

void toy_call(QuernFunction *function) {
    if (function->watched) {
        quern_watched_entering(toy.tracer, function);
    }
    toy_push(toy.depth ? quern_call(toy.tracer, toy_top(), 0, function)
                       : quern_call_from_line(toy.tracer, toy_top(), 0, function, 1));
    toy_top()->counters[0]++;
}

void toy_return(void) {
    QuernFunction *function = toy_top()->function;
    toy.depth--;
    if (function->watched) {
        quern_watched_left(toy.tracer, function);
    }
}

void toy_spin(uint64_t nanoseconds) {
    for (uint64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + nanoseconds;
         read_clock(CLOCK_THREAD_CPUTIME_ID) < end;) {
    }
}
