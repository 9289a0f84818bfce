// `quern report`
#include "export/report.h"
#include "cli/commands.h"
#include "cli/reading.h"

enum {
    BY_FUNCTION = GROUP_NOTHING,
    BY_FILE = GROUP_FILES,
    BY_OBJECT = GROUP_OBJECTS,
    BY_CLASS,
    BY_LAYER,
    BY_LINE,
    BY_PART,
    BY_THREAD
};

typedef struct {
    ReportOptions options;
    int format, order, by;
    size_t width;
    bool inclusive, expand, tree, causes, source, machine_code;
    TextList callers, callees;
} Settings;

static void add_patterns(TextList *list, const TextList *patterns) {
    for (size_t i = 0; i < patterns->count; i++) {
        VECTOR_PUSH(*list, patterns->items[i]);
    }
}

// False if more than one was asked for.
static bool choose_view(Settings *settings) {
    ReportOptions *options = &settings->options;
    const bool asked[] = {
        [VIEW_TREE] = settings->tree || options->inverted,
        [VIEW_NEIGHBOURS] = settings->callers.count || settings->callees.count,
        [VIEW_CAUSES] = settings->causes,
        [VIEW_LINES] = settings->by == BY_LINE,
        [VIEW_SOURCE] = settings->source,
        [VIEW_MACHINE_CODE] = settings->machine_code,
        [VIEW_CLASSES] = settings->by == BY_CLASS && !settings->expand,
        [VIEW_LAYERS] = settings->by == BY_LAYER,
        [VIEW_GROUPS] = settings->expand && settings->by != BY_LAYER,
        [VIEW_PARTS] = settings->by == BY_PART,
        [VIEW_THREADS] = settings->by == BY_THREAD,
    };
    size_t count = 0;
    for (ReportView view = 0; view < COUNT_OF(asked); view++) {
        options->view = asked[view] ? view : options->view;
        count += asked[view];
    }
    if (!count && options->functions.count) {
        options->view = VIEW_NEIGHBOURS;
    }
    options->hide_callers = settings->callees.count && !settings->callers.count;
    options->hide_callees = settings->callers.count && !settings->callees.count;
    add_patterns(&options->functions, &settings->callers);
    add_patterns(&options->functions, &settings->callees);
    return count <= 1;
}

static int run(Reading *reading, void *data) {
    Settings *settings = data;
    ReportOptions *options = &settings->options;
    if (!choose_view(settings)) {
        return usage_error(&reading->syntax, "these options ask for different views; give one");
    }
    options->order = settings->inclusive ? ORDER_INCLUSIVE : (ReportOrder)settings->order;
    if (settings->by == BY_FILE || settings->by == BY_OBJECT) {
        options->grouping = (Grouping)settings->by;
        reading->grouping = settings->expand ? GROUP_NOTHING : options->grouping;
    } else if (options->view == VIEW_GROUPS && settings->by != BY_CLASS) {
        return usage_error(&reading->syntax, "--expand needs --by=file, --by=object or --by=class");
    }
    reading->options.slices = options->view == VIEW_PARTS || options->view == VIEW_THREADS;
    reading->options.detail = settings->machine_code                        ? DETAIL_ADDRESSES
                              : settings->source || settings->by == BY_LINE ? DETAIL_LINES
                                                                            : DETAIL_FUNCTIONS;
    const LoadedProfile *profile = reading_load(reading, 0, reading->operands.count);
    if (!profile) {
        return reading_finish(reading, false);
    }
    options->events = profile->events;
    int format = output_format(&reading->output, SHEET_FORMATS, settings->format);
    Page page = output_page(&reading->output, format < 0 ? FORMAT_TEXT : format, settings->width);
    return reading_finish(reading,
                          page.stream && write_report(&(Report){profile->analysis, options, &page},
                                                      &reading->failure));
}

int command_report(int count, char **arguments) {
    Settings settings = {
        .options = {.threshold = -1, .limit = SIZE_MAX, .context = 3},
        .format = -1,
        .width = SIZE_MAX,
    };
    ReportOptions *options = &settings.options;
    const CommandOption table[] = {
        {"format", 0, ARGUMENT_CHOICE, &settings.format, "text|json|csv",
         "JSON and CSV list every row"},
        {"sort", 0, ARGUMENT_CHOICE, &settings.order, "self|inclusive|calls|name",
         "the order of the functions"},
        {"inclusive", 0, ARGUMENT_FLAG, &settings.inclusive, nullptr,
         "the same as --sort=inclusive"},
        {"by", 0, ARGUMENT_CHOICE, &settings.by,
         "function|file|object|class|layer|line|part|thread", "what a row stands for"},
        {"expand", 0, ARGUMENT_FLAG, &settings.expand, nullptr,
         "list the functions of each file, object or class"},
        {"tree", 0, ARGUMENT_FLAG, &settings.tree, nullptr, "the call tree"},
        {"inverted", 0, ARGUMENT_FLAG, &options->inverted, nullptr,
         "the tree from self costs out to the callers"},
        {"function", 'f', ARGUMENT_LIST, &options->functions, "PATTERN",
         "its callers and callees; or its tree, source or code"},
        {"callers", 0, ARGUMENT_LIST, &settings.callers, "PATTERN", "only its callers"},
        {"callees", 0, ARGUMENT_LIST, &settings.callees, "PATTERN", "only its callees"},
        {"causes", 0, ARGUMENT_FLAG, &settings.causes, nullptr,
         "the lines that cause allocation and collection"},
        {"source", 0, ARGUMENT_FLAG, &settings.source, nullptr, "annotated source"},
        {"machine-code", 0, ARGUMENT_FLAG, &settings.machine_code, nullptr,
         "annotated machine code (needs --dump-instr=yes)"},
        {"source-dir", 'I', ARGUMENT_LIST, &options->source_folders, "FOLDER",
         "look here first for source files and objects"},
        {"context", 0, ARGUMENT_COUNT, &options->context, "N", "source lines around each (3)"},
        {"include", 0, ARGUMENT_LIST, &options->include, "PATTERN",
         "list only these functions, files or objects"},
        {"exclude", 0, ARGUMENT_LIST, &options->exclude, "PATTERN", "do not list these"},
        {"threshold", 0, ARGUMENT_PERCENT, &options->threshold, "PERCENT",
         "leave out rows below this share"},
        {"limit", 'n', ARGUMENT_COUNT, &options->limit, "N", "at most N rows; 0 for all"},
        {"depth", 0, ARGUMENT_COUNT, &options->depth, "N", "at most N levels of a tree"},
        {"width", 0, ARGUMENT_COUNT, &settings.width, "N", "fit text to N columns; 0 for no limit"},
        {0},
    };
    Reading reading = {
        .syntax = {"report",
                   "FILE...",
                   "Prints tables of the sum of callgrind files. A PATTERN is a name or a shell "
                   "pattern.",
                   "  quern report callgrind.out.42\n"
                   "  quern report callgrind.out.42 --function=parse --source\n"
                   "  quern report callgrind.out.42 --event=Allocs,Bytes --format=csv\n",
                   {table}},
        .run = run,
    };
    return reading_main(&reading, &settings, count, arguments);
}
