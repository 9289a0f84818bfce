// `quern control PID ACTION`
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "tracer/live/page.h"

enum { STATUS = LIVE_OFF + 1, ACTION_COUNT };

static const char *const actions[ACTION_COUNT] = {[LIVE_DUMP] = "dump",
                                                  [LIVE_ZERO] = "zero",
                                                  [LIVE_ON] = "on",
                                                  [LIVE_OFF] = "off",
                                                  [STATUS] = "status"};

static int steer(const char *process, int action, const char *label, size_t seconds) {
    LivePage page = {};
    QuernError error;
    Output output = {};
    bool done = live_page_open(&page, process, &error);
    if (done && action == STATUS) {
        live_page_write_status(&page, output_open(&output));
        live_page_close(&page);
    } else if (done) {
        done = live_ask(&page.viewer, action, label, (double)seconds, &error);
        live_page_close(&page);
    }
    if (!done) {
        complain("%s", error.message);
    }
    return output_close(&output, done) ? 0 : EXIT_BAD_INPUT;
}

static int obey(const CommandSyntax *syntax, const TextList *operands, size_t seconds) {
    if (operands->count < 2) {
        return usage_error(syntax, "give a process id and an action");
    }
    int action = 0;
    while (action < ACTION_COUNT && strcmp(actions[action], operands->items[1]) != 0) {
        action++;
    }
    if (action == ACTION_COUNT) {
        return usage_error(syntax, "'%s' is none of dump, zero, on, off and status",
                           operands->items[1]);
    }
    if (operands->count > (action == LIVE_DUMP ? 3 : 2)) {
        return usage_error(syntax, "unexpected '%s'", operands->items[operands->count - 1]);
    }
    return steer(operands->items[0], action, operands->count > 2 ? operands->items[2] : "",
                 seconds);
}

int command_control(int count, char **arguments) {
    size_t seconds = 30;
    const CommandOption options[] = {
        {"timeout", 0, ARGUMENT_COUNT, &seconds, "SECONDS", "how long to wait for it [30]"},
        {0},
    };
    const CommandSyntax syntax = {
        "control",
        "PID dump [LABEL]|zero|on|off|status",
        "Steers a program that runs under 'quern run' or 'quern record', and returns\n"
        "once it has obeyed.\n\n"
        "  dump     write the costs so far as a part, and start again from zero\n"
        "  zero     drop the costs since the last part\n"
        "  on, off  start or stop counting\n"
        "  status   print its state, shares, heap size and last pauses",
        "  quern control 4711 dump 'after warm-up'\n  quern control 4711 status\n",
        {options},
    };
    TextList operands = {};
    int status = parse_arguments(&syntax, count, arguments, &operands);
    if (status == PARSED) {
        status = obey(&syntax, &operands, seconds);
    }
    free(operands.items);
    return status;
}
