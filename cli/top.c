// `quern top PID`
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "tracer/live/screen.h"

#include <unistd.h>

static int watch(const char *process, LiveView view, bool once) {
    LivePage page = {.view = view, .recent = !once};
    QuernError error;
    bool shown = live_page_open(&page, process, &error);
    if (shown && once) {
        live_page_write_status(&page, stdout);
        putchar('\n');
        live_page_write_rows(&page, stdout);
        live_page_close(&page);
    } else if (shown) {
        shown = live_screen_run(&page, &error);
        live_page_close(&page);
    }
    if (!shown) {
        complain("%s", error.message);
    }
    return shown ? 0 : EXIT_BAD_INPUT;
}

int command_top(int count, char **arguments) {
    int view = LIVE_FUNCTIONS;
    bool once = false;
    const CommandOption options[] = {
        {"view", 0, ARGUMENT_CHOICE, &view, "functions|tree|inverted", "the view to start with"},
        {"once", 0, ARGUMENT_FLAG, &once, NULL, "print the run so far and end, as when piped"},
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
    TextList operands = {0};
    int status = parse_arguments(&syntax, count, arguments, &operands);
    if (status == PARSED && operands.count != 1) {
        status = usage_error(&syntax, "give one process id");
    } else if (status == PARSED) {
        once |= !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO);
        status = watch(operands.items[0], view, once);
    }
    free(operands.items);
    return status;
}
