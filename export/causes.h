// The source lines that lead into allocation, realloc, collection and the user's classes.
#pragma once

#include "export/analysis.h"

typedef struct {
    Id site; // a call, from the program's own code
    Cost total;
    Cost costs[MAX_CLASSES];
} Cause;

typedef VECTOR(Cause) CauseList;

// The costliest first. The model needs the sites of calls to named classes.
CauseList find_causes(const Analysis *analysis);
