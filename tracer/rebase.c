// Moves a suspended coroutine's contexts below whoever resumes it.
#include "tracer/tracer.h"

typedef struct {
    QuernFunction *callee;
    QuernCallPlace place;
} Step;

QuernNode *quern_reenter(QuernTracer *tracer, QuernNode *caller, QuernCallPlace place,
                         QuernFunction *callee) {
    // After tail calls that left no trace, the caller may be a function that lacks the site.
    if (place.is_site && place.number >= caller->function->site_count) {
        place = (QuernCallPlace){};
    }
    QuernNode *node = context_step(tracer, caller, place_kind(place), place.number, callee, 0);
    context_mark(node);
    return node;
}

// The steps are those of the node's own path, from the nearest node that the call can have entered.
QuernNode *quern_rebase(QuernTracer *tracer, QuernNode *node, QuernNode *old_caller,
                        QuernNode *new_caller, QuernCallPlace place) {
    TracerBuffer *steps = &tracer->tree.steps;
    PlaceKind kind = place_kind(place);
    QuernNode *first = node;
    steps->size = 0;
    while (context_target(&tracer->tree, old_caller, kind, place.number, first->function) !=
           first) {
        const NodeDetails *details = details_of(first);
        if (!details->incoming || details->parent == tracer->tree.root) {
            // A tail call led back up the path, and left no trace of the steps before it.
            return quern_reenter(tracer, new_caller, place, node->function);
        }
        *(Step *)tracer_buffer_push(steps, sizeof(Step)) =
            (Step){first->function, {details->from_site, details->place}};
        first = details->parent;
    }
    node = quern_reenter(tracer, new_caller, place, first->function);
    for (size_t index = steps->size / sizeof(Step); index--;) {
        const Step *step = (Step *)steps->data + index;
        node = quern_reenter(tracer, node, step->place, step->callee);
    }
    return node;
}
