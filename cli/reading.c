#include "cli/reading.h"

#include "cli/commands.h"
#include "cli/suggest.h"
#include "export/series.h"
#include "export/text.h"
#include "tracer/destination.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// A process runs one command. Its handlers need these, and take no argument.
static const char *command_name;
static Destination destination = {.descriptor = -1};
static FILE *output_stream;
static bool progress_shown;

static void clear_progress(void) {
    if (progress_shown) {
        fputs("\r\033[K", stderr);
        progress_shown = false;
    }
}

static void show_progress(const char *path, uint64_t done, uint64_t size) {
    static double due;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    due = due > 0 ? due : now + 0.5;
    if (now < due) {
        return;
    }
    due = now + 0.1;
    char *name = text_escaped(basename(path), ESCAPE_CONTROLS);
    fprintf(stderr, "\r\033[KReading %.*s: %s", (int)text_fitting(name, 40), name,
            format_bytes(done).text);
    if (size) {
        fprintf(stderr, " (%.0f%%)", 100 * cost_share(done, size));
    }
    free(name);
    progress_shown = true;
}

static void say(const char *kind, const char *message) {
    clear_progress();
    fprintf(stderr, "quern %s: %s", command_name, kind);
    text_write(stderr, message, ESCAPE_CONTROLS);
    fputc('\n', stderr);
}

static void discard_output(void) {
    if (destination.descriptor >= 0) {
        destination_discard(&destination);
    }
}

static void run_out_of_memory(void) {
    say("", "out of memory; the profile is too large for the memory that this process may use");
    discard_output();
    _exit(EXIT_BAD_INPUT);
}

static void end_by_signal(int number) {
    discard_output();
    raise(number);
}

int reading_failed(Reading *reading) {
    say("", reading->failure.message);
    return EXIT_BAD_INPUT;
}

bool reading_writes_file(const Reading *reading) {
    return reading->output && strcmp(reading->output, "-") != 0;
}

static bool refuse_output(Reading *reading) {
    return export_fail(&reading->failure, "cannot write %s: %s",
                       reading_writes_file(reading) ? reading->output : "standard output",
                       strerror(errno));
}

// Tried before reading, which may be long.
static bool check_output(Reading *reading) {
    if (!reading_writes_file(reading)) {
        return true;
    }
    if (!destination_resolve(&destination, reading->output) ||
        (!destination.is_stream && !destination_open(&destination))) {
        return refuse_output(reading);
    }
    discard_output();
    return true;
}

static bool spares_input(Reading *reading, const char *path) {
    struct stat output, input;
    bool same = !reading->rewrites && reading_writes_file(reading) &&
                stat(reading->output, &output) == 0 && stat(path, &input) == 0 &&
                input.st_dev == output.st_dev && input.st_ino == output.st_ino;
    return !same || export_fail(&reading->failure, "%s is an input; it would be overwritten",
                                reading->output);
}

static bool check_overwriting(Reading *reading, const Model *model) {
    for (size_t i = 0; i < model->parts.count; i++) {
        if (!spares_input(reading, model->parts.items[i].path)) {
            return false;
        }
    }
    return true;
}

static bool refuse_event(Reading *reading, const Model *model, const char *name) {
    Suggestion suggestion = {.typed = name, .length = strlen(name)};
    TextBuffer known;
    FILE *stream = text_open(&known);
    for (size_t i = 0; i < model->events.count; i++) {
        suggestion_offer(&suggestion, model->events.items[i].name);
        fprintf(stream, " %s", model->events.items[i].name);
    }
    if (suggestion.best) {
        fprintf(stream, "; did you mean '%s'?", suggestion.best);
    }
    export_fail(&reading->failure, "%s: there is no event '%s'. Its events are%s",
                model->parts.items[0].path, name, text_close(&known));
    free(known.text);
    return false;
}

static bool choose_event(Reading *reading, LoadedProfile *profile, const char *name) {
    Id event = model_find_event(profile->model, name);
    VECTOR_PUSH(profile->events, event);
    return event != NO_ID || refuse_event(reading, profile->model, name);
}

// The second profile of a comparison takes the first one's events.
static bool choose_events(Reading *reading, LoadedProfile *profile) {
    const Model *model = profile->model, *first = reading->profiles[0].model;
    const char *names = reading->event_names ? reading->event_names : first->events.items[0].name;
    if (strcmp(names, "all") == 0) {
        for (size_t i = 0; i < first->events.count; i++) {
            if (!choose_event(reading, profile, first->events.items[i].name)) {
                return false;
            }
        }
        return true;
    }
    // An event's own name may hold a comma.
    const char *separators = model_find_event(model, names) == NO_ID ? "," : "";
    char *copy = export_check(strdup(names)), *rest = copy;
    bool found = true;
    for (const char *name; found && (name = strsep(&rest, separators));) {
        found = choose_event(reading, profile, name);
    }
    free(copy);
    return found;
}

LoadedProfile *reading_load(Reading *reading, size_t first, size_t count) {
    LoadedProfile *profile = &reading->profiles[first];
    Model *model = profile->model =
        load_profiles(reading->operands.items + first, count, !reading->alone, &reading->options,
                      &reading->failure);
    clear_progress();
    if (!model) {
        return NULL;
    }
    for (size_t i = 0; i < model->notes.count; i++) {
        say("", model->notes.items[i]);
    }
    for (size_t i = 0; i < model->warnings.count; i++) {
        say("warning: ", model->warnings.items[i]);
    }
    if (!check_overwriting(reading, model) || !choose_events(reading, profile)) {
        return NULL;
    }
    if (reading->merge_contexts) {
        merge_contexts(model);
    }
    if (reading->folds.count &&
        !fold_functions(model, &reading->rules, &reading->folds, &reading->failure)) {
        return NULL;
    }
    if (reading->grouping != GROUP_NOTHING) {
        profile->analysis =
            analyse_groups(model, &reading->rules, profile->events.items[0], reading->grouping);
    } else if (!reading->rewrites) {
        profile->analysis = analysis_new(model, &reading->rules, profile->events.items[0]);
    }
    return profile;
}

