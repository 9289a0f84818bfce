// Divides each function's self cost among the classes. Self costs do not
// overlap, so nothing is counted twice however the classes nest.
#include "export/analysis.h"

static const char *const class_events[BUILTIN_CLASSES] = {nullptr, "AllocNs", "ReallocNs",
                                                          "MinorNs", "MajorNs"};

Id analysis_class_event(const Analysis *analysis, ClassId class_id) {
    const Model *model = analysis->model;
    bool measured = class_id != CLASS_MUTATOR && class_id < BUILTIN_CLASSES &&
                    strcmp(model->events.items[analysis->event].name, "Ns") == 0;
    return measured ? model_find_event(model, class_events[class_id]) : NO_ID;
}

// The innermost class wins, except that allocation and realloc are the work of any built-in class
// that they serve: realloc() calls malloc(), and many allocators call realloc(nullptr, size).
static ClassId nested_class(ClassId outer, ClassId inner) {
    bool serves_outer = (inner == CLASS_ALLOC || inner == CLASS_REALLOC) &&
                        outer != CLASS_MUTATOR && outer < BUILTIN_CLASSES;
    return inner == NO_CLASS || serves_outer ? outer : inner;
}

// Where events measure the built-in classes, only the user's names divide the rest.
static ClassId ruling_class(const Analysis *analysis, Id function) {
    return analysis->classes.from_events
               ? class_by_user(analysis->rules, analysis->model->functions.items[function].name)
               : analysis->classes.named[function];
}

// A function runs in its callers' classes, weighted by the flow from each.
static void inherit_mix(Analysis *analysis, Id function) {
    ClassId own = ruling_class(analysis, function);
    size_t count = analysis->classes.count;
    float *mix = analysis->classes.mix;
    double weights[MAX_CLASSES] = {analysis->flow.root[function]}, sum = weights[0];
    FOR_EDGES(edge, analysis->callers, function) {
        double flow = analysis->flow.edge[*edge];
        const float *outer = mix + analysis->model->edges.items[*edge].caller * count;
        for (size_t i = 0; flow > 0 && i < count; i++) {
            weights[i] += flow * outer[i];
        }
        sum += flow;
    }
    if (sum <= 0) {
        sum = weights[CLASS_MUTATOR] = 1;
    }
    for (size_t i = 0; i < count; i++) {
        mix[function * count + nested_class(i, own)] += (float)(weights[i] / sum);
    }
}

// Adds a row's cost by class: what events measured, and the rest by the mix.
static void add_split(const Analysis *analysis, const Id *events, RowKind kind, Id row, Id function,
                      Cost *sums) {
    const ModelEvent *all = analysis->model->events.items;
    const ClassSplit *classes = &analysis->classes;
    Cost rest = all[analysis->event].costs[kind][row];
    for (size_t i = 1; i < BUILTIN_CLASSES; i++) {
        Cost measured = events[i] == NO_ID ? 0 : all[events[i]].costs[kind][row];
        sums[i] += measured;
        rest -= measured;
    }
    const float *mix = classes->mix + function * classes->count;
    size_t largest = 0;
    Cost unplaced = rest;
    for (size_t i = 0; i < classes->count; i++) {
        if (mix[i] > 0) {
            Cost part = cost_rounded(cost_real(rest) * mix[i]);
            sums[i] += part;
            unplaced -= part;
            largest = mix[i] > mix[largest] ? i : largest;
        }
    }
    sums[largest] += unplaced;
}

static bool find_class_events(const Analysis *analysis, Id *events) {
    bool any = false;
    for (size_t i = 0; i < BUILTIN_CLASSES; i++) {
        events[i] = analysis_class_event(analysis, i);
        any |= events[i] != NO_ID;
    }
    return any;
}

// Adds a function's self cost to the totals, and returns the class that has most of it.
static ClassId split_function(const Analysis *analysis, const Id *events, Id function,
                              Cost *totals) {
    size_t count = analysis->classes.count;
    Cost split[MAX_CLASSES];
    memset(split, 0, count * sizeof *split);
    add_split(analysis, events, ROWS_FUNCTION, function, function, split);
    const float *mix = analysis->classes.mix + function * count;
    ClassId largest = 0;
    for (size_t i = 0; i < count; i++) {
        totals[i] += split[i];
        if (split[i] != split[largest] ? split[i] > split[largest] : mix[i] > mix[largest]) {
            largest = i;
        }
    }
    return largest;
}

// Marks the functions that are named for a class, or with NO_CLASS for any, and all that they
// reach. That is little of most graphs, and the rest can only be the program's own code.
static bool *find_classed(const Analysis *analysis, ClassId from) {
    const Model *model = analysis->model;
    bool *classed = export_zeroed(model->functions.count, sizeof *classed);
    for (size_t rank = 0; rank < model->functions.count; rank++) {
        Id function = analysis->order[rank];
        ClassId named = analysis->classes.named[function];
        classed[function] |= from == NO_CLASS ? named != NO_CLASS : named == from;
        if (classed[function]) {
            FOR_EDGES(edge, analysis->callees, function) {
                classed[model->edges.items[*edge].callee] = true;
            }
        }
    }
    return classed;
}

