#include "export/reshape.h"

#include "export/names.h"

#include <math.h>

// Folding joins each caller to each callee, which in a dense cycle has no end.
enum { MAX_FOLD_STEPS = 5 * 1000 * 1000 };

void merge_contexts(Model *model) {
    ModelFunction *identities = export_zeroed(model->functions.count, sizeof *identities);
    for (Id id = 0; id < model->functions.count; id++) {
        const char *name = (identities[id] = model->functions.items[id]).name;
        identities[id].name = model_intern(model, name, name_without_context(name));
    }
    free(model_regroup(model, identities));
    free(identities);
}

const char *grouping_noun(Grouping grouping) {
    return grouping == GROUP_NOTHING ? "function" : grouping == GROUP_FILES ? "file" : "object";
}

const char *group_name(const ModelFunction *function, Grouping grouping) {
    const char *name = grouping == GROUP_FILES ? function->file : function->object;
    return *name ? name : "???";
}

Analysis *analyse_groups(Model *model, const ClassRules *rules, Id event, Grouping grouping) {
    size_t count = model->functions.count;
    Analysis *fine = analysis_new(model, rules, event);
    Cost *self = export_zeroed(count, sizeof *self);
    ModelFunction *identities = export_zeroed(count, sizeof *identities);
    const char *none = model_text(model, "");
    for (Id id = 0; id < count; id++) {
        self[id] = fine->self[id];
        identities[id] = (ModelFunction){
            none, none, model_text(model, group_name(&model->functions.items[id], grouping))};
    }
    Id *group_of = model_regroup(model, identities);
    Analysis *coarse = analysis_new(model, rules, event);
    analysis_inherit_classes(coarse, &fine->classes, self, group_of, count);
    analysis_free(fine);
    free(group_of);
    free(identities);
    free(self);
    return coarse;
}

typedef struct {
    Model *model;
    ModelFunction *identities; // a nullptr name marks a function that is gone
    // Each function's edges as linked lists, since folding adds edges.
    Id *first_in, *first_out;
    IdList next_in, next_out;
    IdList callers, callees; // of the function being folded
    VECTOR(double) weights;
    size_t steps;
} Folder;

static void link_new_edges(Folder *folder) {
    for (Id id = folder->next_in.count; id < folder->model->edges.count; id++) {
        ModelEdge edge = folder->model->edges.items[id];
        VECTOR_PUSH(folder->next_in, folder->first_in[edge.callee]);
        VECTOR_PUSH(folder->next_out, folder->first_out[edge.caller]);
        folder->first_in[edge.callee] = folder->first_out[edge.caller] = id;
    }
}

static void gather(const Folder *folder, Id first, const IdList *next, IdList *edges) {
    edges->count = 0;
    for (Id id = first; id != NO_ID; id = next->items[id]) {
        ModelEdge edge = folder->model->edges.items[id];
        if (edge.caller != edge.callee && folder->identities[edge.caller].name &&
            folder->identities[edge.callee].name) {
            VECTOR_PUSH(*edges, id);
        }
    }
}

// Sets weights[i] to the fraction that caller i takes of what the earlier ones
// leave. The last takes all of it, so that no unit of cost is lost to rounding.
// Callers are weighed by `costs` or, where those say nothing, by their calls.
static void weigh_callers(Folder *folder, const Cost *costs) {
    size_t count = folder->callers.count;
    bool by_cost = false;
    for (size_t i = 0; costs && i < count; i++) {
        by_cost |= costs[folder->callers.items[i]] != 0;
    }
    while (folder->weights.count < count) {
        VECTOR_PUSH(folder->weights, 0);
    }
    double rest = 0;
    for (size_t i = count; i--;) {
        Id edge = folder->callers.items[i];
        double weight =
            fabs(cost_real(by_cost ? costs[edge] : folder->model->edges.items[edge].calls));
        rest += weight;
        folder->weights.items[i] = i + 1 == count ? 1 : rest > 0 ? weight / rest : 0;
    }
}