int reading_format(const Reading *reading, const char *const *formats, int choice) {
    if (choice >= 0 || !reading_writes_file(reading)) {
        return choice >= 0 ? choice : 0;
    }
    const char *dot = strrchr(reading->output, '.');
    for (int i = 0; dot && formats[i]; i++) {
        if (strcasecmp(dot + 1, formats[i]) == 0) {
            return i;
        }
    }
    return -1;
}

FILE *reading_stream(Reading *reading) {
    if (!reading_writes_file(reading)) {
        return output_stream = stdout;
    }
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (signal(endings[i], SIG_IGN) != SIG_IGN) {
            sysv_signal(endings[i], end_by_signal);
        }
    }
    signal(SIGXFSZ, SIG_IGN);
    if (!destination_open(&destination) ||
        !(output_stream = fdopen(dup(destination.descriptor), "a"))) {
        refuse_output(reading);
    }
    return output_stream;
}

Page reading_page(Reading *reading, SheetFormat format, size_t width) {
    Page page = {reading_stream(reading), format, .width = width == SIZE_MAX ? 0 : width};
    struct winsize window;
    if (page.stream && ioctl(fileno(page.stream), TIOCGWINSZ, &window) == 0) {
        const char *terminal = getenv("TERM"), *plain = getenv("NO_COLOR");
        page.width = width == SIZE_MAX ? window.ws_col : width;
        page.color = !(plain && *plain) && !(terminal && strcmp(terminal, "dumb") == 0);
    }
    return page;
}

int reading_finish(Reading *reading, bool succeeded) {
    if (output_stream) {
        bool written = fflush(output_stream) == 0 && !ferror(output_stream);
        succeeded = succeeded && (written || refuse_output(reading));
    }
    if (output_stream && output_stream != stdout) {
        fclose(output_stream);
        succeeded = succeeded &&
                    (destination_commit(&destination, destination.path) || refuse_output(reading));
    }
    discard_output();
    return succeeded ? 0 : reading_failed(reading);
}

static bool names_class(const char *name, const void *rules) {
    return class_of_name(rules, name) != NO_CLASS;
}

static int start(Reading *reading, void *settings) {
    if (!reading->operands.count && !reading->other_inputs.count) {
        return usage_error(&reading->syntax, "no profile is named ('-' is standard input)");
    }
    for (size_t i = 0; i < reading->classes.count; i++) {
        if (!class_rules_add(&reading->rules, reading->classes.items[i], &reading->failure)) {
            return usage_error(&reading->syntax, "%s", reading->failure.message);
        }
    }
    bool writable = check_output(reading);
    for (size_t i = 0; writable && i < reading->other_inputs.count; i++) {
        writable = spares_input(reading, reading->other_inputs.items[i]);
    }
    if (!writable) {
        return reading_failed(reading);
    }
    setlocale(LC_CTYPE, "C.UTF-8");
    reading->options.keeps_calls_to = names_class;
    reading->options.context = &reading->rules;
    reading->options.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    return reading->run(reading, settings);
}

int reading_main(Reading *reading, void *settings, int count, char **arguments) {
    const CommandOption analysing[] = {
        {"event", 'e', ARGUMENT_TEXT, &reading->event_names, "NAME[,NAME...]",
         "the events to show, or 'all'; the first one ranks"},
        {"class", 0, ARGUMENT_LIST, &reading->classes, "NAME=PATTERN",
         "count these functions, and what they call, as a class"},
        {"fold", 0, ARGUMENT_LIST, &reading->folds, "PATTERN",
         "give these functions' costs to their callers"},
        {0},
    };
    const CommandOption shared[] = {

        {"merge-contexts", 0, ARGUMENT_FLAG, &reading->merge_contexts, NULL,
         "take f'2 and f'caller for f"},
        {"part", 0, ARGUMENT_RANGES, &reading->options.parts, "N[-M],...", "read only these parts"},
        {"thread", 0, ARGUMENT_RANGES, &reading->options.threads, "N[-M],...",
         "read only these threads"},
        {"no-series", 0, ARGUMENT_FLAG, &reading->alone, NULL,
         "read the named files without their numbered parts"},
        {"salvage", 0, ARGUMENT_FLAG, &reading->options.salvage, NULL,
         "read a damaged file up to the damage"},
        {"output", 'o', ARGUMENT_TEXT, &reading->output, "FILE",
         "write here, not to standard output"},
        {0},
    };
    const CommandOption **table = reading->syntax.tables;
    while (*table) {
        table++;
    }
    if (!reading->rewrites) {
        *table++ = analysing;
    }
    *table = shared;
    command_name = reading->syntax.name;
    export_on_exhaustion(run_out_of_memory);
    class_rules_init(&reading->rules);

    int status = parse_arguments(&reading->syntax, count, arguments, &reading->operands);
    status = status == PARSED ? start(reading, settings) : status;

    for (size_t i = 0; i < COUNT_OF(reading->profiles); i++) {
        analysis_free(reading->profiles[i].analysis);
        model_free(reading->profiles[i].model);
        free(reading->profiles[i].events.items);
    }
    class_rules_free(&reading->rules);
    free(reading->operands.items);
    release_arguments(&reading->syntax);
    return status;
}