static void name_classes(Analysis *analysis) {
    const Model *model = analysis->model;
    ClassId *named = analysis->classes.named;
    for (Id function = 0; function < model->functions.count; function++) {
        named[function] = class_of_name(analysis->rules, model->functions.items[function].name);
    }
    bool *in_minor = nullptr;
    for (Id function = 0; function < model->functions.count; function++) {
        if (named[function] == CLASS_MAJOR &&
            class_is_phase(analysis->rules, model->functions.items[function].name)) {
            in_minor = in_minor ? in_minor : find_classed(analysis, CLASS_MINOR);
            named[function] = in_minor[function] ? NO_CLASS : CLASS_MAJOR;
        }
    }
    free(in_minor);
}

void analysis_split_classes(Analysis *analysis) {
    const Model *model = analysis->model;
    size_t functions = model->functions.count, count = analysis->rules->count;
    Id events[BUILTIN_CLASSES];
    ClassSplit *classes = &analysis->classes;
    *classes = (ClassSplit){.count = count,
                            .from_events = find_class_events(analysis, events),
                            .named = export_zeroed(functions, sizeof(ClassId)),
                            .main = export_zeroed(functions, sizeof(ClassId)),
                            .mix = export_zeroed(functions * count, sizeof(float))};
    name_classes(analysis);
    bool *classed = find_classed(analysis, NO_CLASS);
    for (Id function = 0; function < functions; function++) {
        classes->mix[function * count + CLASS_MUTATOR] = classed[function] ? 0 : 1;
    }
    for (size_t rank = 0; rank < functions; rank++) {
        if (classed[analysis->order[rank]]) {
            inherit_mix(analysis, analysis->order[rank]);
        }
    }
    free(classed);
    for (Id function = 0; function < functions; function++) {
        ClassId named = classes->named[function];
        ClassId largest = split_function(analysis, events, function, classes->totals);
        classes->main[function] = classes->from_events && named != NO_CLASS ? named : largest;
    }
    for (Id id = 0; id < model->edges.count; id++) {
        const ModelEdge *edge = &model->edges.items[id];
        ClassId inner = classes->named[edge->callee], outer = classes->main[edge->caller];
        if (inner != NO_CLASS && inner != outer && nested_class(outer, inner) == inner) {
            classes->entries[inner] += edge->calls;
        }
    }
}

void analysis_inherit_classes(Analysis *analysis, const ClassSplit *fine, const Cost *fine_self,
                              const Id *group_of, size_t count) {
    ClassSplit *classes = &analysis->classes;
    size_t groups = analysis->model->functions.count;
    double *sums = export_zeroed(groups * classes->count, sizeof *sums);
    for (Id function = 0; function < count; function++) {
        double weight = cost_share(fine_self[function], analysis->self[group_of[function]]);
        for (size_t i = 0; i < classes->count; i++) {
            sums[group_of[function] * classes->count + i] +=
                weight * fine->mix[function * classes->count + i];
        }
    }
    for (size_t i = 0; i < groups * classes->count; i++) {
        classes->mix[i] = (float)sums[i];
    }
    free(sums);
    Id events[BUILTIN_CLASSES];
    find_class_events(analysis, events);
    for (Id group = 0; group < groups; group++) {
        classes->named[group] = NO_CLASS;
        classes->main[group] = split_function(analysis, events, group, classes->totals);
    }
    memcpy(classes->totals, fine->totals, sizeof classes->totals);
    memcpy(classes->entries, fine->entries, sizeof classes->entries);
}

double analysis_class_share(const Analysis *analysis, ClassId class_id) {
    return analysis->total ? cost_share(analysis->classes.totals[class_id], analysis->total)
                           : class_id == CLASS_MUTATOR;
}

Cost analysis_class_cost(const Analysis *analysis, Id function, ClassId class_id) {
    Id events[BUILTIN_CLASSES];
    find_class_events(analysis, events);
    Cost split[MAX_CLASSES] = {};
    add_split(analysis, events, ROWS_FUNCTION, function, function, split);
    return split[class_id];
}

float *analysis_classes_below(const Analysis *analysis) {
    const Model *model = analysis->model;
    size_t count = analysis->classes.count, functions = model->functions.count;
    float *below = export_zeroed(functions * count, sizeof *below);
    bool *wanted = find_classed(analysis, NO_CLASS);
    for (size_t rank = functions; rank--;) {
        Id function = analysis->order[rank];
        if (!wanted[function] || analysis->flow.through[function] <= 0) {
            continue;
        }
        ClassId own = ruling_class(analysis, function);
        own = own == NO_CLASS ? CLASS_MUTATOR : own;
        double sums[MAX_CLASSES] = {};
        sums[own] = cost_real(analysis->self[function] > 0 ? analysis->self[function] : 0);
        FOR_EDGES(edge, analysis->callees, function) {
            const float *inner = below + model->edges.items[*edge].callee * count;
            for (size_t i = 0; i < count; i++) {
                sums[nested_class(own, i == CLASS_MUTATOR ? NO_CLASS : i)] +=
                    analysis->flow.edge[*edge] * inner[i];
            }
        }
        for (size_t i = 0; i < count; i++) {
            below[function * count + i] = (float)(sums[i] / analysis->flow.through[function]);
        }
    }
    free(wanted);
    return below;
}

Cost *analysis_part_classes(const Analysis *analysis) {
    const Model *model = analysis->model;
    size_t count = analysis->classes.count;
    Id events[BUILTIN_CLASSES];
    find_class_events(analysis, events);
    Cost *costs = export_zeroed(model->parts.count * count, sizeof *costs);
    for (Id row = 0; row < model->slices.count; row++) {
        ModelSlice slice = model->slices.items[row];
        add_split(analysis, events, ROWS_SLICE, row, slice.function, costs + slice.part * count);
    }
    return costs;
}
