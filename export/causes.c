#include "export/causes.h"

static int compare_causes(const void *left, const void *right, void *) {
    const Cause *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->site, b->site);
}

CauseList find_causes(const Analysis *analysis) {
    const Model *model = analysis->model;
    const ClassSplit *classes = &analysis->classes;
    const Cost *costs = model->events.items[analysis->event].costs[ROWS_SITE];
    CauseList causes = {};
    float *below = nullptr;
    for (Id id = 0; id < model->sites.count; id++) {
        const ModelSite *site = &model->sites.items[id];
        if (site->kind != SITE_CALL || costs[id] <= 0 || classes->named[site->target] == NO_CLASS ||
            classes->main[site->function] != CLASS_MUTATOR) {
            continue;
        }
        below = below ? below : analysis_classes_below(analysis);
        Cost limit = analysis->inclusive[analysis->event][site->target];
        Cause cause = {.site = id, .total = costs[id] < limit ? costs[id] : limit};
        Cost rest = cause.total;
        for (size_t i = 1; i < classes->count; i++) {
            Id event = analysis_class_event(analysis, i);
            rest -= cause.costs[i] =
                event == NO_ID ? 0 : model->events.items[event].costs[ROWS_SITE][id];
        }
        for (size_t i = 1; i < classes->count; i++) {
            cause.costs[i] +=
                cost_rounded(cost_real(rest) * below[site->target * classes->count + i]);
        }
        VECTOR_PUSH(causes, cause);
    }
    free(below);
    export_sort(causes.items, causes.count, sizeof(Cause), compare_causes, nullptr);
    return causes;
}
