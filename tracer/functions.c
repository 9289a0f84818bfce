#include "tracer/functions.h"

#include "tracer/text.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    TracerLink link;
    TracedFunction function;
} Description;

typedef struct {
    TracerLink link;
    const char *text;
    uint32_t claims;
} TakenName;

static uint64_t hash_string(uint64_t hash, const char *text) {
    return tracer_hash_text(hash, text, strlen(text));
}

static uint64_t hash_description(const QuernFunctionInfo *info) {
    uint64_t hash = hash_string(hash_string(info->line, info->name), info->file);
    for (size_t index = 0; index < info->cost_count; index++) {
        const QuernStaticCost *cost = &info->costs[index];
        hash = tracer_hash(hash, (uint64_t)cost->line << 32 | cost->amount);
        hash = tracer_hash(hash, (uint64_t)cost->counter << 32 | cost->event);
    }
    for (uint32_t site = 0; site < info->site_count; site++) {
        hash = tracer_hash(hash, info->site_lines[site]);
    }
    return hash;
}

static bool same_cost(const QuernStaticCost *left, const QuernStaticCost *right) {
    return left->counter == right->counter && left->line == right->line &&
           left->event == right->event && left->amount == right->amount &&
           left->callee == right->callee && left->counts_call == right->counts_call;
}

static bool same_description(const QuernFunctionInfo *left, const QuernFunctionInfo *right) {
    bool same = left->line == right->line && left->counter_count == right->counter_count &&
                left->cost_count == right->cost_count && left->site_count == right->site_count &&
                left->calls_back == right->calls_back && strcmp(left->name, right->name) == 0 &&
                strcmp(left->file, right->file) == 0 && strcmp(left->object, right->object) == 0;
    for (size_t index = 0; same && index < left->cost_count; index++) {
        same = same_cost(&left->costs[index], &right->costs[index]);
    }
    for (uint32_t site = 0; same && site < left->site_count; site++) {
        same = left->site_lines[site] == right->site_lines[site];
    }
    return same;
}

// Claims the name in the scratch buffer. The first to do so gets 1.
static uint32_t claim_name(FunctionSet *set) {
    const char *text = set->scratch.data;
    uint64_t hash = hash_string(0, text);
    for (TracerLink *link = tracer_table_chain(&set->taken_names, hash); link; link = link->next) {
        TakenName *taken = (TakenName *)link;
        if (link->hash == hash && strcmp(taken->text, text) == 0) {
            return ++taken->claims;
        }
    }
    TakenName *taken = tracer_arena_allocate(&set->arena, sizeof *taken);
    taken->text = tracer_arena_string(&set->arena, text);
    tracer_table_insert(&set->taken_names, &taken->link, hash);
    return taken->claims = 1;
}

static void append_number(TracerBuffer *buffer, const char *before, uint32_t number,
                          const char *after) {
    enum { ROOM = 32 };
    char *end = tracer_buffer_reserve(buffer, ROOM);
    buffer->size += snprintf(end, ROOM, "%s%u%s", before, number, after);
}

// A guest's own main gets the name from the host, if no part has been written with it.
static bool takes_name_from_host(FunctionSet *set) {
    if (!set->host || set->profile->write_count || strcmp(set->scratch.data, "main") != 0) {
        return false;
    }
    FlatName *written = &set->host->name.flat->name;
    written->text = set->host->info.name;
    written->length = strlen(written->text);
    set->host = nullptr;
    return true;
}

// Gives `name` the text in the scratch buffer, or else "TEXT [FILE:LINE]", "TEXT [FILE:LINE] #2".
static void give_name(FunctionSet *set, TracedName *name, TracedFunction *function) {
    const QuernFunctionInfo *info = &function->info;
    if (!takes_name_from_host(set) && claim_name(set) > 1) {
        const char *slash = strrchr(info->file, '/');
        memcpy(tracer_buffer_push(&set->scratch, 2), " [", 2);
        tracer_escape(&set->scratch, slash ? slash + 1 : info->file);
        append_number(&set->scratch, ":", info->line, "]");
        for (uint32_t claims; (claims = claim_name(set)) > 1;) {
            append_number(&set->scratch, " #", claims, "");
        }
    }
    name->function = function;
    name->flat = flat_profile_function(set->profile, info->object, info->file, set->scratch.data);
}

