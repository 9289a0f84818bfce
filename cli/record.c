// `quern record`: checks the command line, then becomes the engine.
#include "cli/commands.h"

#include <stdio.h>

#ifdef QUERN_HAS_ENGINE
#include "cli/suggest.h"
#include "tracer/native/launch.h"
#include "tracer/options.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define USAGE "Usage: quern record [options] PROGRAM [args]\n"

enum { EXIT_NOT_FOUND = 127 }; // A shell's.

static int print_help(void) {
    printf(USAGE "Runs an unmodified x86-64 program, and writes the instructions that it executed\n"
                 "by function, line and call, as Callgrind does.\n\n"
                 "Options:\n%s%s\n"
                 "Examples:\n"
                 "  quern record gzip -k data.txt\n"
                 "  quern record --dump-every-bb=10000000 ./vm bench.src\n"
                 "  quern record --trace-children=yes make\n",
           quern_options_help(), tracer_options_native_help());
    return 0;
}

static int refuse(const char *reason) {
    fprintf(stderr, "quern record: %s\n" USAGE, reason);
    return EXIT_BAD_USAGE;
}

// Returns 0, or the exit status once an error has been printed.
static int check_options(char **arguments, int count) {
    QuernOptions *options = quern_options_new();
    options->native = true;
    QuernError error;
    QuernOptionResult result = QUERN_OPTION_TAKEN;
    int index = 0;
    while (index < count && result == QUERN_OPTION_TAKEN) {
        result = quern_options_parse(options, arguments[index++], &error);
    }
    quern_options_free(options);
    int status = result == QUERN_OPTION_TAKEN ? 0 : refuse(error.message);
    char *help;
    if (result == QUERN_OPTION_UNKNOWN &&
        asprintf(&help, "%s%s", quern_options_help(), tracer_options_native_help()) >= 0) {
        suggest_option(arguments[index - 1], help);
        free(help);
    }
    return status;
}

static bool is_program(const char *path) {
    struct stat status;
    return access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool search_path(const char *name, char path[PATH_MAX]) {
    const char *folder = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    for (int length;; folder += length + 1) {
        length = (int)strcspn(folder, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
        if (is_program(path)) {
            return true;
        }
        if (!folder[length]) {
            return false;
        }
    }
}

static int become_engine(Launch launch) {
    char own[PATH_MAX] = "", engine[PATH_MAX + 16];
    (void)!readlink("/proc/self/exe", own, sizeof own - 1);
    snprintf(engine, sizeof engine, "%.*squern-record", (int)(basename(own) - own), own);
    launch.engine = engine;
    char **arguments = launch_prepare(&launch);
    if (arguments) {
        execve(engine, arguments, (char *[]){nullptr});
    }
    fprintf(stderr, "quern record: cannot start '%s': %s\n", engine, strerror(errno));
    free(arguments);
    return EXIT_BAD_INPUT;
}

int command_record(int count, char **arguments) {
    int end = 1;
    for (; end < count && arguments[end][0] == '-' && strcmp(arguments[end], "--") != 0; end++) {
        if (strcmp(arguments[end], "--help") == 0 || strcmp(arguments[end], "-h") == 0) {
            return print_help();
        }
    }
    char **program = arguments + end + (end < count && strcmp(arguments[end], "--") == 0);
    int status = check_options(arguments + 1, end - 1);
    if (status || !*program) {
        return status ? status : refuse("name the program to run");
    }
    char found[PATH_MAX];
    bool has_folder = strchr(*program, '/');
    if (!has_folder && !search_path(*program, found)) {
        fprintf(stderr, "quern record: '%s' is not in PATH%s\n", *program,
                is_program(*program) ? "; write ./ before a file of this folder" : "");
        return EXIT_NOT_FOUND;
    }
    // The options move down by one, which makes room for the nullptr that ends them.
    memmove(arguments, arguments + 1, (end - 1) * sizeof *arguments);
    arguments[end - 1] = nullptr;
    return become_engine((Launch){.path = has_folder ? *program : found,
                                  .options = arguments,
                                  .arguments = program,
                                  .environment = environ});
}
#else
int command_record(int, char **) {
    fputs("quern record: this build lacks the engine, which is for x86-64 (QUERN_NATIVE)\n",
          stderr);
    return EXIT_BAD_USAGE;
}
#endif
