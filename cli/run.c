// `quern run`: the `lua` command line, traced.
#include "cli/commands.h"
#include "cli/suggest.h"
#include "tracer/output.h"
#include "tracer/stacks.h"
#include "tracer/text.h"
#include "vm/shell/shell.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile sig_atomic_t profile_is_lost;

// May run in a signal handler.
static void report(const QuernSummary *summary, const QuernError *error) {
    char text[QUERN_SUMMARY_SIZE];
    int length = error ? snprintf(text, sizeof text, "quern: %s\n", error->message)
                       : quern_summary_format(summary, text, sizeof text);
    profile_is_lost |= error != nullptr;
    while (write(STDERR_FILENO, text, (size_t)length) < 0 && errno == EINTR) {
    }
}

static void flush_output(void) {
    fflush(nullptr);
}

static void report_after_output(const QuernSummary *summary, const QuernError *error) {
    flush_output();
    report(summary, error);
}

static void fail_if_profile_is_lost(int status, void *) {
    if (status == EXIT_SUCCESS && profile_is_lost) {
        _exit(EXIT_BAD_INPUT);
    }
}

static QuernOptionResult parse_option(void *options, const char *argument, QuernError *error) {
    return stacks_parse_option(options, argument, error);
}

// Tracing starts by removing the earlier profile of the same name. A slip must not cost that, nor
// the script itself.
static bool check_script(const QuernOptions *options, const char *script, QuernError *error) {
    struct stat own, output;
    char path[PATH_MAX];
    if (access(script, R_OK) != 0 || stat(script, &own) != 0) {
        return tracer_fail(error, "cannot open %s: %s", script, strerror(errno));
    }
    bool same =
        S_ISREG(own.st_mode) && trace_output_expand(options->out_file, getpid(), path, nullptr) &&
        stat(path, &output) == 0 && own.st_dev == output.st_dev && own.st_ino == output.st_ino;
    return !same || tracer_fail(error, "the profile would replace the script %s", script);
}

static bool start_tracing(void *options, lua_State *state, char **program, QuernError *error) {
    if (*program && **program != '-' && !check_script(options, *program, error)) {
        return false;
    }
    char command[TRACER_COMMAND_SIZE];
    tracer_join_command(command, program);
    QuernTracer *tracer = quern_vm_trace(state, options, command, error);
    if (!tracer) {
        return false;
    }
    quern_vm_on_trace_end(state, report_after_output);
    // At exit these three run in reverse order.
    on_exit(fail_if_profile_is_lost, nullptr);
    quern_close_on_signals(tracer, report);
    atexit(flush_output);
    return true;
}

int command_run(int count, char **arguments) {
    ShellCommand command = {
        .usage = "Usage: quern run [options] SCRIPT.lua [args]\n\n"
                 "Runs a Lua program, writes its profile, and prints where the time went.\n",
        .examples =
            "  quern run samples/binarytrees.lua\n"
            "  quern run --dump-every-bb=10000000 --callgrind-out-file=game.out game.lua level1\n",
        .options_help = stacks_options_help(),
        .usage_status = EXIT_BAD_USAGE,
        .needs_program = true,
        .vm_options = {.repeatable = true},
        .data = quern_options_new(),
        .suggest = suggest_option,
        .parse_option = parse_option,
        .start = start_tracing,
    };
    arguments[0] = program_invocation_short_name;
    int status = shell_main(&command, count, arguments);
    quern_options_free(command.data);
    return status;
}