static void copy_description(FunctionSet *set, TracedFunction *function,
                             const QuernFunctionInfo *info) {
    TracerArena *arena = &set->arena;
    function->info = *info;
    function->info.name = tracer_arena_string(arena, info->name);
    function->info.file = tracer_arena_string(arena, info->file);
    function->info.object = tracer_arena_string(arena, info->object);
    function->info.costs =
        tracer_arena_copy(arena, info->costs, info->cost_count * sizeof *info->costs);
    function->info.site_lines =
        tracer_arena_copy(arena, info->site_lines, info->site_count * sizeof *info->site_lines);
}

static void index_costs(FunctionSet *set, TracedFunction *function) {
    const QuernFunctionInfo *info = &function->info;
    function->first_cost =
        tracer_arena_allocate(&set->arena, (info->counter_count + 1) * sizeof(uint32_t));
    uint32_t index = 0;
    for (uint32_t counter = 0; counter < info->counter_count; counter++) {
        for (; index < info->cost_count && info->costs[index].counter == counter; index++) {
            TracedFunction *leaf = traced(info->costs[index].callee);
            if (leaf) {
                leaf->is_leaf = true;
                function->has_toggling_leaf |= (leaf->rules & RULE_TOGGLE_COLLECT) != 0;
            }
        }
        function->first_cost[counter + 1] = index;
    }
}

TracedFunction *function_set_intern(FunctionSet *set, const QuernFunctionInfo *given) {
    QuernFunctionInfo info = *given;
    info.name = info.name && *info.name ? info.name : "???";
    info.file = info.file ? info.file : "";
    info.object = info.object ? info.object : "";
    uint64_t hash = hash_description(&info);
    for (TracerLink *link = tracer_table_chain(&set->descriptions, hash); link; link = link->next) {
        TracedFunction *known = &((Description *)link)->function;
        if (link->hash == hash && same_description(&known->info, &info)) {
            return known;
        }
    }
    Description *description = tracer_arena_allocate(&set->arena, sizeof *description);
    tracer_table_insert(&set->descriptions, &description->link, hash);
    TracedFunction *function = &description->function;
    copy_description(set, function, &info);
    index_costs(set, function);

    set->scratch.size = 0;
    tracer_escape(&set->scratch, info.is_host && !set->has_host ? "main" : info.name);
    give_name(set, &function->name, function);
    function->name.level = 1;
    if (!info.is_host) {
        function->rules = tracer_options_match(set->options, info.name) |
                          tracer_options_match(set->options, function->name.flat->name.text);
    } else if (!set->has_host) {
        set->has_host = true;
        set->host = strcmp(function->name.flat->name.text, "main") == 0 ? function : nullptr;
    }
    function->head = (QuernFunction){
        .id = set->descriptions.count,
        .counter_count = info.counter_count,
        .site_count = info.site_count,
        .watched = function->rules & (RULE_DUMP_BEFORE | RULE_DUMP_AFTER | RULE_ZERO_BEFORE),
    };
    return function;
}

TracedName *function_set_deeper_name(FunctionSet *set, TracedName *name) {
    if (!name->deeper) {
        TracedName *deeper = tracer_arena_allocate(&set->arena, sizeof *deeper);
        deeper->level = name->level + 1;
        set->scratch.size = 0;
        tracer_escape(&set->scratch, name->function->name.flat->name.text);
        append_number(&set->scratch, "'", deeper->level, "");
        give_name(set, deeper, name->function);
        name->deeper = deeper;
    }
    return name->deeper;
}

void function_set_free(FunctionSet *set) {
    tracer_table_free(&set->descriptions);
    tracer_table_free(&set->taken_names);
    tracer_buffer_free(&set->scratch);
    tracer_arena_free(&set->arena);
}
