// Moves a suspended coroutine's contexts below whoever resumes it.
#include "tracer/tracer.h"

typedef struct {
    QuernFunction *callee;
    PlaceKind kind;
    uint32_t place;
} Step;

static void push_step(ContextTree *tree, Step step) {
    *(Step *)tracer_buffer_push(&tree->steps, sizeof step) = step;
}

static bool chain_leads_to(const QuernEdge **edge, const QuernNode *node) {
    while (*edge && (*edge)->node != node) {
        *edge = (*edge)->next;
    }
    return *edge;
}

static bool push_edge_to(ContextTree *tree, QuernNode *caller, QuernNode *node) {
    const QuernEdge *edge = details_of(caller)->line_edges;
    if (chain_leads_to(&edge, node)) {
        push_step(tree, (Step){node->function, PLACE_LINE, line_of_edge(edge)});
        return true;
    }
    for (uint32_t site = 0; site < caller->function->site_count; site++) {
        edge = &sites_of(caller)[site];
        if (chain_leads_to(&edge, node)) {
            push_step(tree, (Step){node->function, PLACE_SITE, site});
            return true;
        }
    }
    return false;
}

// Pushes the steps from `caller` to `node`, last first. With `folded`, the first of them may be an
// edge that leads back up the path or to a shared node.
static bool trace_back(ContextTree *tree, QuernNode *node, QuernNode *caller, bool folded) {
    tree->steps.size = 0;
    for (; node != tree->root; node = details_of(node)->parent) {
        const NodeDetails *details = details_of(node);
        if (folded && push_edge_to(tree, caller, node)) {
            return true;
        }
        if (!details->incoming) {
            break;
        }
        push_step(tree, (Step){node->function, details->from_site ? PLACE_SITE : PLACE_LINE,
                               details->place});
        if (details->parent == caller) {
            return true;
        }
    }
    return false;
}

__attribute__((noinline)) static QuernNode *replay(QuernTracer *tracer, QuernNode *node,
                                                   QuernNode *old_caller, QuernNode *new_caller) {
    ContextTree *tree = &tracer->tree;
    if (!trace_back(tree, node, old_caller, false) && !trace_back(tree, node, old_caller, true)) {
        // A tail call led back up the path, and left no trace of the steps before it.
        return quern_call_from_line(tracer, new_caller, 0, node->function, 0);
    }
    const Step *steps = (const Step *)tree->steps.data;
    node = new_caller;
    for (size_t index = tree->steps.size / sizeof *steps; index--;) {
        Step step = steps[index];
        if (step.kind == PLACE_SITE && step.place >= node->function->site_count) {
            // Another function resumes now, and it lacks that site.
            step = (Step){.callee = step.callee, .kind = PLACE_LINE};
        }
        node = context_step(tracer, node, step.kind, step.place, step.callee, 0);
        context_mark(node);
    }
    return node;
}

QuernNode *quern_rebase(QuernTracer *tracer, QuernNode *node, QuernNode *old_caller,
                        QuernNode *new_caller) {
    if (old_caller != new_caller) {
        uint64_t hash = tracer_hash(tracer_hash(0, (uintptr_t)node), (uintptr_t)new_caller);
        RebaseMemo *memo = &tracer->tree.memos[hash >> (64 - REBASE_MEMO_BITS)];
        if (memo->node != node || memo->old_caller != old_caller ||
            memo->new_caller != new_caller) {
            *memo = (RebaseMemo){node, old_caller, new_caller,
                                 replay(tracer, node, old_caller, new_caller)};
        }
        node = memo->result;
    }
    context_mark(node);
    return node;
}
