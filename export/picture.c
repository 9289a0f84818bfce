#include "export/picture.h"

#include "export/names.h"

#include <float.h>
#include <math.h>

static const double USUAL_THRESHOLD = 0.005;
// Allocation and collection are what the reader looks for, so they stay when small.
static const double CLASS_ADVANTAGE = 5;
// Past this many links for each node, on average, a drawing is a tangle and its layout slow.
static const double LINKS_PER_NODE = 1.75;

typedef struct {
    const Analysis *analysis;
    const PictureOptions *options;
    Picture *picture;
    double *weight; // by function: the cost that matters here; negative if out of reach
    double whole, threshold;
    Id *node_of;
} Composer;

// The cost of each function that lies under the focus, or that leads to it.
static void weigh_side(Composer *composer, bool upward) {
    const Analysis *analysis = composer->analysis;
    const Flow *flow = &analysis->flow;
    size_t count = analysis->model->functions.count;
    double *fraction = export_zeroed(count, sizeof *fraction);
    for (size_t step = 0; step < count; step++) {
        Id function = analysis->order[upward ? count - 1 - step : step];
        double sum = 0, direct = 0;
        FOR_EDGES(id, upward ? analysis->callees : analysis->callers, function) {
            const ModelEdge *edge = &analysis->model->edges.items[*id];
            Id other = upward ? edge->callee : edge->caller;
            sum += flow->edge[*id] * fraction[other];
            if (composer->picture->focused[other]) { // also by an edge that the flow cuts
                direct =
                    fmax(direct, cost_real(analysis_edge_cost(analysis, analysis->event, *id)));
            }
        }
        double through = flow->through[function];
        sum = composer->picture->focused[function] ? through : sum;
        fraction[function] = through > 0 ? sum / through : 0;
        composer->weight[function] = fmax(composer->weight[function], fmax(sum, direct));
    }
    free(fraction);
}

// Marks what lies within the depth of the starting functions, breadth first.
static void mark_reach(const Composer *composer, const IdList *starts, bool upward, bool *reached) {
    const Analysis *analysis = composer->analysis;
    size_t limit = composer->options->depth ? composer->options->depth : SIZE_MAX;
    Id *distance = export_zeroed(analysis->model->functions.count, sizeof *distance);
    IdList queue = {};
    for (size_t i = 0; i < starts->count; i++) {
        distance[starts->items[i]] = 1;
        VECTOR_PUSH(queue, starts->items[i]);
    }
    for (size_t next = 0; next < queue.count; next++) {
        Id function = queue.items[next];
        reached[function] = true;
        FOR_EDGES(id, upward ? analysis->callers : analysis->callees, function) {
            const ModelEdge *edge = &analysis->model->edges.items[*id];
            Id other = upward ? edge->caller : edge->callee;
            if (!distance[other] && distance[function] <= limit) {
                distance[other] = distance[function] + 1;
                VECTOR_PUSH(queue, other);
            }
        }
    }
    free(distance);
    free(queue.items);
}

static void weigh_functions(Composer *composer) {
    const Analysis *analysis = composer->analysis;
    const PictureOptions *options = composer->options;
    const Model *model = analysis->model;
    IdList starts = {};
    for (Id function = 0; function < model->functions.count; function++) {
        bool focused = name_matches_any(&options->focus, model->functions.items[function].name);
        composer->picture->focused[function] = focused;
        if (options->focus.count ? focused : analysis->flow.root[function] > 0) {
            VECTOR_PUSH(starts, function);
            composer->whole += (focused ? analysis->flow.through : analysis->flow.root)[function];
        }
        composer->weight[function] = options->focus.count ? 0 : analysis->flow.through[function];
    }
    if (options->focus.count) {
        weigh_side(composer, false);
        weigh_side(composer, true);
    }
    if (options->focus.count || options->depth) {
        bool *reached = export_zeroed(model->functions.count, sizeof *reached);
        mark_reach(composer, &starts, false, reached);
        if (options->focus.count) {
            mark_reach(composer, &starts, true, reached);
        }
        for (Id function = 0; function < model->functions.count; function++) {
            composer->weight[function] = reached[function] ? composer->weight[function] : -1;
        }
        free(reached);
    }
    free(starts.items);
}

