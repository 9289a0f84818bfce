// Call stacks, rebuilt from edges. A callgrind file records who calls whom but
// not whole stacks, so a function's callees are assumed to divide its cost alike
// under all its callers. Costs still add up exactly at every level.
#pragma once

#include "export/analysis.h"

typedef struct {
    Id function; // NO_ID gathers what is too small or too deep to list
    Id depth;    // 0 at the roots
    Cost cost, self;
    Cost calls;
    bool estimated;
} StackNode;

typedef struct {
    bool inverted;    // from self costs out to the callers
    double threshold; // the least share of the total that gets a node
    size_t max_depth;
    const TextList *roots; // patterns; nullptr or empty for the real roots
} StackOptions;

typedef struct {
    VECTOR(StackNode) nodes; // each node before its children, the costliest first
    Cost total;
    bool inverted;
    bool estimated; // whether any node is
} StackTree;

enum { MAX_STACK_DEPTH = 2000 };

extern const char STACKS_ESTIMATED[];

StackTree build_stacks(const Analysis *analysis, const StackOptions *options);
const char *stack_node_name(const Analysis *analysis, const StackNode *node);
