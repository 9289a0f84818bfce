// Tarjan's strongly connected components, with an explicit stack. The same walk
// orders the functions. It takes the costliest edge first, so the edges that end
// up pointing backwards, which the flow cuts, are the lesser ways into a function.
#include "export/analysis.h"

typedef struct {
    Id function, next_edge;
} Visit;

typedef struct {
    Analysis *analysis;
    Id *number; // order of discovery, from 1; NO_ID once the component is known
    Id *lowest;
    Id discovered, unranked;
    IdList open;
    VECTOR(Visit) path;
} Walk;

// Quern folds recursion as it traces, and leaves the edge back a count but no
// cost. Such an edge repeats no cost, so it makes no cycle.
static bool has_cost(const Model *model, Id edge) {
    for (size_t event = 0; event < model->events.count; event++) {
        if (model->events.items[event].costs[ROWS_EDGE][edge]) {
            return true;
        }
    }
    return false;
}

static void enter(Walk *walk, Id function) {
    walk->number[function] = walk->lowest[function] = ++walk->discovered;
    VECTOR_PUSH(walk->open, function);
    VECTOR_PUSH(walk->path, (Visit){function, walk->analysis->callees.first[function]});
}

static void lower(Id *lowest, Id candidate) {
    *lowest = candidate < *lowest ? candidate : *lowest;
}

static void leave(Walk *walk, Id function) {
    Analysis *analysis = walk->analysis;
    analysis->rank[function] = --walk->unranked;
    analysis->order[walk->unranked] = function;
    if (--walk->path.count) {
        lower(&walk->lowest[walk->path.items[walk->path.count - 1].function],
              walk->lowest[function]);
    }
    if (walk->lowest[function] != walk->number[function]) {
        return;
    }
    bool alone = walk->open.items[walk->open.count - 1] == function;
    Id cycle = alone ? 0 : ++analysis->cycle_count, member;
    do {
        member = walk->open.items[--walk->open.count];
        walk->number[member] = NO_ID;
        analysis->cycle_of[member] = cycle;
    } while (member != function);
}

static void walk_from(Walk *walk, Id start) {
    const Analysis *analysis = walk->analysis;
    for (enter(walk, start); walk->path.count;) {
        Visit *visit = &walk->path.items[walk->path.count - 1];
        if (visit->next_edge == analysis->callees.first[visit->function + 1]) {
            leave(walk, visit->function);
            continue;
        }
        Id edge = analysis->callees.edges[visit->next_edge++];
        Id callee = analysis->model->edges.items[edge].callee;
        if (!has_cost(analysis->model, edge)) {
            continue;
        }
        if (!walk->number[callee]) {
            enter(walk, callee);
        } else {
            lower(&walk->lowest[visit->function], walk->number[callee]);
        }
    }
}

// Functions that cost more than their callers recorded, the largest excess first.
static IdList find_roots(const Analysis *analysis) {
    const Model *model = analysis->model;
    const Cost *edge_costs = model->events.items[analysis->event].costs[ROWS_EDGE];
    size_t count = model->functions.count;
    Cost *excess =
        memcpy(export_resize(nullptr, count, sizeof(Cost)), analysis->self, count * sizeof(Cost));
    for (Id edge = 0; edge < model->edges.count; edge++) {
        excess[model->edges.items[edge].caller] += edge_costs[edge];
        excess[model->edges.items[edge].callee] -= edge_costs[edge];
    }
    IdList roots = {};
    for (Id function = 0; function < count; function++) {
        if (excess[function] > 0) {
            VECTOR_PUSH(roots, function);
        }
    }
    sort_ids_by_cost(roots.items, roots.count, excess);
    free(excess);
    return roots;
}

void analysis_find_cycles(Analysis *analysis) {
    size_t count = analysis->model->functions.count;
    IdList roots = find_roots(analysis);
    analysis->order = export_zeroed(count, sizeof(Id));
    analysis->rank = export_zeroed(count, sizeof(Id));
    analysis->cycle_of = export_zeroed(count, sizeof(Id));
    Walk walk = {.analysis = analysis,
                 .number = export_zeroed(count, sizeof(Id)),
                 .lowest = export_zeroed(count, sizeof(Id)),
                 .unranked = count};
    for (size_t i = 0; i < roots.count + count; i++) {
        Id start = i < roots.count ? roots.items[i] : i - roots.count;
        if (!walk.number[start]) {
            walk_from(&walk, start);
        }
    }
    free(roots.items);
    free(walk.number);
    free(walk.lowest);
    free(walk.open.items);
    free(walk.path.items);
}
