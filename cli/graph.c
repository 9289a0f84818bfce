// `quern graph`
#include "cli/commands.h"
#include "cli/reading.h"
#include "export/drawing.h"

#include <unistd.h>

typedef struct {
    PictureOptions options;
    int format, by;
    bool absolute;
} Settings;

static int run(Reading *reading, void *data) {
    Settings *settings = data;
    int format = output_format(&reading->output, DRAWING_FORMATS, settings->format);
    if (format < 0) {
        return usage_error(&reading->syntax,
                           "'%s' does not end in .dot, .svg, .png or .pdf; give --format",
                           reading->output.path);
    }
    if (!reading->output.path && isatty(STDOUT_FILENO)) {
        return usage_error(&reading->syntax, "name the picture, as in -o graph.svg");
    }
    reading->grouping = (Grouping)settings->by;
    const LoadedProfile *profile = reading_load(reading, 0, reading->operands.count);
    FILE *stream = profile ? output_open(&reading->output) : nullptr;
    return reading_finish(reading,
                          stream && draw_call_graph(profile->analysis, &settings->options,
                                                    settings->absolute, DRAWING_FORMATS[format],
                                                    stream, &reading->failure));
}

int command_graph(int count, char **arguments) {
    Settings settings = {USUAL_PICTURE, .format = -1};
    PictureOptions *options = &settings.options;
    const CommandOption table[] = {
        {"format", 0, ARGUMENT_CHOICE, &settings.format, "dot|svg|png|pdf",
         "if the output's name does not say"},
        {"by", 0, ARGUMENT_CHOICE, &settings.by, GROUPING_NAMES, "what a box stands for"},
        {"focus", 'f', ARGUMENT_LIST, &options->focus, "PATTERN",
         "draw only what leads to this function or lies under it"},
        {"depth", 0, ARGUMENT_COUNT, &options->depth, "N",
         "at most N calls from the focus, or from the roots"},
        {"threshold", 0, ARGUMENT_PERCENT, &options->threshold, "PERCENT",
         "leave out functions below this share (0.5)"},
        {"edge-threshold", 0, ARGUMENT_PERCENT, &options->edge_threshold, "PERCENT",
         "leave out calls below this share (a fifth of that)"},
        {"max-nodes", 'n', ARGUMENT_COUNT, &options->max_nodes, "N",
         "draw the N that say most (40); 0 for all"},
        {"absolute", 0, ARGUMENT_FLAG, &settings.absolute, nullptr, "show costs beside the shares"},
        {0},
    };
    Reading reading = {
        .syntax = {"graph",
                   "FILE... -o OUT",
                   "Draws the call graph. OUT ends in .dot, .svg, .png or .pdf.",
                   "  quern graph callgrind.out.42 -o graph.png\n"
                   "  quern graph callgrind.out.42 --focus=parse --depth=2 -o parse.svg\n",
                   {table}},
        .run = run,
    };
    return reading_main(&reading, &settings, count, arguments);
}
