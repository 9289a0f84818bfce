// Events that are sums of multiples of others: "event: Delay = Hit + 10 * Miss".
#include "export/reader.h"

#include <ctype.h>
#include <errno.h>

typedef struct {
    Id event;
    uint64_t factor;
} Term;

typedef VECTOR(Term) TermList;

// Leaves the headroom that sums over a derived column need.
static const double LARGEST_SUM = 1e34;

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " \t");
}

// Returns why the formula cannot be used now, or nullptr.
static const char *parse_formula(const Model *model, const char *at, TermList *terms) {
    for (terms->count = 0; terms->count < MAX_EVENTS; at++) {
        Term term = {.factor = 1};
        at = skip_spaces(at);
        if (isdigit((unsigned char)*at)) {
            char *end;
            errno = 0;
            term.factor = strtoull(at, &end, at[1] == 'x' ? 16 : 10);
            if (errno || *end == '.') {
                return "has a factor that is not a 64-bit integer";
            }
            at = skip_spaces(end);
            at = skip_spaces(at + (*at == '*'));
        }
        size_t length = strcspn(at, " \t+");
        char *name = export_check(strndup(at, length));
        term.event = model_find_event(model, name);
        free(name);
        if (term.event == NO_ID) {
            return "uses an event that the profile lacks";
        }
        VECTOR_PUSH(*terms, term);
        at = skip_spaces(at + length);
        if (*at != '+') {
            return *at ? "is not a sum of multiples of events" : nullptr;
        }
    }
    return "has too many terms";
}

static double column_weight(const Model *model, Id event) {
    double sum = 0;
    for (RowKind kind = 0; kind < ROWS_KINDS; kind++) {
        const Cost *column = model->events.items[event].costs[kind];
        for (size_t row = model_row_count(model, kind); row--;) {
            sum += cost_real(cost_magnitude(column[row]));
        }
    }
    return sum;
}

static const char *derive(Model *model, const EventDefinition *definition, TermList *terms) {
    const char *problem = parse_formula(model, definition->formula, terms);
    if (problem) {
        return problem;
    }
    double bound = 0;
    for (size_t i = 0; i < terms->count; i++) {
        bound += (double)terms->items[i].factor * column_weight(model, terms->items[i].event);
    }
    if (bound > LARGEST_SUM) {
        return "gives costs that are too large";
    }
    Id id = model_event(model, definition->name);
    if (id == NO_ID) {
        return "is one event too many";
    }
    ModelEvent *derived = &model->events.items[id];
    derived->formula = definition->formula;
    for (size_t i = 0; i < terms->count; i++) {
        const ModelEvent *source = &model->events.items[terms->items[i].event];
        Cost factor = terms->items[i].factor;
        derived->total += factor * source->total;
        derived->has_negative |= source->has_negative;
        for (RowKind kind = 0; kind < ROWS_KINDS; kind++) {
            for (size_t row = model_row_count(model, kind); row--;) {
                derived->costs[kind][row] += factor * source->costs[kind][row];
            }
        }
    }
    return nullptr;
}

void derive_events(Model *model) {
    TermList terms = {};
    const char *problems[MAX_EVENTS] = {};
    // A formula may use a later one, so go round until a round adds nothing.
    for (size_t known = 0; known != model->events.count;) {
        known = model->events.count;
        for (size_t i = 0; i < model->definitions.count; i++) {
            const EventDefinition *definition = &model->definitions.items[i];
            if (*definition->formula && model_find_event(model, definition->name) == NO_ID) {
                problems[i] = derive(model, definition, &terms);
            }
        }
    }
    for (size_t i = 0; i < model->definitions.count; i++) {
        const EventDefinition *definition = &model->definitions.items[i];
        Id event = model_find_event(model, definition->name);
        if (event != NO_ID) {
            model->events.items[event].description = definition->description;
        } else if (problems[i]) {
            model_remark(model, &model->warnings, "the event '%.60s' is left out: its formula %s",
                         definition->name, problems[i]);
        }
    }
    free(terms.items);
}
