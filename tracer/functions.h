// The runtime's functions: one for each distinct description, each under a name of its own.
#pragma once

#include "tracer/options.h"
#include "tracer/profile.h"

typedef struct TracedFunction TracedFunction;

// The rows that one static cost goes to, found when first needed.
typedef struct {
    FlatRow *self; // In the callee, if the cost has one.
    FlatRow *call;
} StaticRows;

// A function under one of its written names: "pcall", "pcall'2", ...
typedef struct TracedName {
    TracedFunction *function;
    FlatFunction *flat;
    uint64_t *sums; // During a harvest: the counters of all nodes of this name, added up.
    StaticRows *rows;
    struct TracedName *next_summed;
    struct TracedName *deeper;
    uint32_t level;
    uint32_t live_name; // 0 until it is published.
    bool summed;
} TracedName;

typedef struct {
    const struct Path **items;
    uint32_t count, capacity;
    struct PathCounters *counters; // Of its nodes; each has room for `capacity` paths.
    TracedFunction *next_unsettled;
    bool is_unsettled;
} FunctionPaths;

struct TracedFunction {
    QuernFunction head;
    QuernFunctionInfo info;
    uint32_t *first_cost; // For each counter, and one past the last: an index into info.costs.
    TracedName name;
    FunctionPaths paths;
    unsigned rules;       // OptionRuleKind bits.
    uint32_t activations; // Of a watched function.
    bool is_leaf;         // The callee of some static cost.
    bool has_toggling_leaf;
    bool has_nodes;
};

typedef struct {
    const QuernOptions *options;
    FlatProfile *profile;
    TracerArena arena;
    TracerTable descriptions, taken_names;
    TracerBuffer scratch;
    TracedFunction *host; // While it holds the name "main" and could still give it up.
    bool has_host;
} FunctionSet;

static inline TracedFunction *traced(QuernFunction *function) {
    return (TracedFunction *)function;
}

TracedFunction *function_set_intern(FunctionSet *set, const QuernFunctionInfo *given);
// The name for the next re-entry of a function that calls back.
TracedName *function_set_deeper_name(FunctionSet *set, TracedName *name);
void function_set_free(FunctionSet *set);
