// `quern html`
#include "export/html.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/reading.h"

#include <unistd.h>

static bool write_page(Reading *reading, HtmlOptions options, size_t *sources) {
    const TextList *paths = &reading->other_inputs;
    Timeline timeline = {};
    bool done = true;
    for (size_t i = 0; done && i < paths->count; i++) {
        done = timeline_read(&timeline, paths->items[i], paths->count > 1, &reading->failure);
        options.timeline = &timeline;
        options.title = paths->items[0];
    }
    done = done && (!reading->operands.count || reading_load(reading, 0, reading->operands.count));
    FILE *stream = done ? output_open(&reading->output) : nullptr;
    done = stream &&
           write_html(reading->profiles[0].analysis, &options, stream, sources, &reading->failure);
    timeline_free(&timeline);
    return done;
}

static int run(Reading *reading, void *options) {
    if (!reading->output.path && isatty(STDOUT_FILENO)) {
        return usage_error(&reading->syntax, "name the page, as in -o profile.html");
    }
    reading->options.detail = DETAIL_LINES;
    reading->options.slices = true;
    size_t sources = 0;
    int status = reading_finish(reading, write_page(reading, *(HtmlOptions *)options, &sources));
    if (!status && sources) {
        complain("the page holds the text of %zu source file%s; --no-source leaves it out", sources,
                 sources == 1 ? "" : "s");
    }
    return status;
}

int command_html(int count, char **arguments) {
    HtmlOptions options = {};
    Reading reading;
    const CommandOption table[] = {
        {"source-dir", 'I', ARGUMENT_LIST, &options.source_folders, "FOLDER",
         "look here first for source files"},
        {"no-source", 0, ARGUMENT_FLAG, &options.without_source, nullptr,
         "leave the text of the source files out"},
        {"timeline", 0, ARGUMENT_LIST, &reading.other_inputs, "FILE.csv",
         "chart pauses and heap size; the profile is then optional"},
        {0},
    };
    reading = (Reading){
        .syntax = {"html",
                   "FILE... -o OUT",
                   "Writes one page that works offline: shares, functions, call graph, flame "
                   "graph,\nannotated source, and cost over the parts of a series.",
                   "  quern html callgrind.out.42 -o profile.html\n"
                   "  quern html --timeline=collections.csv -o collections.html\n",
                   {table}},
        .run = run,
    };
    return reading_main(&reading, &options, count, arguments);
}
