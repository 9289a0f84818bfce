#include "tracer/native/harvest.h"

#include "tracer/native/cache.h"
#include "tracer/native/lines.h"
#include "tracer/native/settings.h"
#include "tracer/native/shadow.h"

#include <stdio.h>
#include <stdlib.h>

#define UNKNOWN_FILE "???"
#define GENERATED_OBJECT "[generated]"

typedef struct {
    FlatProfile *profile;
    Bank *bank;
    Index known; // Functions and files of the profile, by the address of what they stand for.
    const Context *last_context;
    FlatFunction *last_function;
} Harvest;

uint64_t harvested_blocks;

// ---- Names and positions ----

// A perf map may name code only after it has run.
static const Label *label_of(Place place) {
    return place.label || place.object ? place.label : label_at(place.address);
}

static SourceLine line_of(Place place) {
    if (place.object) {
        return source_line(place.object, place.address);
    }
    const Label *label = label_of(place);
    return (SourceLine){label ? label->file : nullptr, label ? label->line : 0, UINT64_MAX};
}

static FlatPosition position_for(Harvest *work, Place place, SourceLine line) {
    FlatName *file = line.file ? index_get(&work->known, (uintptr_t)line.file, 0) : nullptr;
    if (line.file && !file) {
        file = flat_profile_file(work->profile, line.file);
        index_put(&work->known, (uintptr_t)line.file, 0, file);
    }
    return (FlatPosition){file, place.address - (place.object ? place.object->bias : 0), line.line};
}

static FlatPosition position_of(Harvest *work, Place place) {
    return position_for(work, place, line_of(place));
}

static const char *present_name(Function *function) {
    const Label *label = label_of(function->entry);
    return label ? label->name : function_name(function);
}

// "f'2'caller'grandcaller", to free.
static char *context_name(const Context *context) {
    const char *own = present_name(context->function);
    char *name =
        context->level > 1 ? format_text("%s'%u", own, context->level) : format_text("%s", own);
    const Callers *caller = context->callers;
    for (uint32_t shown = 0; caller && shown < context->function->callers; shown++) {
        char *longer = format_text("%s'%s", name, present_name(caller->function));
        free(name);
        name = longer;
        caller = caller->next;
    }
    return name;
}

static FlatFunction *add_function(Harvest *work, Place entry, const char *name) {
    const char *file = line_of(entry).file;
    return flat_profile_function(work->profile,
                                 entry.object ? entry.object->path : GENERATED_OBJECT,
                                 file ? file : UNKNOWN_FILE, name);
}

static FlatFunction *function_of(Harvest *work, const Context *context) {
    if (context == work->last_context) {
        return work->last_function;
    }
    FlatFunction *function = index_get(&work->known, (uintptr_t)context, 0);
    if (!function) {
        char *name = context_name(context);
        function = add_function(work, context->function->entry, name);
        free(name);
        index_put(&work->known, (uintptr_t)context, 0, function);
    }
    work->last_context = context;
    return work->last_function = function;
}

// Generated code that was named late may not belong to the function that it ran as.
static FlatFunction *function_of_block(Harvest *work, const Block *block) {
    const Label *label = label_of(block->place);
    if (label && strcmp(label->name, present_name(block->context->function)) != 0) {
        return add_function(work, block->place, label->name);
    }
    return function_of(work, block->context);
}

// ---- Rows ----

static void add_cost(Harvest *work, FlatFunction *function, FlatPosition position, uint64_t cost) {
    *flat_profile_open(work->profile, flat_profile_cost(work->profile, function, position)) += cost;
}

static void add_instructions(Harvest *work, const Block *block, uint64_t runs) {
    const Site *charged = block->context->skipped_from;
    if (charged) {
        add_cost(work, function_of(work, charged->context), position_of(work, charged->place),
                 runs * (block->count + block->folded));
        return;
    }
    FlatFunction *function = function_of_block(work, block);
    Place place = block->place;
    for (unsigned index = 0; index < block->count;) {
        SourceLine line = line_of(place);
        FlatPosition position = position_for(work, place, line);
        unsigned first = index;
        do {
            place.address += block->lengths[index++];
        } while (index < block->count && place.address < line.end && !settings.dump_instructions);
        unsigned folded = index == block->count ? block->folded : 0;
        add_cost(work, function, position, runs * (index - first + folded));
    }
}

static FlatTarget *jump_row(Harvest *work, const Block *block, FlatRowKind kind, Place from) {
    FlatFunction *function = function_of_block(work, block);
    Place to = from;
    to.address = block->target;
    FlatRow *row = flat_profile_edge(work->profile, kind, function, position_of(work, from),
                                     function, position_of(work, to));
    flat_profile_open(work->profile, row);
    return row->target;
}

static void add_block(Harvest *work, const Block *block, uint64_t runs) {
    if (block->count) {
        add_instructions(work, block, runs);
    }
    if (!settings.collect_jumps || block->context->skipped_from) {
        return;
    }
    if (block->kind == BLOCK_BRANCH) {
        jump_row(work, block, FLAT_BRANCH, block_last_place(block))->executed += runs;
    } else if (block->kind == BLOCK_TAKEN || block->kind == BLOCK_JUMP) {
        FlatRowKind kind = block->kind == BLOCK_TAKEN ? FLAT_BRANCH : FLAT_JUMP;
        jump_row(work, block, kind, block->place)->count += runs;
    }
}

static void add_call(Harvest *work, const Call *call, uint64_t count, uint64_t cost) {
    const Site *site = call->site->context->skipped_from;
    site = site ? site : call->site;
    Place target = call->callee->function->entry;
    target.address = call->target;
    FlatFunction *caller = function_of(work, site->context);
    FlatRow *row =
        flat_profile_edge(work->profile, FLAT_CALL, caller, position_of(work, site->place),
                          function_of(work, call->callee), position_of(work, target));
    *flat_profile_open(work->profile, row) += cost;
    row->target->count += count;
}

static void read_counters(Harvest *work) {
    uint64_t *runs = bank_counter(work->bank, BANK_BLOCKS);
    for (uint32_t index = 0; index < block_count; index++) {
        if (!runs[index]) {
            continue;
        }
        harvested_blocks += blocks[index].kind <= BLOCK_BRANCH ? runs[index] : 0;
        if (work->profile) {
            add_block(work, &blocks[index], runs[index]);
        }
        runs[index] = 0;
    }
    uint64_t *pair = bank_counter(work->bank, BANK_CALLS);
    for (uint32_t id = 0; id < call_count; id++, pair += 2) {
        if (!pair[0] && !pair[1]) {
            continue;
        }
        if (work->profile) {
            add_call(work, &calls[id], pair[0], pair[1]);
        }
        pair[0] = pair[1] = 0;
    }
}

void harvest(Account *account, FlatProfile *profile) {
    Harvest work = {.profile = profile, .bank = account->bank};
    Thread *thread = account->thread;
    bool has_open_calls = thread && thread->bank == account->bank;
    if (has_open_calls) {
        shadow_close_all(thread);
    }
    read_counters(&work);
    if (has_open_calls) {
        shadow_open_all(thread);
    }
    index_clear(&work.known);
}

// Callgrind lists only the conditional jumps that were taken.
void harvest_finish(FlatProfile *profile) {
    for (FlatFunction *function = profile->first_open; function && settings.collect_jumps;
         function = function->next_open) {
        for (FlatRow *row = function->first_open; row; row = row->next_open) {
            if (row->kind == FLAT_BRANCH && !row->target->count) {
                row->target->executed = 0;
            }
        }
    }
}
