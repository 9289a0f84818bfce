#include "export/merge.h"

#include "tracer/output.h"

#include <errno.h>
#include <inttypes.h>

typedef struct {
    const Model *model;
    IdList events; // those that are counted; the rest are written as their formulas
    FlatProfile *profile;
    FlatFunction **functions;
    FlatPosition *entries; // by function: its first position, which calls to it name
} Merger;

static bool fits(const ModelEvent *event, Cost cost) {
    return event->has_negative ? cost == (int64_t)cost : cost == (uint64_t)cost;
}

static bool check_ranges(const Merger *merger, Failure *failure) {
    const Model *model = merger->model;
    for (size_t i = 0; i < merger->events.count; i++) {
        const ModelEvent *event = &model->events.items[merger->events.items[i]];
        bool fit = fits(event, event->total);
        for (Id id = 0; fit && id < model->sites.count; id++) {
            fit = fits(event, event->costs[ROWS_SITE][id]);
        }
        if (!fit) {
            return export_fail(failure, "the sums of '%s' do not fit in 64 bits", event->name);
        }
    }
    for (Id id = 0; id < model->edges.count; id++) {
        if (model->edges.items[id].calls > UINT64_MAX) {
            return export_fail(failure, "the calls to '%.200s' do not fit in 64 bits",
                               model->functions.items[model->edges.items[id].callee].name);
        }
    }
    return true;
}

static FlatPosition position_in(const Merger *merger, const char *file, uint64_t address,
                                uint32_t line) {
    return (FlatPosition){flat_profile_file(merger->profile, file), address, line};
}

static void add_functions(Merger *merger) {
    const Model *model = merger->model;
    merger->functions = export_zeroed(model->functions.count, sizeof *merger->functions);
    merger->entries = export_zeroed(model->functions.count, sizeof *merger->entries);
    for (Id id = 0; id < model->functions.count; id++) {
        const ModelFunction *function = &model->functions.items[id];
        merger->functions[id] = flat_profile_function(merger->profile, function->object,
                                                      function->file, function->name);
    }
    for (size_t id = model->sites.count; id--;) {
        const ModelSite *site = &model->sites.items[id];
        if (site->file == model->functions.items[site->function].file) {
            merger->entries[site->function] = (FlatPosition){NULL, site->address, site->line};
        }
    }
}

static void add_site(const Merger *merger, Id id) {
    const Model *model = merger->model;
    const ModelSite *site = &model->sites.items[id];
    FlatProfile *profile = merger->profile;
    FlatFunction *function = merger->functions[site->function];
    FlatPosition position = {NULL, site->address, site->line};
    if (site->file != model->functions.items[site->function].file) {
        position.file = flat_profile_file(profile, site->file);
    }
    FlatRow *row;
    if (site->kind == SITE_COST) {
        row = flat_profile_cost(profile, function, position);
    } else if (site->kind == SITE_CALL) {
        row = flat_profile_edge(profile, FLAT_CALL, function, position,
                                merger->functions[site->target], merger->entries[site->target]);
    } else {
        row = flat_profile_edge(
            profile, site->kind == SITE_JUMP ? FLAT_JUMP : FLAT_BRANCH, function, position,
            function, position_in(merger, site->target_file, site->target, site->target_line));
    }
    uint64_t *costs = flat_profile_open(profile, row);
    for (size_t i = 0; i < merger->events.count; i++) {
        costs[i] += (uint64_t)model->events.items[merger->events.items[i]].costs[ROWS_SITE][id];
    }
    if (row->target) {
        row->target->count += site->count;
        row->target->executed += site->executed;
    }
}

static const char *text_or_null(const char *text) {
    return *text ? text : NULL;
}

static const char *common_command(const Model *model) {
    for (size_t i = 1; i < model->parts.count; i++) {
        if (model->parts.items[i].command != model->parts.items[0].command) {
            return NULL;
        }
    }
    return text_or_null(model->parts.items[0].command);
}

static bool write_to_stream(void *stream, const char *bytes, size_t size) {
    return fwrite(bytes, 1, size, stream) == size;
}

static bool write_part(const Merger *merger, const char *path, FILE *stream, Failure *failure) {
    const Model *model = merger->model;
    PartFormula formulas[MAX_EVENTS];
    bool signed_events[MAX_EVENTS];
    const char *descriptions[2];
    char trigger[48], period[48];
    snprintf(trigger, sizeof trigger, "Merge of %zu part%s", model->parts.count,
             model->parts.count == 1 ? "" : "s");
    snprintf(period, sizeof period, "Sample period: %" PRIu64 " ns", model->sample_period);
    PartHeader header = {.command = common_command(model),
                         .trigger = trigger,
                         .descriptions = descriptions,
                         .formulas = formulas,
                         .signed_events = signed_events};
    for (size_t i = 0; i < merger->events.count; i++) {
        signed_events[i] = model->events.items[merger->events.items[i]].has_negative;
    }
    if (model->sample_period) {
        descriptions[header.description_count++] = period;
    }
    if (model->incomplete) {
        descriptions[header.description_count++] = INCOMPLETE_DESCRIPTION;
    }
    for (size_t i = 0; i < model->events.count; i++) {
        const ModelEvent *event = &model->events.items[i];
        if (event->formula) {
            formulas[header.formula_count++] =
                (PartFormula){event->name, event->formula, text_or_null(event->description)};
        }
    }
    if (!path) {
        return callgrind_write_part(merger->profile, &header, write_to_stream, stream) ||
               export_fail(failure, "cannot write the profile: %s", strerror(errno));
    }
    QuernError error;
    return trace_output_write_file(path, merger->profile, &header, &error) ||
           export_fail(failure, "%s", error.message);
}

bool write_merged(const Model *model, const char *path, FILE *stream, Failure *failure) {
    Merger merger = {.model = model};
    QuernEventName names[MAX_EVENTS];
    for (Id id = 0; id < model->events.count; id++) {
        const ModelEvent *event = &model->events.items[id];
        if (!event->formula) {
            names[VECTOR_PUSH(merger.events, id)] =
                (QuernEventName){event->name, text_or_null(event->description)};
        }
    }
    bool done = check_ranges(&merger, failure);
    if (done) {
        merger.profile = flat_profile_new(names, merger.events.count, model->has_addresses);
        add_functions(&merger);
        for (Id id = 0; id < model->sites.count; id++) {
            add_site(&merger, id);
        }
        done = write_part(&merger, path, stream, failure);
        flat_profile_free(merger.profile);
    }
    free(merger.events.items);
    free(merger.functions);
    free(merger.entries);
    return done;
}
