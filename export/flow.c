// Carries every self cost up to the roots; see Flow in analysis.h.
#include "export/analysis.h"

#include <math.h>

typedef enum { EDGE_CUT, EDGE_FROM_OUTSIDE, EDGE_WITHIN_CYCLE, EDGE_KINDS } EdgeKind;

static EdgeKind classify(const Analysis *analysis, const ModelEdge *edge, Cost cost) {
    if (cost <= 0 || analysis->rank[edge->caller] >= analysis->rank[edge->callee]) {
        return EDGE_CUT;
    }
    Id cycle = analysis->cycle_of[edge->callee];
    return cycle && cycle == analysis->cycle_of[edge->caller] ? EDGE_WITHIN_CYCLE
                                                              : EDGE_FROM_OUTSIDE;
}

// Divides what passes through a function among its callers.
static void carry_up(Analysis *analysis, Id function) {
    const Model *model = analysis->model;
    const Cost *costs = model->events.items[analysis->event].costs[ROWS_EDGE];
    Flow *flow = &analysis->flow;
    double recorded[EDGE_KINDS] = {}, given[EDGE_KINDS] = {}, through = flow->through[function];
    FOR_EDGES(edge, analysis->callers, function) {
        recorded[classify(analysis, &model->edges.items[*edge], costs[*edge])] +=
            cost_real(costs[*edge]);
    }
    double outside = recorded[EDGE_FROM_OUTSIDE];
    if (recorded[EDGE_WITHIN_CYCLE] > 0) {
        // Edges within a cycle overstate, so they get only what the others leave.
        given[EDGE_FROM_OUTSIDE] = fmin(outside, through);
        given[EDGE_WITHIN_CYCLE] = through - given[EDGE_FROM_OUTSIDE];
    } else {
        double inclusive = cost_real(analysis->inclusive[analysis->event][function]);
        bool explained = outside > 0 && (outside >= inclusive || analysis->cycle_of[function]);
        given[EDGE_FROM_OUTSIDE] = explained     ? through
                                   : outside > 0 ? through * outside / inclusive
                                                 : 0;
        flow->root[function] = through - given[EDGE_FROM_OUTSIDE];
    }
    FOR_EDGES(edge, analysis->callers, function) {
        EdgeKind kind = classify(analysis, &model->edges.items[*edge], costs[*edge]);
        if (kind != EDGE_CUT) {
            flow->edge[*edge] = cost_real(costs[*edge]) * (given[kind] / recorded[kind]);
            flow->through[model->edges.items[*edge].caller] += flow->edge[*edge];
        }
    }
}

void analysis_find_flow(Analysis *analysis) {
    size_t count = analysis->model->functions.count;
    analysis->flow =
        (Flow){export_zeroed(count, sizeof(double)), export_zeroed(count, sizeof(double)),
               export_zeroed(analysis->model->edges.count, sizeof(double))};
    for (size_t rank = count; rank--;) {
        Id function = analysis->order[rank];
        analysis->flow.through[function] += fmax(0, cost_real(analysis->self[function]));
        carry_up(analysis, function);
    }
}
