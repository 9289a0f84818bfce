// `quern COMMAND`: finds the command and hands it the arguments.
#include "cli/commands.h"
#include "cli/suggest.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    const char *summary;
    int (*run)(int count, char **arguments);
} Command;

static const Command commands[] = {
#define COMMAND(name, summary) {#name, summary, command_##name},
#include "cli/commands.def"
#undef COMMAND
    {nullptr, nullptr, nullptr},
};

static void print_usage(FILE *stream) {
    fputs("Usage: quern COMMAND [options] ...\n\n", stream);
    for (const Command *command = commands; command->name; command++) {
        fprintf(stream, "  %-8s %s\n", command->name, command->summary);
    }
    fputs("\n'quern COMMAND --help' describes one command.\n\nExamples:\n"
          "  quern run --callgrind-out-file=game.out game.lua\n"
          "  quern record --callgrind-out-file=gzip.out gzip -k data.txt\n"
          "  quern report game.out\n",
          stream);
}

int main(int count, char **arguments) {
    if (count < 2) {
        print_usage(stderr);
        return EXIT_BAD_USAGE;
    }
    const char *name = arguments[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(name, "--version") == 0) {
        puts("quern " QUERN_VERSION);
        return 0;
    }
    Suggestion suggestion = {.typed = name, .length = strlen(name)};
    for (const Command *command = commands; command->name; command++) {
        if (strcmp(name, command->name) == 0) {
            return command->run(count - 1, arguments + 1);
        }
        suggestion_offer(&suggestion, command->name);
    }
    fprintf(stderr, "quern: unknown command '%s'\n", name);
    if (suggestion.best) {
        fprintf(stderr, "Did you mean '%s'?\n", suggestion.best);
    }
    print_usage(stderr);
    return EXIT_BAD_USAGE;
}
