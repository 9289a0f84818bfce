// `quern gc`: finds the command.
#include "cli/gc.h"

#include "cli/suggest.h"

static const struct {
    const char *name;
    int (*run)(int count, char **arguments);
    const char *summary; // nullptr if users have no need of it.
} commands[] = {
    {"replay", command_gc_replay, "Send messages to a program, and write the cost of each"},
    {"compare", command_gc_compare, "Compare and plot the results of replays"},
    {"bench", command_gc_bench, "Run a 60 Hz frame loop under loads, and report the pauses"},
    {"breaking-point", command_gc_breaking_point, "Find the garbage that breaks the frame rate"},
    {"count-instructions", command_gc_count_instructions, nullptr},
};

static void print_usage(FILE *stream) {
    fputs("Usage: quern gc COMMAND [options] ...\n\nMeasures the collectors.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands) && commands[i].summary; i++) {
        fprintf(stream, "  %-16s %s\n", commands[i].name, commands[i].summary);
    }
    fputs("\n'quern gc COMMAND --help' describes one command.\n\nExamples:\n"
          "  quern gc replay service.lua messages.txt -o old.csv\n"
          "  quern gc compare old.csv new.csv -o plots.svg\n"
          "  quern gc bench --live=256M small_tables\n",
          stream);
}

int command_gc(int count, char **arguments) {
    if (count < 2 || strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0) {
        print_usage(count < 2 ? stderr : stdout);
        return count < 2 ? EXIT_BAD_USAGE : 0;
    }
    Suggestion suggestion = {.typed = arguments[1], .length = strlen(arguments[1])};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(arguments[1], commands[i].name) == 0) {
            return commands[i].run(count - 1, arguments + 1);
        }
        suggestion_offer(&suggestion, commands[i].name);
    }
    name_command("gc");
    if (suggestion.best) {
        complain("unknown command '%s'; did you mean '%s'?", arguments[1], suggestion.best);
    } else {
        complain("unknown command '%s'", arguments[1]);
        print_usage(stderr);
    }
    return EXIT_BAD_USAGE;
}
