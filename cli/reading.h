// What the commands that read profiles share: their options, loading, and output.
#pragma once

#include "cli/arguments.h"
#include "export/analysis.h"
#include "export/reshape.h"
#include "export/sheet.h"

typedef struct {
    Model *model;
    Analysis *analysis;
    IdList events; // those asked for; the analysis is of the first
} LoadedProfile;

typedef struct Reading Reading;

struct Reading {
    CommandSyntax syntax;
    // The command itself. It returns the exit status.
    int (*run)(Reading *reading, void *settings);
    bool rewrites; // the output is a profile: no analysis, and it may replace an input

    TextList operands;
    TextList other_inputs; // files that are no profiles; with one, the operands may be none
    const char *output;    // NULL or "-" for standard output
    ReadOptions options;
    ClassRules rules;
    const char *event_names;
    TextList classes, folds;
    bool alone, merge_contexts;
    Grouping grouping;
    LoadedProfile profiles[2];
    Failure failure;
};

// Adds the shared options to the syntax, parses, runs the command and cleans up.
int reading_main(Reading *reading, void *settings, int count, char **arguments);

// Loads `count` operands from operands[first] into profiles[first], and prints what there is to
// say of them. NULL, with the failure set, if it cannot.
LoadedProfile *reading_load(Reading *reading, size_t first, size_t count);

// Prints the failure and returns the exit status for bad input.
int reading_failed(Reading *reading);

bool reading_writes_file(const Reading *reading);

// The place in the NULL-ended `formats` of the one that the output's name ends in; 0 for standard
// output; -1 if there is none. A `choice` that is not negative comes first.
int reading_format(const Reading *reading, const char *const *formats, int choice);

// A file gets its name in reading_finish(), and only if it is whole. NULL on failure.
FILE *reading_stream(Reading *reading);
// The same, for tables. `width` is SIZE_MAX for the terminal's.
Page reading_page(Reading *reading, SheetFormat format, size_t width);
// Returns the exit status.
int reading_finish(Reading *reading, bool succeeded);
