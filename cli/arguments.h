// One table for each command gives its parser, its --help and its suggestions.
#pragma once

#include "export/reader.h"

typedef enum {
    ARGUMENT_FLAG,    // bool
    ARGUMENT_TEXT,    // const char *
    ARGUMENT_LIST,    // TextList; may be repeated
    ARGUMENT_COUNT,   // size_t
    ARGUMENT_PERCENT, // double, as a share
    ARGUMENT_CHOICE,  // int: the place in `value`, which reads "one|two"
    ARGUMENT_RANGES,  // RangeList, from "1,4-6"
} ArgumentKind;

typedef struct {
    const char *name; // nullptr ends a table
    char letter;
    ArgumentKind kind;
    void *target;
    const char *value, *help;
} CommandOption;

typedef struct {
    const char *name, *operands, *description, *examples;
    const CommandOption *tables[4]; // nullptr after the last
} CommandSyntax;

enum { PARSED = -1 };

// Each command starts here, which gives its messages their name.
// Returns PARSED, or the exit status once help or an error has been printed.
int parse_arguments(const CommandSyntax *syntax, int count, char **arguments, TextList *operands);
// Frees the lists that parsing filled.
void release_arguments(const CommandSyntax *syntax);

// Prints the message and returns EXIT_BAD_USAGE.
[[gnu::format(printf, 2, 3)]] int usage_error(const CommandSyntax *syntax, const char *format, ...);
