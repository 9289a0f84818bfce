// The one reader of the callgrind format.
#pragma once

#include "export/model.h"

// A part that has this event keeps its lines at any detail: every report names the survivors'
// lines.
#define SURVIVAL_EVENT "SurvivedBytes"

// Positions take most of a file. A view that shows none does not pay for them.
typedef enum { DETAIL_FUNCTIONS, DETAIL_LINES, DETAIL_ADDRESSES } ReadDetail;

typedef struct {
    uint64_t first, last;
} NumberRange;

typedef VECTOR(NumberRange) RangeList;

typedef struct {
    ReadDetail detail;
    bool slices;              // keep each function's cost in each part
    bool salvage;             // keep what comes before damage, with a warning
    bool header_only;         // stop once the first part is known
    RangeList parts, threads; // those to read; all if empty
    // At DETAIL_FUNCTIONS, the lines that call these functions are kept all the same.
    bool (*keeps_calls_to)(const char *name, const void *context);
    const void *context;
    // Told how many bytes of the file have been read; size is 0 for a pipe.
    void (*progress)(const char *path, uint64_t done, uint64_t size);
} ReadOptions;

// Adds one file to the model. `path` is for messages.
bool read_callgrind(Model *model, int descriptor, const char *path, const ReadOptions *options,
                    Failure *failure);

// Adds the events that "event:" lines define by formulas. Call it after the last file.
void derive_events(Model *model);
