// `quern html`
#include "export/html.h"
#include "cli/commands.h"
#include "cli/reading.h"

#include <unistd.h>

static int run(Reading *reading, void *options) {
    if (!reading->output && isatty(STDOUT_FILENO)) {
        return usage_error(&reading->syntax, "name the page, as in -o profile.html");
    }
    reading->options.detail = DETAIL_LINES;
    reading->options.slices = true;
    const LoadedProfile *profile = reading_load(reading, 0, reading->operands.count);
    FILE *stream = profile ? reading_stream(reading) : NULL;
    size_t sources = 0;
    int status = reading_finish(reading, stream && write_html(profile->analysis, options, stream,
                                                              &sources, &reading->failure));
    if (!status && sources) {
        fprintf(
            stderr,
            "quern html: the page holds the text of %zu source file%s; --no-source leaves it out\n",
            sources, sources == 1 ? "" : "s");
    }
    return status;
}

int command_html(int count, char **arguments) {
    HtmlOptions options = {0};
    const CommandOption table[] = {
        {"source-dir", 'I', ARGUMENT_LIST, &options.source_folders, "FOLDER",
         "look here first for source files"},
        {"no-source", 0, ARGUMENT_FLAG, &options.without_source, NULL,
         "leave the text of the source files out"},
        {0},
    };
    Reading reading = {
        .syntax = {"html",
                   "FILE... -o OUT",
                   "Writes one page that works offline: shares, functions, call graph, flame "
                   "graph,\nannotated source, and cost over the parts of a series.",
                   "  quern html callgrind.out.42 -o profile.html\n",
                   {table}},
        .run = run,
    };
    return reading_main(&reading, &options, count, arguments);
}
