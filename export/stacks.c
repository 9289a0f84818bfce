#include "export/stacks.h"

#include "export/names.h"

#include <math.h>

const char STACKS_ESTIMATED[] =
    "Deep stacks are estimated from call edges: the profile records callers, not whole stacks.";

// Past this, what is left is gathered as if it were too small.
enum { MAX_STACK_NODES = 1000 * 1000 };

typedef struct {
    Id function;
    double weight, calls;
} Branch;

typedef struct {
    const Analysis *analysis;
    const StackOptions *options;
    double least;
    VECTOR(Branch) branches;
    double small; // the weight of the branches that were too small to keep
    VECTOR(StackNode) pending;
    // A copy of the edges that the tree follows. Once a function has been expanded, its own are
    // sorted by flow, so that a hub in a thousand stacks is not walked a thousand times.
    Adjacency ways;
    double *onward; // by function: the flow along its edges; 0 until then
} Builder;

static int compare_branches(const void *left, const void *right, void *) {
    const Branch *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->function, b->function);
}

static void offer(Builder *builder, Branch branch) {
    if (branch.weight >= builder->least && branch.weight > 0) {
        VECTOR_PUSH(builder->branches, branch);
    } else {
        builder->small += branch.weight;
    }
}

// Turns the branches into pending nodes whose whole costs add up to at most
// `available`, and returns their sum. With `exhaust` it is exactly that.
static Cost emit_branches(Builder *builder, Id depth, Cost available, bool exhaust,
                          bool estimated) {
    export_sort(builder->branches.items, builder->branches.count, sizeof(Branch), compare_branches,
                nullptr);
    if (builder->small > 0) {
        VECTOR_PUSH(builder->branches, (Branch){NO_ID, builder->small, 0});
    }
    Cost given = 0;
    double running = 0;
    // The smallest goes first, so that the largest is on top, and takes the rounding.
    for (size_t i = builder->branches.count; i--;) {
        Branch branch = builder->branches.items[i];
        running += branch.weight;
        Cost upto = cost_rounded(running);
        upto = upto > available || (exhaust && !i) ? available : upto;
        if (upto > given) {
            VECTOR_PUSH(builder->pending, (StackNode){branch.function, depth, upto - given, 0,
                                                      cost_rounded(branch.calls), estimated});
        }
        given = upto;
    }
    builder->branches.count = 0;
    builder->small = 0;
    return given;
}

static void expand(Builder *builder, StackNode *node, bool has_room) {
    const Analysis *analysis = builder->analysis;
    const Flow *flow = &analysis->flow;
    bool inverted = builder->options->inverted;
    Id function = node->function;
    double fraction = cost_real(node->cost) / flow->through[function];
    double stays = inverted ? flow->root[function] : cost_real(analysis->self[function]);
    Id *edges = builder->ways.edges + builder->ways.first[function];
    size_t count = builder->ways.first[function + 1] - builder->ways.first[function];
    if (builder->onward[function] == 0) {
        sort_ids_by_weight(edges, count, flow->edge);
        for (size_t i = 0; i < count; i++) {
            builder->onward[function] += flow->edge[edges[i]];
        }
    }
    double rest = builder->onward[function];
    for (size_t i = 0; i < count && flow->edge[edges[i]] > 0; rest -= flow->edge[edges[i++]]) {
        const ModelEdge *edge = &analysis->model->edges.items[edges[i]];
        double weight = fraction * flow->edge[edges[i]];
        if (!has_room || weight < builder->least) {
            builder->small += fraction * rest;
            break;
        }
        offer(builder,
              (Branch){inverted ? edge->caller : edge->callee, weight,
                       cost_real(edge->calls) * (inverted && !node->depth ? 1 : fraction)});
    }
    size_t ways =
        (stays > 0) + (builder->onward[function] > 0) + (count > 1 && flow->edge[edges[1]] > 0);
    bool estimated =
        node->estimated || analysis->cycle_of[function] || (ways > 1 && fabs(fraction - 1) > 1e-9);
    node->self =
        node->cost - emit_branches(builder, node->depth + 1, node->cost, stays <= 0, estimated);
}

// The flow into each function that passes no other matching one first.
static double *outermost_flow(const Analysis *analysis, const TextList *patterns) {
    const Model *model = analysis->model;
    double *uncovered = export_zeroed(model->functions.count, sizeof(double));
    double *found = export_zeroed(model->functions.count, sizeof(double));
    for (size_t rank = 0; rank < model->functions.count; rank++) {
        Id function = analysis->order[rank];
        double arriving = analysis->flow.root[function];
        FOR_EDGES(edge, analysis->callers, function) {
            arriving += analysis->flow.edge[*edge] * uncovered[model->edges.items[*edge].caller];
        }
        if (name_matches_any(patterns, model->functions.items[function].name)) {
            found[function] = arriving;
        } else if (arriving > 0) {
            uncovered[function] = arriving / analysis->flow.through[function];
        }
    }
    free(uncovered);
    return found;
}

static Cost offer_roots(Builder *builder) {
    const Analysis *analysis = builder->analysis;
    const StackOptions *options = builder->options;
    size_t count = analysis->model->functions.count;
    bool chosen = options->roots && options->roots->count;
    double *weights = chosen ? outermost_flow(analysis, options->roots) : nullptr, sum = 0;
    Cost total = 0;
    for (Id function = 0; function < count; function++) {
        total += analysis->self[function] > 0 ? analysis->self[function] : 0;
        sum += chosen ? weights[function] : 0;
    }
    total = chosen ? cost_rounded(sum) : total;
    builder->least = options->threshold * cost_real(total);
    for (Id function = 0; function < count; function++) {
        double weight = chosen              ? weights[function]
                        : options->inverted ? fmax(0, cost_real(analysis->self[function]))
                                            : analysis->flow.root[function];
        bool called = chosen || options->inverted;
        offer(builder,
              (Branch){function, weight, called ? cost_real(analysis->calls[function]) : 0});
    }
    free(weights);
    return total;
}

StackTree build_stacks(const Analysis *analysis, const StackOptions *options) {
    const Adjacency *followed = options->inverted ? &analysis->callers : &analysis->callees;
    size_t edges = analysis->model->edges.count;
    Builder builder = {
        .analysis = analysis,
        .options = options,
        .ways = {followed->first, memcpy(export_resize(nullptr, edges, sizeof(Id)), followed->edges,
                                         edges * sizeof(Id))},
        .onward = export_zeroed(analysis->model->functions.count, sizeof(double)),
    };
    StackTree tree = {.total = offer_roots(&builder), .inverted = options->inverted};
    emit_branches(&builder, 0, tree.total, true, false);
    size_t max_depth = options->max_depth && options->max_depth < MAX_STACK_DEPTH
                           ? options->max_depth
                           : MAX_STACK_DEPTH;
    while (builder.pending.count) {
        StackNode node = builder.pending.items[--builder.pending.count];
        node.self = node.cost;
        if (node.function != NO_ID) {
            expand(&builder, &node,
                   node.depth + 1 < max_depth && tree.nodes.count < MAX_STACK_NODES);
        }
        tree.estimated |= node.estimated;
        VECTOR_PUSH(tree.nodes, node);
    }
    free(builder.branches.items);
    free(builder.pending.items);
    free(builder.ways.edges);
    free(builder.onward);
    return tree;
}

const char *stack_node_name(const Analysis *analysis, const StackNode *node) {
    return node->function == NO_ID ? "(others)"
                                   : analysis->model->functions.items[node->function].name;
}
