#include "vm/trace/tally.h"

#include "vm/trace/hooks.h"

Tally tally_extended(const Tally *tally, QuernStep step) {
    Tally next = tally ? *tally : (Tally){};
    next.step = step;
    next.previous = tally;
    next.entry = tally_entry(tally);
    next.length++;
    if (step.kind == QUERN_STEP_CALL) {
        next.open_calls++;
        next.has_calls = true;
    } else if (step.kind == QUERN_STEP_RETURN) {
        while (next.entry->step.kind == QUERN_STEP_TAIL_CALL) {
            next.entry = next.entry->entry;
        }
        next.entry = next.entry->entry;
        next.open_calls--;
    }
    return next;
}

size_t tally_steps(const Tally *tally, QuernStep steps[MAX_TALLY_LENGTH]) {
    for (const Tally *rest = tally; rest; rest = rest->previous) {
        steps[rest->length - 1] = rest->step;
    }
    return tally ? tally->length : 0;
}

typedef QuernNode *Descent(QuernTracer *, QuernNode *, QuernCallPlace, QuernFunction *);

static inline QuernNode *descend(const Vm *vm, const Tally *call, QuernNode *base,
                                 Descent *descent) {
    if (!call) {
        return base;
    }
    QuernNode *caller = call->entry ? descend(vm, call->entry, base, descent) : base;
    if (caller && call->step.place.is_site) {
        const QuernEdge *edge = quern_site(caller, call->step.place.number);
        if (LIKELY(edge->function_id == call->step.callee->id)) {
            return edge->node;
        }
    }
    return caller ? descent(vm->tracing->tracer, caller, call->step.place, call->step.callee)
                  : nullptr;
}

QuernNode *tally_context(const Vm *vm, const Tally *tally, QuernNode *base) {
    return descend(vm, tally_entry(tally), base, quern_reenter);
}

QuernNode *tally_find_context(const Vm *vm, const Tally *tally, QuernNode *base) {
    return descend(vm, tally_entry(tally), base, quern_find_callee);
}
