// `quern merge`
#include "export/merge.h"
#include "cli/commands.h"
#include "cli/reading.h"

#include <unistd.h>

static int run(Reading *reading, void *) {
    if (!reading->output.path && isatty(STDOUT_FILENO)) {
        return usage_error(&reading->syntax, "name the result, as in -o merged.out");
    }
    reading->options.detail = DETAIL_ADDRESSES;
    const LoadedProfile *profile = reading_load(reading, 0, reading->operands.count);
    FILE *stream = profile ? output_open(&reading->output) : nullptr;
    return reading_finish(reading,
                          stream && write_merged(profile->model, stream, &reading->failure));
}

int command_merge(int count, char **arguments) {
    Reading reading = {
        .syntax = {"merge",
                   "FILE... -o OUT",
                   "Adds callgrind files up into one, line by line. OUT.gz is compressed.",
                   "  quern merge callgrind.out.42 callgrind.out.43 -o both.out\n"
                   "  quern merge callgrind.out.42 --part=3-5 -o middle.out.gz\n",
                   {nullptr}},
        .run = run,
        .rewrites = true,
    };
    return reading_main(&reading, nullptr, count, arguments);
}
