#include "export/model.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>

enum { TEXT_BLOCK_SIZE = 256 << 10 };

Model *model_new(void) {
    return export_zeroed(1, sizeof(Model));
}

void model_seal(Model *model) {
    lookup_clear(&model->function_lookup);
    lookup_clear(&model->edge_lookup);
    for (size_t i = 0; i < model->site_indexes.count; i++) {
        lookup_clear(&model->site_indexes.items[i].lookup);
    }
    free(model->site_indexes.items);
    memset(&model->site_indexes, 0, sizeof model->site_indexes);
    model->latest_sited = 0;
}

static void free_rows(Model *model) {
    for (size_t event = 0; event < model->events.count; event++) {
        for (RowKind kind = 0; kind < ROWS_KINDS; kind++) {
            free(model->events.items[event].costs[kind]);
        }
    }
    free(model->events.items);
    free(model->functions.items);
    free(model->edges.items);
    free(model->calls.items);
    free(model->sites.items);
    free(model->jumps.items);
    free(model->parts.items);
    free(model->slices.items);
    model_seal(model);
}

void model_free(Model *model) {
    if (!model) {
        return;
    }
    free_rows(model);
    for (size_t i = 0; i < model->text_blocks.count; i++) {
        free(model->text_blocks.items[i]);
    }
    free(model->text_blocks.items);
    free(model->texts.items);
    free(model->definitions.items);
    free(model->warnings.items);
    free(model->notes.items);
    lookup_clear(&model->text_lookup);
    free(model);
}

const char *model_intern(Model *model, const char *text, size_t length) {
    uint64_t hash = lookup_hash_text(text, length);
    for (Probe probe = lookup_probe(&model->text_lookup, hash); lookup_next(&probe);) {
        const char *known = model->texts.items[probe.id];
        if (strncmp(known, text, length) == 0 && strnlen(known, length + 1) == length) {
            return known;
        }
    }
    if (model->text_room <= length) {
        model->text_room = length + TEXT_BLOCK_SIZE;
        model->text_free = export_resize(nullptr, model->text_room, 1);
        VECTOR_PUSH(model->text_blocks, model->text_free);
    }
    char *copy = memcpy(model->text_free, text, length);
    copy[length] = '\0';
    model->text_free += length + 1;
    model->text_room -= length + 1;
    lookup_insert(&model->text_lookup, hash, VECTOR_PUSH(model->texts, copy));
    return copy;
}

const char *model_text(Model *model, const char *text) {
    return model_intern(model, text, strlen(text));
}

void model_remark(Model *model, TextList *list, const char *format, ...) {
    Failure remark;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(remark.message, sizeof remark.message, format, arguments);
    va_end(arguments);
    VECTOR_PUSH(*list, model_text(model, remark.message));
}

const char *model_title(const Model *model) {
    const ModelPart *last = &model->parts.items[model->parts.count - 1];
    return *last->command ? last->command : basename(last->path);
}

size_t model_row_count(const Model *model, RowKind kind) {
    const size_t counts[ROWS_KINDS] = {model->functions.count, model->edges.count,
                                       model->sites.count, model->parts.count, model->slices.count};
    return counts[kind];
}

// Makes room in every column for the row that was just added.
static Id add_costs(Model *model, RowKind kind, size_t row) {
    if (row >= NO_ID - 1) {
        export_check(nullptr);
    }
    bool full = row == model->column_capacity[kind];
    if (full) {
        model->column_capacity[kind] = row ? 2 * row : 16;
    }
    for (size_t event = 0; event < model->events.count; event++) {
        Cost **column = &model->events.items[event].costs[kind];
        if (full) {
            *column = export_resize(*column, model->column_capacity[kind], sizeof(Cost));
        }
        (*column)[row] = 0;
    }
    return row;
}

Id model_find_event(const Model *model, const char *name) {
    for (Id event = 0; event < model->events.count; event++) {
        if (strcmp(model->events.items[event].name, name) == 0) {
            return event;
        }
    }
    return NO_ID;
}

bool model_event_is_time(const ModelEvent *event) {
    size_t length = strlen(event->name);
    return strcmp(event->name, "ns") == 0 ||
           (length >= 2 && strcmp(event->name + length - 2, "Ns") == 0);
}

uint64_t model_sample_cost(const Model *model, const ModelEvent *event) {
    if (model_event_is_time(event)) {
        return model->sample_period;
    }
    // gperftools counts samples, and Go samples at 100 Hz.
    return strcmp(event->name, "Hits") == 0 || strcasecmp(event->name, "samples") == 0 ? 1
           : strcmp(event->name, "cpu(ms)") == 0                                       ? 10
                                                                                       : 0;
}

