// What the commands that read profiles share: their options, and loading.
#pragma once

#include "cli/arguments.h"
#include "cli/output.h"
#include "export/analysis.h"
#include "export/reshape.h"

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
    Output output;
    ReadOptions options;
    ClassRules rules;
    const char *event_names;
    TextList classes, folds;
    bool alone, merge_contexts;
    Grouping grouping;
    LoadedProfile profiles[2];
    Failure failure; // empty if what failed has said why
};

// Adds the shared options to the syntax, parses, runs the command and cleans up.
int reading_main(Reading *reading, void *settings, int count, char **arguments);

// Loads `count` operands from operands[first] into profiles[first], and prints what there is to
// say of them. nullptr if it cannot.
LoadedProfile *reading_load(Reading *reading, size_t first, size_t count);

// Prints the failure unless the command has `succeeded`, closes the output, and returns the exit
// status.
int reading_finish(Reading *reading, bool succeeded);
