#include "cli/reading.h"

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/suggest.h"
#include "export/series.h"
#include "export/text.h"

#include <locale.h>
#include <time.h>
#include <unistd.h>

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
    const char *name = basename(path);
    progress_show(size ? "Reading %.*s: %s (%.0f%%)" : "Reading %.*s: %s",
                  (int)text_fitting(name, 40), name, format_bytes(done).text,
                  100 * cost_share(done, size));
}

// The parts of a series are inputs too, though nobody named them.
static bool spares_parts(const Reading *reading, const Model *model) {
    for (size_t i = 0; !reading->rewrites && i < model->parts.count; i++) {
        if (!output_spares(&reading->output, model->parts.items[i].path)) {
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
    progress_clear();
    if (!model) {
        return nullptr;
    }
    for (size_t i = 0; i < model->notes.count; i++) {
        complain("%s", model->notes.items[i]);
    }
    for (size_t i = 0; i < model->warnings.count; i++) {
        complain("warning: %s", model->warnings.items[i]);
    }
    *reading->failure.message = '\0';
    if (!spares_parts(reading, model) || !choose_events(reading, profile)) {
        return nullptr;
    }
    if (reading->merge_contexts) {
        merge_contexts(model);
    }
    if (reading->folds.count &&
        !fold_functions(model, &reading->rules, &reading->folds, &reading->failure)) {
        return nullptr;
    }
    if (reading->grouping != GROUP_NOTHING) {
        profile->analysis =
            analyse_groups(model, &reading->rules, profile->events.items[0], reading->grouping);
    } else if (!reading->rewrites) {
        profile->analysis = analysis_new(model, &reading->rules, profile->events.items[0]);
    }
    return profile;
}

int reading_finish(Reading *reading, bool succeeded) {
    if (!succeeded && *reading->failure.message) {
        complain("%s", reading->failure.message);
    }
    return output_close(&reading->output, succeeded) ? 0 : EXIT_BAD_INPUT;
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
    if (!output_check(&reading->output, &reading->other_inputs)) {
        return EXIT_BAD_INPUT;
    }
    setlocale(LC_CTYPE, "C.UTF-8");
    reading->options.keeps_calls_to = names_class;
    reading->options.context = &reading->rules;
    reading->options.progress = isatty(STDERR_FILENO) ? show_progress : nullptr;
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
        {"merge-contexts", 0, ARGUMENT_FLAG, &reading->merge_contexts, nullptr,
         "take f'2 and f'caller for f"},
        {"part", 0, ARGUMENT_RANGES, &reading->options.parts, "N[-M],...", "read only these parts"},
        {"thread", 0, ARGUMENT_RANGES, &reading->options.threads, "N[-M],...",
         "read only these threads"},
        {"no-series", 0, ARGUMENT_FLAG, &reading->alone, nullptr,
         "read the named files without their numbered parts"},
        {"salvage", 0, ARGUMENT_FLAG, &reading->options.salvage, nullptr,
         "read a damaged file up to the damage"},
        {"output", 'o', ARGUMENT_TEXT, &reading->output.path, "FILE",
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
