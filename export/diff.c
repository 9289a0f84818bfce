// The changes themselves, and which of them mean something.
#include "export/diff.h"

#include <math.h>

// Standard deviations. Fewer would flag several of any few hundred unchanged functions.
static const double NOISE_LIMIT = 3;

// Each sample falls in a cost or outside it, so their count there is binomial. The total is off
// only by the one period that the run's end cuts.
static Change weigh(const Diff *diff, const char *event_name, Cost old, Cost new) {
    Change change = {{old, new}, new - old, false};
    double variance = 0;
    for (Id side = OLD; side < SIDES; side++) {
        const Model *model = diff->sides[side]->model;
        const ModelEvent *event = &model->events.items[model_find_event(model, event_name)];
        double period = (double)model_sample_cost(model, event),
               cost = fabs(cost_real(change.cost[side]));
        // AllocNs and its kin are parts of the time that was sampled.
        Id whole = model_event_is_time(event) ? model_find_event(model, "Ns") : NO_ID;
        double share = cost_share(change.cost[side],
                                  (whole == NO_ID ? event : &model->events.items[whole])->total);
        variance += period * cost * fmax(0, 1 - share) + period * period / 4;
    }
    change.is_noise =
        change.change && fabs(cost_real(change.change)) <= NOISE_LIMIT * sqrt(variance);
    return change;
}

Change diff_costs(const Diff *diff, Cost old, Cost new) {
    const Analysis *analysis = diff->sides[NEW];
    return weigh(diff, analysis->model->events.items[analysis->event].name, old, new);
}

static Change weigh_pair(const Diff *diff, Id pair, const Cost *old, const Cost *new) {
    const Id *ids = diff->pairs.items[pair].function;
    return diff_costs(diff, ids[OLD] == NO_ID ? 0 : old[ids[OLD]],
                      ids[NEW] == NO_ID ? 0 : new[ids[NEW]]);
}

Change diff_self(const Diff *diff, Id pair) {
    return weigh_pair(diff, pair, diff->sides[OLD]->self, diff->sides[NEW]->self);
}

Change diff_inclusive(const Diff *diff, Id pair) {
    const Analysis *old = diff->sides[OLD], *new = diff->sides[NEW];
    return weigh_pair(diff, pair, old->inclusive[old->event], new->inclusive[new->event]);
}

Change diff_class(const Diff *diff, ClassId class_id) {
    return diff_costs(diff, diff->sides[OLD]->classes.totals[class_id],
                      diff->sides[NEW]->classes.totals[class_id]);
}

Change diff_total(const Diff *diff, const char *event) {
    const Model *old = diff->sides[OLD]->model, *new = diff->sides[NEW]->model;
    return weigh(diff, event, old->events.items[model_find_event(old, event)].total,
                 new->events.items[model_find_event(new, event)].total);
}

double change_relative(Change change) {
    return change.change ? cost_real(change.change) / fabs(cost_real(change.cost[OLD])) : 0;
}

const ModelFunction *diff_function(const Diff *diff, Id pair) {
    const Id *ids = diff->pairs.items[pair].function;
    Id side = ids[NEW] == NO_ID ? OLD : NEW;
    return &diff->sides[side]->model->functions.items[ids[side]];
}

const char *diff_note(const Diff *diff, Id pair, bool by_inclusive) {
    const Id *ids = diff->pairs.items[pair].function;
    if (ids[OLD] == NO_ID || ids[NEW] == NO_ID) {
        return ids[OLD] == NO_ID ? "new" : "vanished";
    }
    Change self = diff_self(diff, pair), inclusive = diff_inclusive(diff, pair);
    if ((by_inclusive || !self.change ? inclusive : self).is_noise) {
        return "noise";
    }
    // Most of the change came from, or went to, the function's callees.
    Cost along = self.change > 0 ? inclusive.change : -inclusive.change;
    return self.change && !self.is_noise && along < cost_magnitude(self.change) / 4 ? "shifted"
                                                                                    : "";
}