// When not all can be drawn, a function counts for the cost that ends in it or
// forks in it. A link in a plain chain of calls tells the reader little.
static double score(const Composer *composer, Id function) {
    const Analysis *analysis = composer->analysis;
    double through = analysis->flow.through[function], heaviest = 0;
    if (through <= 0) {
        return 0;
    }
    FOR_EDGES(edge, analysis->callees, function) {
        heaviest = fmax(heaviest, analysis->flow.edge[*edge]);
    }
    double self = fmax(0, cost_real(analysis->self[function]));
    double telling = 2 * self + 0.5 * (through - self - heaviest) + 0.02 * through;
    if (analysis->classes.named[function] != NO_CLASS) {
        telling += through;
    }
    return (telling + analysis->flow.root[function]) * composer->weight[function] / through;
}

static int compare_ranks(const void *left, const void *right, void *context) {
    const Id *rank = context;
    return COMPARE(rank[*(const Id *)left], rank[*(const Id *)right]);
}

// Lists the functions at or above the threshold, and returns the self cost that they hold.
static double gather_nodes(Composer *composer, double *scores) {
    const Analysis *analysis = composer->analysis;
    const double *interest = composer->options->interest;
    IdList *chosen = &composer->picture->functions;
    double held = 0;
    chosen->count = 0;
    for (Id function = 0; function < analysis->model->functions.count; function++) {
        double weight = composer->weight[function], through = analysis->flow.through[function];
        double share = interest              ? interest[function]
                       : composer->whole > 0 ? weight / composer->whole
                                             : 0;
        share *= analysis->classes.named[function] == NO_CLASS ? 1 : CLASS_ADVANTAGE;
        bool focused = composer->picture->focused[function];
        if (weight >= 0 && (focused || share >= composer->threshold)) {
            VECTOR_PUSH(*chosen, function);
            scores[function] =
                (interest && share > 0 ? share * composer->whole : score(composer, function)) +
                (focused ? 100 * (weight + 1) : 0);
            held += through > 0 ? cost_real(analysis->self[function]) * weight / through : 0;
        }
    }
    return held;
}

static void choose_nodes(Composer *composer) {
    const Analysis *analysis = composer->analysis;
    const PictureOptions *options = composer->options;
    IdList *chosen = &composer->picture->functions;
    double *scores = export_zeroed(analysis->model->functions.count, sizeof *scores);
    composer->threshold = options->threshold < 0 ? USUAL_THRESHOLD : options->threshold;
    double held = gather_nodes(composer, scores);
    // Where the cost is spread thin, the largest of the small functions fill the picture.
    if (!chosen->count || (options->threshold < 0 && chosen->count < options->max_nodes &&
                           held < composer->whole / 2)) {
        double threshold = composer->threshold;
        composer->threshold = chosen->count ? DBL_MIN : 0;
        gather_nodes(composer, scores);
        composer->threshold = threshold;
    }
    if (options->max_nodes && chosen->count > options->max_nodes) {
        sort_ids_by_weight(chosen->items, chosen->count, scores);
        chosen->count = options->max_nodes;
    }
    export_sort(chosen->items, chosen->count, sizeof(Id), compare_ranks, analysis->rank);
    for (Id node = 0; node < chosen->count; node++) {
        composer->node_of[chosen->items[node]] = node;
    }
    free(scores);
}

// Follows the flow into a node upwards through functions that are not drawn.
// `mass` is all zeros before and after.
static void link_indirect_callers(Composer *composer, Id node, double *mass, size_t waiting) {
    const Analysis *analysis = composer->analysis;
    Picture *picture = composer->picture;
    for (size_t rank = analysis->rank[picture->functions.items[node]]; waiting && rank--;) {
        Id function = analysis->order[rank];
        double arrived = mass[function];
        if (arrived == 0) {
            continue;
        }
        mass[function] = 0;
        waiting--;
        if (composer->node_of[function] != NO_ID) {
            VECTOR_PUSH(picture->links, (PictureLink){composer->node_of[function], node, NO_ID,
                                                      LINK_INDIRECT, cost_rounded(arrived)});
            continue;
        }
        FOR_EDGES(edge, analysis->callers, function) {
            Id caller = analysis->model->edges.items[*edge].caller;
            double part = arrived * analysis->flow.edge[*edge] / analysis->flow.through[function];
            if (part > 1e-6 * composer->whole) {
                waiting += mass[caller] == 0;
                mass[caller] += part;
            }
        }
    }
}

