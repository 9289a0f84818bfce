#include "export/analysis.h"

// A counting sort of 0..count-1 by key. Keys are `stride` bytes apart.
static Adjacency group_by(const void *keys, size_t stride, size_t count, size_t key_count) {
    Adjacency groups = {export_zeroed(key_count + 2, sizeof(Id)),
                        export_resize(nullptr, count, sizeof(Id))};
    for (size_t i = 0; i < count; i++) {
        groups.first[*(const Id *)((const char *)keys + i * stride) + 2]++;
    }
    for (size_t key = 2; key < key_count + 2; key++) {
        groups.first[key] += groups.first[key - 1];
    }
    for (size_t i = 0; i < count; i++) {
        groups.edges[groups.first[*(const Id *)((const char *)keys + i * stride) + 1]++] = i;
    }
    return groups;
}

void adjacency_free(Adjacency *adjacency) {
    free(adjacency->first);
    free(adjacency->edges);
}

Adjacency analysis_cycle_members(const Analysis *analysis) {
    Adjacency members = group_by(analysis->cycle_of, sizeof(Id), analysis->model->functions.count,
                                 analysis->cycle_count + 1);
    for (size_t cycle = 1; cycle <= analysis->cycle_count; cycle++) {
        sort_ids_by_cost(members.edges + members.first[cycle],
                         members.first[cycle + 1] - members.first[cycle], analysis->self);
    }
    return members;
}

static void link_edges(Analysis *analysis) {
    const Model *model = analysis->model;
    size_t functions = model->functions.count, edges = model->edges.count;
    const ModelEdge *first = model->edges.items;
    analysis->callees = group_by(edges ? &first->caller : nullptr, sizeof *first, edges, functions);
    analysis->callers = group_by(edges ? &first->callee : nullptr, sizeof *first, edges, functions);
    const Id *bounds = analysis->callees.first;
    for (Id function = 0; function < functions; function++) {
        sort_ids_by_cost(analysis->callees.edges + bounds[function],
                         bounds[function + 1] - bounds[function],
                         model->events.items[analysis->event].costs[ROWS_EDGE]);
    }
    analysis->calls = export_zeroed(functions, sizeof(Cost));
    for (Id edge = 0; edge < edges; edge++) {
        analysis->calls[first[edge].callee] += first[edge].calls;
    }
}

// Only a cost that can fall may pass through values above its final sum.
static Cost capped(const ModelEvent *event, Cost cost, Cost limit) {
    return cost > limit && !event->has_negative ? limit : cost;
}

static Cost *sum_cycles(const Analysis *analysis, const ModelEvent *event) {
    const Model *model = analysis->model;
    const Id *cycle_of = analysis->cycle_of;
    Cost *sums = export_zeroed(analysis->cycle_count + 1, sizeof *sums);
    for (Id function = 0; function < model->functions.count; function++) {
        sums[cycle_of[function]] += event->costs[ROWS_FUNCTION][function];
    }
    for (Id id = 0; id < model->edges.count; id++) {
        const ModelEdge *edge = &model->edges.items[id];
        if (cycle_of[edge->caller] != cycle_of[edge->callee]) {
            sums[cycle_of[edge->caller]] += event->costs[ROWS_EDGE][id];
        }
    }
    for (size_t cycle = 1; cycle <= analysis->cycle_count; cycle++) {
        sums[cycle] = capped(event, sums[cycle], event->total);
    }
    sums[0] = event->total;
    return sums;
}

static void number_cycles_by_cost(Analysis *analysis) {
    size_t count = analysis->cycle_count;
    Cost *costs = sum_cycles(analysis, &analysis->model->events.items[analysis->event]);
    Id *sorted = export_zeroed(count + 1, sizeof(Id)),
       *number = export_zeroed(count + 1, sizeof(Id));
    for (Id cycle = 1; cycle <= count; cycle++) {
        sorted[cycle] = cycle;
    }
    sort_ids_by_cost(sorted + 1, count, costs);
    for (Id cycle = 1; cycle <= count; cycle++) {
        number[sorted[cycle]] = cycle;
    }
    for (Id function = 0; function < analysis->model->functions.count; function++) {
        analysis->cycle_of[function] = number[analysis->cycle_of[function]];
    }
    free(costs);
    free(sorted);
    free(number);
}

static Cost *sum_inclusive(const Analysis *analysis, const ModelEvent *event, const Cost *cycles) {
    const Model *model = analysis->model;
    size_t count = model->functions.count;
    Cost *sums = memcpy(export_resize(nullptr, count, sizeof(Cost)), event->costs[ROWS_FUNCTION],
                        count * sizeof(Cost));
    for (Id id = 0; id < model->edges.count; id++) {
        const ModelEdge *edge = &model->edges.items[id];
        if (edge->caller != edge->callee) {
            sums[edge->caller] += event->costs[ROWS_EDGE][id];
        }
    }
    for (Id function = 0; function < count; function++) {
        Id cycle = analysis->cycle_of[function];
        if ((cycle || !event->has_negative) && sums[function] > cycles[cycle]) {
            sums[function] = cycles[cycle];
        }
    }
    return sums;
}

Analysis *analysis_new(const Model *model, const ClassRules *rules, Id event) {
    Analysis *analysis = export_zeroed(1, sizeof *analysis);
    *analysis = (Analysis){
        .model = model,
        .rules = rules,
        .event = event,
        .self = model->events.items[event].costs[ROWS_FUNCTION],
        .total = model->events.items[event].total,
        .cycle_inclusive = export_zeroed(model->events.count, sizeof(Cost *)),
        .inclusive = export_zeroed(model->events.count, sizeof(Cost *)),
    };
    link_edges(analysis);
    analysis_find_cycles(analysis);
    number_cycles_by_cost(analysis);
    for (Id each = 0; each < model->events.count; each++) {
        const ModelEvent *source = &model->events.items[each];
        analysis->cycle_inclusive[each] = sum_cycles(analysis, source);
        analysis->inclusive[each] =
            sum_inclusive(analysis, source, analysis->cycle_inclusive[each]);
    }
    analysis_find_flow(analysis);
    analysis_split_classes(analysis);
    return analysis;
}

void analysis_free(Analysis *analysis) {
    if (!analysis) {
        return;
    }
    for (Id event = 0; event < analysis->model->events.count; event++) {
        free(analysis->cycle_inclusive[event]);
        free(analysis->inclusive[event]);
    }
    adjacency_free(&analysis->callees);
    adjacency_free(&analysis->callers);
    void *arrays[] = {analysis->order,         analysis->rank,         analysis->calls,
                      analysis->cycle_of,      analysis->inclusive,    analysis->cycle_inclusive,
                      analysis->flow.through,  analysis->flow.root,    analysis->flow.edge,
                      analysis->classes.named, analysis->classes.main, analysis->classes.mix};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        free(arrays[i]);
    }
    free(analysis);
}

Cost analysis_edge_cost(const Analysis *analysis, Id event, Id edge) {
    const ModelEvent *source = &analysis->model->events.items[event];
    const ModelEdge *ends = &analysis->model->edges.items[edge];
    return capped(source, source->costs[ROWS_EDGE][edge], analysis->inclusive[event][ends->caller]);
}
