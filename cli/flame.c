// `quern flame`
#include "export/flame.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/reading.h"
#include "export/names.h"

#include <unistd.h>

enum { FORMAT_SVG, FORMAT_FOLDED };

typedef struct {
    StackOptions options;
    TextList focus;
    int format;
    bool folded;
} Settings;

static int run(Reading *reading, void *data) {
    static const char *const formats[] = {"svg", "folded", "txt", nullptr};
    Settings *settings = data;
    int format = output_format(&reading->output, formats,
                               settings->folded ? FORMAT_FOLDED : settings->format);
    if (format < 0) {
        return usage_error(&reading->syntax,
                           "'%s' does not end in .svg, .folded or .txt; give --format",
                           reading->output.path);
    }
    if (format == FORMAT_SVG && !reading->output.path && isatty(STDOUT_FILENO)) {
        return usage_error(&reading->syntax, "name the picture, as in -o flame.svg");
    }
    if (settings->options.threshold < 0) {
        settings->options.threshold = format == FORMAT_SVG ? USUAL_FLAME_THRESHOLD : 0.00001;
    }
    const LoadedProfile *profile = reading_load(reading, 0, reading->operands.count);
    FILE *stream = profile && check_patterns(profile->model, &settings->focus, &reading->failure)
                       ? output_open(&reading->output)
                       : nullptr;
    if (stream) {
        StackTree tree = build_stacks(profile->analysis, &settings->options);
        if (format == FORMAT_SVG) {
            write_flame(profile->analysis, &tree, tree.inverted ? FLAME_HANGING : FLAME_RISING,
                        stream);
        } else {
            write_folded(profile->analysis, &tree, stream);
        }
        if (format != FORMAT_SVG && tree.estimated) {
            complain("%s", STACKS_ESTIMATED);
        }
        free(tree.nodes.items);
    }
    return reading_finish(reading, stream);
}

int command_flame(int count, char **arguments) {
    Settings settings = {{.threshold = -1, .roots = &settings.focus}, .format = -1};
    StackOptions *options = &settings.options;
    const CommandOption table[] = {
        {"format", 0, ARGUMENT_CHOICE, &settings.format, "svg|folded",
         "if the output's name does not say"},
        {"folded", 0, ARGUMENT_FLAG, &settings.folded, nullptr, "the same as --format=folded"},
        {"inverted", 0, ARGUMENT_FLAG, &options->inverted, nullptr,
         "from self costs out to the callers"},
        {"focus", 'f', ARGUMENT_LIST, &settings.focus, "PATTERN", "start at this function"},
        {"depth", 0, ARGUMENT_COUNT, &options->max_depth, "N", "at most N levels (2000)"},
        {"threshold", 0, ARGUMENT_PERCENT, &options->threshold, "PERCENT",
         "gather stacks below this share (0.02; folded 0.001)"},
        {0},
    };
    Reading reading = {
        .syntax = {"flame",
                   "FILE... -o OUT",
                   "Draws a flame graph (OUT.svg) or writes folded stacks (OUT.folded).",
                   "  quern flame callgrind.out.42 -o flame.svg\n"
                   "  quern flame callgrind.out.42 --inverted --focus=gc_alloc -o alloc.svg\n",
                   {table}},
        .run = run,
    };
    return reading_main(&reading, &settings, count, arguments);
}
