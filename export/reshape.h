// Changes to a model that keep every total.
#pragma once

#include "export/analysis.h"

typedef enum { GROUP_NOTHING, GROUP_CONTEXTS, GROUP_FILES, GROUP_OBJECTS } Grouping;

// Makes one function of those that share a name but for Callgrind's context
// ("f'2", "f'caller"), or a file, or an object.
void group_functions(Model *model, Grouping grouping);

// Gives the self cost of matching functions, and their calls, to their callers.
// One that nothing calls stays.
bool fold_functions(Model *model, const ClassRules *rules, const TextList *patterns,
                    Failure *failure);
