// Moves the counts out of the context tree into the flat profile.
#pragma once

#include "quern/quern.h"
#include "tracer/memory.h"

typedef struct {
    TracerBuffer levels;   // The path that is being visited.
    TracerBuffer listed;   // Nodes to mark again afterwards.
    TracerBuffer withheld; // Costs to put back afterwards.
    struct TracedName *summed;
    uint32_t open_leaves; // Nodes on the path that are also some static cost's callee.
    bool in_handler;      // The runtime cannot be asked for its active nodes.
    uint64_t blocks;      // All that ran while instrumented, collected or not.
} Harvest;

// Both need a busy tracer with its time paused. What the current mode does not collect is dropped.
// The `last` harvest does not ask the runtime for anything.
void harvest_counts(QuernTracer *tracer, bool last);
// Ends a part's time: what no sample has taken goes to its heir.
void harvest_unsampled_time(QuernTracer *tracer);

void harvest_free(Harvest *harvest);
