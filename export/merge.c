#include "export/merge.h"

#include "tracer/writer.h"

#include <inttypes.h>

typedef struct {
    const Model *model;
    IdList events;        // those that are counted; the rest are written as their formulas
    FlatProfile *profile; // holds only the names: rows go straight to the writer
    FlatFunction **functions;
    FlatPosition *entries; // by function: its first position, which calls to it name
    const char *latest_file;
    FlatName *latest_name;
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

// Neighbouring sites nearly always share their file.
static FlatPosition position_in(Merger *merger, const char *file, uint64_t address, uint32_t line) {
    if (file != merger->latest_file) {
        merger->latest_file = file;
        merger->latest_name = flat_profile_file(merger->profile, file);
    }
    return (FlatPosition){merger->latest_name, address, line};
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
            merger->entries[site->function] = (FlatPosition){nullptr, site->address, site->line};
        }
    }
}

static void write_site(Merger *merger, PartWriter *writer, FlatRow *row, Id id) {
    static const FlatRowKind kinds[] = {[SITE_COST] = FLAT_COST,
                                        [SITE_CALL] = FLAT_CALL,
                                        [SITE_JUMP] = FLAT_JUMP,
                                        [SITE_BRANCH] = FLAT_BRANCH};
    const Model *model = merger->model;
    const ModelSite *site = &model->sites.items[id];
    const ModelJump *jump = model_jump(model, site);
    row->kind = kinds[site->kind];
    row->function = merger->functions[site->function];
    row->position = position_in(merger, site->file, site->address, site->line);
    FlatTarget target = {row->function, .count = site->count};
    if (jump) {
        target.position = position_in(merger, jump->file, jump->address, jump->line);
        target.executed = jump->executed;
    } else if (site->kind == SITE_CALL) {
        target.function = merger->functions[site->target];
        target.position = merger->entries[site->target];
    }
    row->target = site->kind == SITE_COST ? nullptr : &target;
    for (size_t i = 0; i < merger->events.count; i++) {
        row->costs[i] = (uint64_t)model->events.items[merger->events.items[i]].costs[ROWS_SITE][id];
    }
    callgrind_write_row(writer, row);
    row->target = nullptr;
}

// Function by function, each one's sites in the order in which they were read.
static void write_sites(Merger *merger, PartWriter *writer) {
    const Model *model = merger->model;
    Id *first = export_no_ids(model->functions.count), *next = export_no_ids(model->sites.count);
    for (size_t id = model->sites.count; id--;) {
        next[id] = first[model->sites.items[id].function];
        first[model->sites.items[id].function] = id;
    }
    FlatRow *row = export_zeroed(1, sizeof *row + merger->events.count * sizeof *row->costs);
    for (Id function = 0; function < model->functions.count && !writer->failed; function++) {
        for (Id id = first[function]; id != NO_ID; id = next[id]) {
            write_site(merger, writer, row, id);
        }
    }
    free(row);
    free(first);
    free(next);
}

static const char *text_or_null(const char *text) {
    return *text ? text : nullptr;
}

static const char *common_command(const Model *model) {
    for (size_t i = 1; i < model->parts.count; i++) {
        if (model->parts.items[i].command != model->parts.items[0].command) {
            return nullptr;
        }
    }
    return text_or_null(model->parts.items[0].command);
}

static bool write_to_stream(void *stream, const char *bytes, size_t size) {
    return fwrite(bytes, 1, size, stream) == size;
}

static void write_part(Merger *merger, FILE *stream) {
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
        const ModelEvent *event = &model->events.items[merger->events.items[i]];
        signed_events[i] = event->has_negative;
        merger->profile->totals[i] = (uint64_t)event->total;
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
    PartWriter writer = callgrind_begin_part(merger->profile, &header, write_to_stream, stream);
    write_sites(merger, &writer);
    callgrind_end_part(&writer);
}

bool write_merged(const Model *model, FILE *stream, Failure *failure) {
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
        write_part(&merger, stream);
        flat_profile_free(merger.profile);
    }
    free(merger.events.items);
    free(merger.functions);
    free(merger.entries);
    return done;
}
