// `quern gc`: finds the command, and holds what they share.
#include "cli/gc.h"

#include "cli/suggest.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

bool gc_complain(const char *format, ...) {
    TextBuffer buffer;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(text_open(&buffer), format, arguments);
    va_end(arguments);
    fputs("quern gc: ", stderr);
    text_write(stderr, text_close(&buffer), ESCAPE_CONTROLS);
    fputc('\n', stderr);
    free(buffer.text);
    return false;
}

// ---- The VM's options ----

const CommandOption *vm_settings_table(VmSettings *settings) {
    static const char *const texts[VM_SETTING_COUNT][3] = {
        {"gc-nursery", "SIZE", "allocate this much between collections (it adapts)"},
        {"gc-growth", "PERCENT", "how far the heap grows after a major collection (200)"},
        {"gc-slice", "SIZE", "the work in one incremental slice (2M)"},
        {"max-heap", "SIZE", "raise a memory error past SIZE"},
    };
    for (size_t i = 0; i < VM_SETTING_COUNT; i++) {
        settings->table[i] = (CommandOption){texts[i][0],          0,           ARGUMENT_TEXT,
                                             &settings->values[i], texts[i][1], texts[i][2]};
    }
    settings->table[VM_SETTING_COUNT] =
        (CommandOption){"no-jit", 0, ARGUMENT_FLAG, &settings->no_jit, NULL, "only interpret"};
    return settings->table;
}

static int read_setting(const char *name, const char *value, const CommandSyntax *syntax,
                        QuernVmOptions *options) {
    QuernError error;
    char *argument = export_format("--%s=%s", name, value);
    bool taken = quern_vm_options_parse(options, argument, &error) == QUERN_OPTION_TAKEN;
    free(argument);
    return taken ? PARSED : usage_error(syntax, "%s", error.message);
}

int vm_settings_read(const VmSettings *settings, const CommandSyntax *syntax,
                     QuernVmOptions *options) {
    int status = PARSED;
    options->no_jit = settings->no_jit;
    for (size_t i = 0; status == PARSED && i < VM_SETTING_COUNT; i++) {
        if (settings->values[i]) {
            status = read_setting(settings->table[i].name, settings->values[i], syntax, options);
        }
    }
    return status;
}

int collector_read(const char *name, const CommandSyntax *syntax, QuernVmOptions *options) {
    return read_setting("gc", name, syntax, options);
}

// ---- Results ----

static bool refuse_output(const ResultFile *result) {
    return gc_complain("cannot write %s: %s", result->path, strerror(errno));
}

static bool may_write(const ResultFile *result, const TextList *inputs) {
    struct stat existing, input;
    if (stat(result->path, &existing) != 0 || !S_ISREG(existing.st_mode)) {
        return true;
    }
    for (size_t i = 0; i < inputs->count; i++) {
        if (stat(inputs->items[i], &input) == 0 && input.st_dev == existing.st_dev &&
            input.st_ino == existing.st_ino) {
            return gc_complain("%s is an input; choose another name", result->path);
        }
    }
    return result->overwrite ||
           gc_complain("%s exists; choose another name, or give --overwrite", result->path);
}

bool result_begin(ResultFile *result, const TextList *inputs) {
    if (!result->path) {
        return true;
    }
    if (!may_write(result, inputs)) {
        return false;
    }
    Destination trial = {.descriptor = -1};
    if (!destination_resolve(&trial, result->path) ||
        (!trial.is_stream && !destination_open(&trial))) {
        return refuse_output(result);
    }
    destination_discard(&trial);
    text_open(&result->content);
    return true;
}

static bool save(const ResultFile *result) {
    Destination destination = {.descriptor = -1};
    if (!destination_resolve(&destination, result->path) || !destination_open(&destination)) {
        return refuse_output(result);
    }
    gzFile file = gzdopen(dup(destination.descriptor), destination.compresses ? "a" : "aT");
    size_t length = result->content.length;
    bool written = file && gzfwrite(result->content.text, 1, length, file) == length;
    written =
        gzclose(file) == Z_OK && written && destination_commit(&destination, destination.path);
    destination_discard(&destination);
    return written || refuse_output(result);
}

bool result_end(ResultFile *result, bool succeeded) {
    if (!result->content.stream) {
        return succeeded;
    }
    text_close(&result->content);
    // Another run may have taken the name meanwhile.
    succeeded = succeeded && may_write(result, &(TextList){0}) && save(result);
    free(result->content.text);
    return succeeded;
}

Page terminal_page(SheetFormat format) {
    Page page = {stdout, format, .width = 0};
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0) {
        page.width = window.ws_col;
    }
    setlocale(LC_CTYPE, "C.UTF-8");
    page_begin(&page);
    return page;
}

bool terminal_page_end(Page *page) {
    page_end(page);
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           gc_complain("cannot write the results: %s", strerror(errno));
}

// ---- Dispatch ----

static const struct {
    const char *name;
    int (*run)(int count, char **arguments);
    const char *summary; // NULL if users have no need of it.
} commands[] = {
    {"replay", command_gc_replay, "Send messages to a program, and write the cost of each"},
    {"compare", command_gc_compare, "Compare and plot the results of replays"},
    {"bench", command_gc_bench, "Run a 60 Hz frame loop under loads, and report the pauses"},
    {"breaking-point", command_gc_breaking_point, "Find the garbage that breaks the frame rate"},
    {"count-instructions", command_gc_count_instructions, NULL},
};

static void print_usage(FILE *stream) {
    fputs("Usage: quern gc COMMAND [options] ...\n\nMeasures the collectors.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands) && commands[i].summary; i++) {
        fprintf(stream, "  %-16s %s\n", commands[i].name, commands[i].summary);
    }
    fputs("\n'quern gc COMMAND --help' describes one command.\n\nExamples:\n"
          "  quern gc replay service.lua messages.txt -o old.csv\n"
          "  quern gc compare old.csv new.csv -o plots.svg\n"
          "  quern gc bench --live=256M small_tables\n",
          stream);
}

static void run_out_of_memory(void) {
    fputs("quern gc: not enough memory\n", stderr);
    exit(EXIT_BAD_INPUT);
}

int command_gc(int count, char **arguments) {
    if (count < 2 || strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0) {
        print_usage(count < 2 ? stderr : stdout);
        return count < 2 ? EXIT_BAD_USAGE : 0;
    }
    export_on_exhaustion(run_out_of_memory);
    Suggestion suggestion = {.typed = arguments[1], .length = strlen(arguments[1])};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(arguments[1], commands[i].name) == 0) {
            return commands[i].run(count - 1, arguments + 1);
        }
        suggestion_offer(&suggestion, commands[i].name);
    }
    if (suggestion.best) {
        gc_complain("unknown command '%s'; did you mean '%s'?", arguments[1], suggestion.best);
    } else {
        gc_complain("unknown command '%s'", arguments[1]);
        print_usage(stderr);
    }
    return EXIT_BAD_USAGE;
}
