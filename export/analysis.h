// What follows from a model: cycles, inclusive costs, the flow of cost from
// callers to callees, and its division into classes. All views share it.
// Nothing here recurses, and all of it is linear in functions and edges, but for
// sorting.
#pragma once

#include "export/model.h"
#include "export/rules.h"

// The edges at function f are edges[first[f]] up to edges[first[f + 1]].
typedef struct {
    Id *first, *edges;
} Adjacency;

#define FOR_EDGES(edge, adjacency, function)                                                       \
    for (const Id *(edge) = (adjacency).edges + (adjacency).first[function];                       \
         (edge) < (adjacency).edges + (adjacency).first[(function) + 1]; (edge)++)

// The graph with recursion folded: each edge back to a caller is cut, and every
// self cost is carried up the rest, in proportion to what those edges recorded.
// Where there is no recursion, these are the recorded costs.
typedef struct {
    double *through; // by function: its self cost plus its outgoing flow
    double *root;    // by function: the part of that which no caller explains
    double *edge;
} Flow;

typedef struct {
    size_t count;
    bool from_events; // the profile measured the classes; else names decide
    ClassId *named;   // by function: what its name says, or NO_CLASS
    ClassId *main;    // by function: its named class, or where most of its cost is
    float *mix;       // [function * count + class]: the fractions of its self cost
    Cost totals[MAX_CLASSES];
    Cost entries[MAX_CLASSES]; // calls into the class from outside it
} ClassSplit;

typedef struct {
    const Model *model;
    const ClassRules *rules;
    Id event; // the one that ranks, flows and is split
    const Cost *self;
    Cost total;

    Adjacency callees; // the costliest first
    Adjacency callers;
    Id *order; // callers before callees, but for edges that close a cycle
    Id *rank;  // the inverse of order
    Cost *calls;

    // Two or more functions that reach each other by edges that have cost.
    // Numbered from 1, the costliest first; 0 is for functions in none.
    Id *cycle_of;
    size_t cycle_count;
    Cost **cycle_inclusive; // [event][cycle]: exact
    // [event][function]. Recorded costs count nested calls again, so within a
    // cycle this is capped at the cycle's cost: it is an upper bound there.
    Cost **inclusive;

    Flow flow;
    ClassSplit classes;
} Analysis;

// The model and the rules must outlive the analysis, unchanged.
Analysis *analysis_new(const Model *model, const ClassRules *rules, Id event);
void analysis_free(Analysis *analysis);

// An edge's recorded cost, capped as inclusive costs are.
Cost analysis_edge_cost(const Analysis *analysis, Id event, Id edge);

// Lists the members of cycle c at members[first[c]] up to members[first[c + 1]].
Adjacency analysis_cycle_members(const Analysis *analysis);
void adjacency_free(Adjacency *adjacency);

double analysis_class_share(const Analysis *analysis, ClassId class_id);
// [function * count + class]: how names divide the cost of a call to a named function from the
// program's own code.
float *analysis_classes_below(const Analysis *analysis);
// A function's self cost in one class.
Cost analysis_class_cost(const Analysis *analysis, Id function, ClassId class_id);
// [part * count + class]. The model must have been read with slices.
Cost *analysis_part_classes(const Analysis *analysis);
// The event that measures a class, or NO_ID.
Id analysis_class_event(const Analysis *analysis, ClassId class_id);

// Replaces the classes by those of `count` finer functions, each now part of group_of[function].
void analysis_inherit_classes(Analysis *analysis, const ClassSplit *fine, const Cost *fine_self,
                              const Id *group_of, size_t count);

// The steps of analysis_new(), in order.
void analysis_find_cycles(Analysis *analysis);
void analysis_find_flow(Analysis *analysis);
void analysis_split_classes(Analysis *analysis);
