// `quern diff`
#include "export/diff.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/reading.h"
#include "export/text.h"

enum { EXIT_ABOVE_LIMIT = 3, FIRST_DRAWING = FORMAT_CSV + 1, BY_CLASS = GROUP_OBJECTS + 1 };

typedef struct {
    DiffOptions options;
    PictureOptions picture;
    int format, order, by;
    size_t width;
    double fail_above;
} Settings;

// A profile that was cut short costs less than its run did, and must not pass for a gain.
static bool can_gate(Reading *reading, const Settings *settings, const Model *model) {
    return settings->fail_above < 0 || !model->incomplete || reading->options.salvage ||
           export_fail(
               &reading->failure,
               "%s: --fail-above cannot judge an incomplete profile (--salvage makes it try)",
               model->parts.items[0].path);
}

static int gate(const Diff *diff, const Settings *settings) {
    int status = 0;
    for (size_t i = 0; settings->fail_above >= 0 && i < settings->options.events.count; i++) {
        const char *event = settings->options.events.items[i];
        Change change = diff_total(diff, event);
        if (change_relative(change) > settings->fail_above && !change.is_noise) {
            complain("%s grew from %s to %s, by more than the %g%% allowed", event,
                     format_grouped(change.cost[OLD]).text, format_grouped(change.cost[NEW]).text,
                     100 * settings->fail_above);
            status = EXIT_ABOVE_LIMIT;
        }
    }
    return status;
}

static int compare(Reading *reading, Settings *settings, const Diff *diff, const char *format,
                   bool draws) {
    bool done;
    if (draws) {
        PictureOptions picture = settings->picture;
        picture.threshold = settings->options.threshold;
        picture.max_nodes =
            settings->options.limit == SIZE_MAX ? picture.max_nodes : settings->options.limit;
        FILE *stream = output_open(&reading->output);
        done = stream && draw_diff(diff, picture, format, stream, &reading->failure);
    } else {
        Page page =
            output_page(&reading->output, settings->format < 0 ? FORMAT_TEXT : settings->format,
                        settings->width);
        if ((done = page.stream)) {
            write_diff(diff, &settings->options, &page);
        }
    }
    int status = reading_finish(reading, done);
    return status ? status : gate(diff, settings);
}

static int run(Reading *reading, void *data) {
    static const char *const formats[] = {"text", "json", "csv", "dot",
                                          "svg",  "png",  "pdf", nullptr};
    Settings *settings = data;
    DiffOptions *options = &settings->options;
    if (reading->operands.count != SIDES) {
        return usage_error(&reading->syntax, "name two profiles, the old and the new");
    }
    settings->format = output_format(&reading->output, formats, settings->format);
    options->by_inclusive = settings->order;
    options->classes_only = settings->by == BY_CLASS;
    reading->grouping = options->classes_only ? GROUP_NOTHING : (Grouping)settings->by;
    options->subject = grouping_noun(reading->grouping);
    const LoadedProfile *old = reading_load(reading, OLD, 1),
                        *new = old ? reading_load(reading, NEW, 1) : nullptr;
    if (!new || !can_gate(reading, settings, old->model) ||
        !can_gate(reading, settings, new->model)) {
        return reading_finish(reading, false);
    }
    for (size_t i = 0; i < new->events.count; i++) {
        VECTOR_PUSH(options->events, new->model->events.items[new->events.items[i]].name);
    }
    Diff diff = {.sides = {old->analysis, new->analysis}};
    diff.pairs = match_functions(diff.sides);
    bool draws = settings->format >= FIRST_DRAWING;
    int status =
        compare(reading, settings, &diff, draws ? formats[settings->format] : nullptr, draws);
    free(diff.pairs.items);
    free(options->events.items);
    return status;
}

int command_diff(int count, char **arguments) {
    Settings settings = {
        {.limit = SIZE_MAX}, USUAL_PICTURE, .format = -1, .width = SIZE_MAX, .fail_above = -1};
    const CommandOption table[] = {
        {"format", 0, ARGUMENT_CHOICE, &settings.format, "text|json|csv|dot|svg|png|pdf",
         "tables or a graph, if the output's name does not say"},
        {"fail-above", 0, ARGUMENT_PERCENT, &settings.fail_above, "PERCENT",
         "exit with 3 if a shown event's total grew by more"},
        {"sort", 0, ARGUMENT_CHOICE, &settings.order, "self|inclusive", "the change that ranks"},
        {"by", 0, ARGUMENT_CHOICE, &settings.by, GROUPING_NAMES "|class", "what a row stands for"},
        {"threshold", 0, ARGUMENT_PERCENT, &settings.options.threshold, "PERCENT",
         "leave out changes below this share of the old total"},
        {"limit", 'n', ARGUMENT_COUNT, &settings.options.limit, "N",
         "at most N rows or boxes; 0 for all"},
        {"focus", 'f', ARGUMENT_LIST, &settings.picture.focus, "PATTERN",
         "draw only what is around this function"},
        {"width", 0, ARGUMENT_COUNT, &settings.width, "N", "fit text to N columns; 0 for no limit"},
        {0},
    };
    Reading reading = {
        .syntax = {"diff",
                   "OLD NEW",
                   "Compares two profiles by class and by function, the largest change first.",
                   "  quern diff before.out after.out\n"
                   "  quern diff before.out after.out --event=Ir --fail-above=1\n"
                   "  quern diff before.out after.out -o change.svg\n",
                   {table}},
        .run = run,
    };
    return reading_main(&reading, &settings, count, arguments);
}