static void link_callers(Composer *composer, Id node, double *mass) {
    const Analysis *analysis = composer->analysis;
    Id function = composer->picture->functions.items[node];
    size_t waiting = 0;
    FOR_EDGES(id, analysis->callers, function) {
        const ModelEdge *edge = &analysis->model->edges.items[*id];
        Id from = composer->node_of[edge->caller], cycle = analysis->cycle_of[function];
        if (from == NO_ID) {
            waiting += analysis->flow.edge[*id] > 0;
            mass[edge->caller] += analysis->flow.edge[*id];
            continue;
        }
        // Within a cycle, recorded costs count nested calls again; the flow does not.
        bool circular = cycle && cycle == analysis->cycle_of[edge->caller];
        Cost cost = circular ? cost_rounded(analysis->flow.edge[*id])
                             : analysis_edge_cost(analysis, analysis->event, *id);
        LinkKind kind = from >= node ? LINK_RECURSION : LINK_CALL;
        VECTOR_PUSH(composer->picture->links,
                    (PictureLink){from, node, *id, kind, kind == LINK_CALL ? cost : 0});
    }
    link_indirect_callers(composer, node, mass, waiting);
}

static void choose_links(Composer *composer) {
    const PictureOptions *options = composer->options;
    Picture *picture = composer->picture;
    size_t nodes = picture->functions.count, count = picture->links.count;
    double least = composer->whole * (options->edge_threshold >= 0 ? options->edge_threshold
                                                                   : composer->threshold / 5);
    double *weights = export_zeroed(count, sizeof *weights);
    Id *sorted = export_zeroed(count, sizeof *sorted);
    for (Id i = 0; i < count; i++) {
        const PictureLink *link = &picture->links.items[i];
        Id from = picture->functions.items[link->from], to = picture->functions.items[link->to];
        double ends = fmin(composer->weight[from], composer->weight[to]);
        sorted[i] = i;
        weights[i] = link->kind == LINK_RECURSION  ? ends / 4
                     : link->kind == LINK_INDIRECT ? fmin(ends, cost_real(link->cost)) / 2
                                                   : fmin(ends, cost_real(link->cost));
        weights[i] *= composer->analysis->classes.named[to] == NO_CLASS ? 1 : CLASS_ADVANTAGE;
    }
    sort_ids_by_weight(sorted, count, weights);
    bool *entered = export_zeroed(nodes, sizeof *entered),
         *kept = export_zeroed(count, sizeof *kept);
    bool limited = options->max_nodes && options->edge_threshold < 0 && composer->threshold > 0;
    size_t extras = limited ? 12 + (size_t)((LINKS_PER_NODE - 1) * (double)nodes) : SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        const PictureLink *link = &picture->links.items[sorted[i]];
        // Every node keeps its main way in, so that the picture stays connected.
        if (link->kind != LINK_RECURSION && !entered[link->to]) {
            kept[sorted[i]] = entered[link->to] = true;
        } else if (extras && weights[sorted[i]] >= least) {
            kept[sorted[i]] = true;
            extras--;
        }
    }
    picture->links.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept[i]) {
            picture->links.items[picture->links.count++] = picture->links.items[i];
        }
    }
    free(weights);
    free(sorted);
    free(entered);
    free(kept);
}

Picture compose_picture(const Analysis *analysis, const PictureOptions *options) {
    size_t count = analysis->model->functions.count;
    Picture picture = {.focused = export_zeroed(count, sizeof(bool))};
    Composer composer = {analysis,
                         options,
                         &picture,
                         export_zeroed(count, sizeof(double)),
                         0,
                         0,
                         export_no_ids(count)};
    weigh_functions(&composer);
    choose_nodes(&composer);
    double *mass = export_zeroed(count, sizeof *mass);
    for (Id node = 0; node < picture.functions.count; node++) {
        link_callers(&composer, node, mass);
    }
    choose_links(&composer);
    free(mass);
    free(composer.weight);
    free(composer.node_of);
    return picture;
}

void picture_free(Picture *picture) {
    free(picture->functions.items);
    free(picture->links.items);
    free(picture->focused);
}
