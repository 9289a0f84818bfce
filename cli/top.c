// `quern top PID`
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "tracer/live/screen.h"

#include <unistd.h>

static bool watch(const char *process, LiveView view, bool once) {
    LivePage page = {.view = view, .recent = !once};
    QuernError error;
    if (!live_page_open(&page, process, &error)) {
        return complain("%s", error.message);
    }
    Output output = {};
    if (once) {
        live_page_write_status(&page, output_open(&output));
        fputc('\n', output.stream);
        live_page_write_rows(&page, output.stream);
    }
    bool shown = once || live_screen_run(&page, &error) || complain("%s", error.message);
    live_page_close(&page);
    return output_close(&output, shown);
}

int command_top(int count, char **arguments) {
    int view = LIVE_FUNCTIONS;
    bool once = false;
    const CommandOption options[] = {
        {"view", 0, ARGUMENT_CHOICE, &view, "functions|tree|inverted", "the view to start with"},
        {"once", 0, ARGUMENT_FLAG, &once, nullptr, "print the run so far and end, as when piped"},
        {0},
    };
    const CommandSyntax syntax = {
        "top",
        "PID",
        "Shows a program that runs under 'quern run' or 'quern record': its hottest\n"
        "functions or call tree, shares of time, heap size and last pauses.\n"
        "The keys are listed on the bottom line.",
        "  quern top 4711\n  quern top --once --view=inverted 4711\n",
        {options},
    };
    TextList operands = {};
    int status = parse_arguments(&syntax, count, arguments, &operands);
    if (status == PARSED && operands.count != 1) {
        status = usage_error(&syntax, "give one process id");
    } else if (status == PARSED) {
        once |= !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO);
        status = watch(operands.items[0], view, once) ? 0 : EXIT_BAD_INPUT;
    }
    free(operands.items);
    return status;
}