static Cost take(Cost *from, double fraction) {
    Cost part = fraction >= 1 ? *from : cost_rounded(cost_real(*from) * fraction);
    *from -= part;
    return part;
}

static Id bypass(Folder *folder, size_t caller, size_t callee) {
    const ModelEdge *edges = folder->model->edges.items;
    return model_edge(folder->model, edges[folder->callers.items[caller]].caller,
                      edges[folder->callees.items[callee]].callee);
}

static void fold_one(Folder *folder, Id function) {
    Model *model = folder->model;
    weigh_callers(folder, nullptr);
    for (size_t i = 0; i < folder->callers.count; i++) {
        for (size_t j = 0; j < folder->callees.count; j++) {
            Id edge = bypass(folder, i, j);
            Cost calls =
                take(&model->edges.items[folder->callees.items[j]].calls, folder->weights.items[i]);
            model->edges.items[edge].calls += calls;
        }
    }
    for (Id event = 0; event < model->events.count; event++) {
        Cost *self = model->events.items[event].costs[ROWS_FUNCTION];
        Cost *costs = model->events.items[event].costs[ROWS_EDGE];
        weigh_callers(folder, costs);
        for (size_t i = 0; i < folder->callers.count; i++) {
            double fraction = folder->weights.items[i];
            Cost part = take(&self[function], fraction);
            self[model->edges.items[folder->callers.items[i]].caller] += part;
            for (size_t j = 0; j < folder->callees.count; j++) {
                part = take(&costs[folder->callees.items[j]], fraction);
                costs[bypass(folder, i, j)] += part;
            }
        }
    }
    folder->identities[function].name = nullptr;
    link_new_edges(folder);
}

// A part's cost stays in the part, under the folded function's first caller.
static void move_slices(Model *model, Id *heirs) {
    for (size_t row = 0; row < model->slices.count; row++) {
        Id *function = &model->slices.items[row].function, start = *function;
        while (heirs[*function] != NO_ID) {
            *function = heirs[*function];
        }
        heirs[start] = start == *function ? NO_ID : *function;
    }
}

bool fold_functions(Model *model, const ClassRules *rules, const TextList *patterns,
                    Failure *failure) {
    size_t count = model->functions.count;
    Analysis *analysis = analysis_new(model, rules, 0);
    Id *order = analysis->order, *heirs = export_no_ids(count);
    analysis->order = nullptr;
    analysis_free(analysis);
    Folder folder = {.model = model,
                     .identities = export_zeroed(count, sizeof(ModelFunction)),
                     .first_in = export_no_ids(count),
                     .first_out = export_no_ids(count)};
    for (Id function = 0; function < count; function++) {
        folder.identities[function] = model->functions.items[function];
    }
    link_new_edges(&folder);
    for (size_t rank = count; rank-- && folder.steps <= MAX_FOLD_STEPS;) {
        Id function = order[rank];
        if (!name_matches_any(patterns, model->functions.items[function].name)) {
            continue;
        }
        gather(&folder, folder.first_in[function], &folder.next_in, &folder.callers);
        gather(&folder, folder.first_out[function], &folder.next_out, &folder.callees);
        folder.steps += folder.callers.count * folder.callees.count;
        if (folder.callers.count && folder.steps <= MAX_FOLD_STEPS) {
            heirs[function] = model->edges.items[folder.callers.items[0]].caller;
            fold_one(&folder, function);
        }
    }
    move_slices(model, heirs);
    free(model_regroup(model, folder.identities));
    void *arrays[] = {order,
                      heirs,
                      folder.identities,
                      folder.first_in,
                      folder.first_out,
                      folder.next_in.items,
                      folder.next_out.items,
                      folder.callers.items,
                      folder.callees.items,
                      folder.weights.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        free(arrays[i]);
    }
    return folder.steps <= MAX_FOLD_STEPS ||
           export_fail(failure, "folding these functions would make more than 5 million call "
                                "edges; give a narrower pattern");
}
