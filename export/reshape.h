// Changes to a model that keep every total.
#pragma once

#include "export/analysis.h"

typedef enum { GROUP_NOTHING, GROUP_FILES, GROUP_OBJECTS } Grouping;
#define GROUPING_NAMES "function|file|object"

// Makes one function of those that share a name but for Callgrind's context ("f'2", "f'caller").
void merge_contexts(Model *model);

// "function", "file" or "object".
const char *grouping_noun(Grouping grouping);
// The file or object that a function counts under.
const char *group_name(const ModelFunction *function, Grouping grouping);
// Makes one function of each file or object, and analyses the result. The classes stay as the
// functions' own names made them.
Analysis *analyse_groups(Model *model, const ClassRules *rules, Id event, Grouping grouping);

// Gives the self cost of matching functions, and their calls, to their callers.
// One that nothing calls stays.
bool fold_functions(Model *model, const ClassRules *rules, const TextList *patterns,
                    Failure *failure);