Id model_event(Model *model, const char *name) {
    Id known = model_find_event(model, name);
    if (known != NO_ID || model->events.count == MAX_EVENTS) {
        return known;
    }
    ModelEvent event = {.name = name, .description = ""};
    for (RowKind kind = 0; kind < ROWS_KINDS; kind++) {
        event.costs[kind] = export_zeroed(model->column_capacity[kind], sizeof(Cost));
    }
    return VECTOR_PUSH(model->events, event);
}

Id model_function(Model *model, ModelFunction function) {
    uint64_t hash = lookup_mix(lookup_mix((uintptr_t)function.object, (uintptr_t)function.file),
                               (uintptr_t)function.name);
    for (Probe probe = lookup_probe(&model->function_lookup, hash); lookup_next(&probe);) {
        if (memcmp(&model->functions.items[probe.id], &function, sizeof function) == 0) {
            return probe.id;
        }
    }
    lookup_insert(&model->function_lookup, hash, model->functions.count);
    VECTOR_PUSH(model->calls, (ModelCalls){NO_ID, false});
    return add_costs(model, ROWS_FUNCTION, VECTOR_PUSH(model->functions, function));
}

static uint64_t hash_edge(Id caller, Id callee) {
    return lookup_mix(lookup_mix(caller, callee), 0);
}

static Id look_up_edge(Model *model, Id caller, Id callee) {
    for (Id id = model->edge_lookup.count; id < model->edges.count; id++) {
        const ModelEdge *edge = &model->edges.items[id];
        lookup_insert(&model->edge_lookup, hash_edge(edge->caller, edge->callee), id);
    }
    for (Probe probe = lookup_probe(&model->edge_lookup, hash_edge(caller, callee));
         lookup_next(&probe);) {
        const ModelEdge *edge = &model->edges.items[probe.id];
        if (edge->caller == caller && edge->callee == callee) {
            return probe.id;
        }
    }
    return NO_ID;
}

Id model_edge(Model *model, Id caller, Id callee) {
    ModelCalls *calls = model->calls.items;
    Id id = calls[callee].latest_edge_in;
    if (!calls[caller].has_edge_out) {
        calls[caller].has_edge_out = true;
        model->first_time_caller = caller;
        model->first_time_edge = model->edges.count;
        id = NO_ID;
    } else if (caller != model->first_time_caller) {
        model->first_time_caller = NO_ID;
        id = look_up_edge(model, caller, callee);
    } else if (id < model->first_time_edge) {
        id = NO_ID;
    }
    if (id == NO_ID) {
        id = add_costs(model, ROWS_EDGE, VECTOR_PUSH(model->edges, (ModelEdge){caller, callee, 0}));
        calls[callee].latest_edge_in = id;
    }
    return id;
}

static void add_saturating(uint64_t *sum, uint64_t more) {
    if (ckd_add(sum, *sum, more)) {
        *sum = UINT64_MAX;
    }
}

const ModelJump *model_jump(const Model *model, const ModelSite *site) {
    return site->kind >= SITE_JUMP ? &model->jumps.items[site->target] : nullptr;
}

static uint64_t hash_site(const ModelSite *site, const ModelJump *jump) {
    uint64_t place = (uint64_t)site->line << 2 | site->kind;
    uint64_t target = jump ? jump->address ^ (uint64_t)jump->line << 40 : site->target;
    return lookup_mix(lookup_mix(place, site->address), lookup_mix((uintptr_t)site->file, target));
}

static SiteIndex *site_index(Model *model, Id function) {
    while (model->site_indexes.count <= function) {
        VECTOR_PUSH(model->site_indexes, (SiteIndex){});
    }
    SiteIndex *index = &model->site_indexes.items[function];
    SiteIndex *latest = &model->site_indexes.items[model->latest_sited];
    if (index == latest) {
        return index;
    }
    if (!latest->came_back && latest->lookup.count) {
        latest->end = model->sites.count;
        lookup_clear(&latest->lookup);
    }
    model->latest_sited = function;
    if (!index->end) {
        index->first = model->sites.count;
    } else if (!index->came_back) {
        index->came_back = true;
        for (Id id = index->first; id < index->end; id++) {
            const ModelSite *site = &model->sites.items[id];
            lookup_insert(&index->lookup, hash_site(site, model_jump(model, site)), id);
        }
    }
    return index;
}

static bool same_jump(const ModelJump *a, const ModelJump *b) {
    return a->address == b->address && a->line == b->line && a->file == b->file;
}

