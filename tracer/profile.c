#include "tracer/profile.h"

#include "tracer/text.h"

#include <string.h>

FlatProfile *flat_profile_new(const QuernEventName *events, size_t event_count,
                              bool has_addresses) {
    TracerArena arena = {};
    FlatProfile *profile = tracer_arena_allocate(&arena, sizeof *profile);
    profile->events = tracer_arena_allocate(&arena, event_count * sizeof *events);
    for (size_t event = 0; event < event_count; event++) {
        profile->events[event].name = tracer_arena_string(&arena, events[event].name);
        if (events[event].description) {
            profile->events[event].description =
                tracer_arena_string(&arena, events[event].description);
        }
    }
    profile->totals = tracer_arena_allocate(&arena, event_count * sizeof(uint64_t));
    profile->event_count = event_count;
    profile->has_addresses = has_addresses;
    profile->arena = arena;
    return profile;
}

void flat_profile_free(FlatProfile *profile) {
    if (!profile) {
        return;
    }
    tracer_table_free(&profile->objects);
    tracer_table_free(&profile->files);
    tracer_table_free(&profile->functions);
    tracer_table_free(&profile->rows);
    tracer_buffer_free(&profile->scratch);
    tracer_buffer_free(&profile->unwritten);
    tracer_arena_free(&profile->arena);
}

// The result points into the scratch buffer.
static FlatName escaped_name(FlatProfile *profile, const char *text, uint64_t seed) {
    profile->scratch.size = 0;
    tracer_escape(&profile->scratch, text ? text : "");
    FlatName name = {.text = profile->scratch.data, .length = profile->scratch.size};
    name.link.hash = tracer_hash_text(seed, name.text, name.length);
    return name;
}

static bool same_name(const FlatName *left, const FlatName *right) {
    return left->link.hash == right->link.hash && strcmp(left->text, right->text) == 0;
}

static void *add_name(FlatProfile *profile, TracerTable *table, const FlatName *wanted,
                      size_t size) {
    FlatName *name = tracer_arena_allocate(&profile->arena, size);
    name->text = tracer_arena_string(&profile->arena, wanted->text);
    name->length = wanted->length;
    name->id = table->count + 1;
    tracer_table_insert(table, &name->link, wanted->link.hash);
    return name;
}

static FlatName *intern(FlatProfile *profile, TracerTable *table, const char *text) {
    FlatName wanted = escaped_name(profile, text, 0);
    for (TracerLink *link = tracer_table_chain(table, wanted.link.hash); link; link = link->next) {
        if (same_name((FlatName *)link, &wanted)) {
            return (FlatName *)link;
        }
    }
    return add_name(profile, table, &wanted, sizeof(FlatName));
}

FlatName *flat_profile_file(FlatProfile *profile, const char *file) {
    return intern(profile, &profile->files, file);
}

FlatFunction *flat_profile_function(FlatProfile *profile, const char *object, const char *file,
                                    const char *name) {
    FlatName *object_name = intern(profile, &profile->objects, object);
    FlatName *file_name = flat_profile_file(profile, file);
    FlatName wanted = escaped_name(profile, name && *name ? name : "???",
                                   tracer_hash(object_name->link.hash, file_name->id));
    TracerLink *link = tracer_table_chain(&profile->functions, wanted.link.hash);
    for (; link; link = link->next) {
        FlatFunction *function = (FlatFunction *)link;
        if (same_name(&function->name, &wanted) && function->object == object_name &&
            function->file == file_name) {
            return function;
        }
    }
    FlatFunction *function = add_name(profile, &profile->functions, &wanted, sizeof *function);
    function->object = object_name;
    function->file = file_name;
    return function;
}

static FlatPosition normal_position(const FlatProfile *profile, const FlatFunction *function,
                                    FlatPosition position) {
    return (FlatPosition){position.file ? position.file : function->file,
                          profile->has_addresses ? position.address : 0, position.line};
}

static uint64_t hash_place(uint64_t hash, const FlatFunction *function, FlatPosition position) {
    hash = tracer_hash(hash, (uint64_t)function->name.id << 32 | position.line);
    return tracer_hash(hash, position.address ^ (uint64_t)position.file->id << 40);
}

static bool same_position(FlatPosition left, FlatPosition right) {
    return left.line == right.line && left.address == right.address && left.file == right.file;
}

static FlatRow *find_row(FlatProfile *profile, FlatRowKind kind, FlatFunction *function,
                         FlatPosition position, const FlatTarget *target) {
    position = normal_position(profile, function, position);
    uint64_t hash = hash_place(kind, function, position);
    if (target) {
        hash = hash_place(hash, target->function, target->position);
    }
    for (TracerLink *link = tracer_table_chain(&profile->rows, hash); link; link = link->next) {
        FlatRow *row = (FlatRow *)link;
        if (link->hash == hash && row->kind == kind && row->function == function &&
            same_position(row->position, position) &&
            (!target || (row->target->function == target->function &&
                         same_position(row->target->position, target->position)))) {
            return row;
        }
    }
    FlatRow *row = tracer_arena_allocate(&profile->arena,
                                         sizeof *row + profile->event_count * sizeof(uint64_t));
    row->kind = kind;
    row->function = function;
    row->position = position;
    if (target) {
        row->target = tracer_arena_copy(&profile->arena, target, sizeof *target);
    }
    tracer_table_insert(&profile->rows, &row->link, hash);
    return row;
}

FlatRow *flat_profile_cost(FlatProfile *profile, FlatFunction *function, FlatPosition position) {
    return find_row(profile, FLAT_COST, function, position, nullptr);
}

FlatRow *flat_profile_edge(FlatProfile *profile, FlatRowKind kind, FlatFunction *function,
                           FlatPosition position, FlatFunction *target_function,
                           FlatPosition target) {
    FlatTarget wanted = {.function = target_function,
                         .position = normal_position(profile, target_function, target)};
    return find_row(profile, kind, function, position, &wanted);
}

void flat_profile_open_slow(FlatProfile *profile, FlatRow *row) {
    FlatFunction *function = row->function;
    row->open = true;
    row->next_open = nullptr;
    if (function->first_open) {
        function->last_open->next_open = row;
    } else {
        function->first_open = row;
        function->next_open = nullptr;
        *(profile->first_open ? &profile->last_open->next_open : &profile->first_open) = function;
        profile->last_open = function;
    }
    function->last_open = row;
}

void flat_profile_add_totals(const FlatProfile *profile, uint64_t *totals) {
    for (FlatFunction *function = profile->first_open; function; function = function->next_open) {
        for (FlatRow *row = function->first_open; row; row = row->next_open) {
            for (size_t event = 0; !row->target && event < profile->event_count; event++) {
                totals[event] += row->costs[event];
            }
        }
    }
}

void flat_profile_clear(FlatProfile *profile) {
    for (FlatFunction *function = profile->first_open; function; function = function->next_open) {
        for (FlatRow *row = function->first_open; row; row = row->next_open) {
            row->open = false;
            memset(row->costs, 0, profile->event_count * sizeof(uint64_t));
            if (row->target) {
                row->target->count = row->target->executed = 0;
            }
        }
        function->first_open = nullptr;
    }
    profile->first_open = nullptr;
}