Id model_site(Model *model, ModelSite site, const ModelJump *jump) {
    Lookup *lookup = &site_index(model, site.function)->lookup;
    uint64_t hash = hash_site(&site, jump);
    for (Probe probe = lookup_probe(lookup, hash); lookup_next(&probe);) {
        ModelSite *known = &model->sites.items[probe.id];
        if (known->line == site.line && known->kind == site.kind &&
            known->address == site.address && known->file == site.file &&
            (jump ? same_jump(model_jump(model, known), jump) : known->target == site.target)) {
            add_saturating(&known->count, site.count);
            if (jump) {
                add_saturating(&model->jumps.items[known->target].executed, jump->executed);
            }
            return probe.id;
        }
    }
    site.target = jump ? VECTOR_PUSH(model->jumps, *jump) : site.target;
    lookup_insert(lookup, hash, model->sites.count);
    return add_costs(model, ROWS_SITE, VECTOR_PUSH(model->sites, site));
}

Id model_add_part(Model *model, ModelPart part) {
    return add_costs(model, ROWS_PART, VECTOR_PUSH(model->parts, part));
}

Id model_add_slice(Model *model, ModelSlice slice) {
    return add_costs(model, ROWS_SLICE, VECTOR_PUSH(model->slices, slice));
}

static void carry_costs(Model *model, const Model *old, RowKind kind, Id row, Id old_row) {
    for (size_t event = 0; event < model->events.count; event++) {
        model->events.items[event].costs[kind][row] +=
            old->events.items[event].costs[kind][old_row];
    }
}

// Leaves the model with its events and texts but no rows, and returns the rows.
static Model take_rows(Model *model) {
    model_seal(model);
    Model old = *model;
    memset(&model->events, 0, sizeof model->events);
    memset(&model->functions, 0, sizeof model->functions);
    memset(&model->edges, 0, sizeof model->edges);
    memset(&model->calls, 0, sizeof model->calls);
    memset(&model->sites, 0, sizeof model->sites);
    memset(&model->jumps, 0, sizeof model->jumps);
    memset(&model->parts, 0, sizeof model->parts);
    memset(&model->slices, 0, sizeof model->slices);
    memset(model->column_capacity, 0, sizeof model->column_capacity);
    for (size_t i = 0; i < old.events.count; i++) {
        ModelEvent event = old.events.items[i];
        for (RowKind kind = 0; kind < ROWS_KINDS; kind++) {
            event.costs[kind] = export_zeroed(0, sizeof(Cost));
        }
        VECTOR_PUSH(model->events, event);
    }
    return old;
}

Id *model_regroup(Model *model, const ModelFunction *identities) {
    Model old = take_rows(model);
    Id *renamed = export_zeroed(old.functions.count, sizeof *renamed);
    for (Id row = 0; row < old.functions.count; row++) {
        renamed[row] = identities[row].name ? model_function(model, identities[row]) : NO_ID;
        if (renamed[row] != NO_ID) {
            carry_costs(model, &old, ROWS_FUNCTION, renamed[row], row);
        }
    }
    for (Id row = 0; row < old.edges.count; row++) {
        ModelEdge edge = old.edges.items[row];
        if (renamed[edge.caller] != NO_ID && renamed[edge.callee] != NO_ID) {
            Id merged = model_edge(model, renamed[edge.caller], renamed[edge.callee]);
            model->edges.items[merged].calls += edge.calls;
            carry_costs(model, &old, ROWS_EDGE, merged, row);
        }
    }
    for (Id row = 0; row < old.sites.count; row++) {
        ModelSite site = old.sites.items[row];
        site.function = renamed[site.function];
        if (site.kind == SITE_CALL) {
            site.target = renamed[site.target];
            // A call to a dropped function becomes the cost of the calling line.
            if (site.target == NO_ID) {
                site.kind = SITE_COST;
                site.target = site.count = 0;
            }
        }
        if (site.function != NO_ID) {
            Id merged = model_site(model, site, model_jump(&old, &site));
            carry_costs(model, &old, ROWS_SITE, merged, row);
        }
    }
    for (Id row = 0; row < old.parts.count; row++) {
        carry_costs(model, &old, ROWS_PART, model_add_part(model, old.parts.items[row]), row);
    }
    for (Id row = 0; row < old.slices.count; row++) {
        ModelSlice slice = {old.slices.items[row].part, renamed[old.slices.items[row].function]};
        if (slice.function != NO_ID) {
            carry_costs(model, &old, ROWS_SLICE, model_add_slice(model, slice), row);
        }
    }
    free_rows(&old);
    model_seal(model);
    return renamed;
}
