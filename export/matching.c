// Matching goes in rounds, from the strictest likeness to the loosest. A round pairs functions
// that share a key, where both sides have as many of them, so no match is a guess among several.
#include "export/matching.h"

#include "export/names.h"

typedef enum { NAME_WITH_LINES, NAME_EXACT, NAME_ACROSS_BUILDS } NameForm;
typedef enum { PLACE_WHOLE, PLACE_LAST_PARTS, PLACE_FILE, PLACE_OBJECT, PLACE_ANY } PlaceForm;

typedef struct {
    NameForm name;
    PlaceForm place;
    bool by_calls;
    bool in_order; // several with one key are paired in the order of their lines
} Round;

static const Round rounds[] = {
    // First, since a function that moves may take the very name that its neighbour had.
    {NAME_WITH_LINES, PLACE_FILE, false, true},    {NAME_EXACT, PLACE_WHOLE, false, false},
    {NAME_EXACT, PLACE_LAST_PARTS, false, false},  {NAME_EXACT, PLACE_FILE, false, false},
    {NAME_EXACT, PLACE_OBJECT, false, false},      {NAME_ACROSS_BUILDS, PLACE_FILE, false, true},
    {NAME_ACROSS_BUILDS, PLACE_FILE, true, true},  {NAME_EXACT, PLACE_ANY, false, false},
    {NAME_ACROSS_BUILDS, PLACE_ANY, false, false}, {NAME_ACROSS_BUILDS, PLACE_ANY, true, true},
};

typedef struct {
    uint64_t key; // 64 bits of hash stand for the texts
    const ModelFunction *function;
    Id id, side;
} Candidate;

static uint64_t add_text(uint64_t key, const char *text) {
    return lookup_mix(key, lookup_hash_text(text, strlen(text)));
}

// False if the function takes no part in the round.
static bool find_key(const Round *round, const Analysis *analysis, Id id, uint64_t *key) {
    const ModelFunction *function = &analysis->model->functions.items[id];
    char *name = round->name == NAME_EXACT        ? nullptr
                 : round->name == NAME_WITH_LINES ? name_without_lines(function->name)
                                                  : name_across_builds(function->name);
    // A name may hold its own file's, as "main chunk [old.lua]" does.
    const char *file = name_of_path(function->file);
    char *mention =
        round->name == NAME_ACROSS_BUILDS && strchr(file, '.') ? strstr(name, file) : nullptr;
    if (mention) {
        memmove(mention, mention + strlen(file), strlen(mention + strlen(file)) + 1);
    }
    bool takes_part = round->name != NAME_WITH_LINES || strcmp(name, function->name) != 0;
    *key =
        add_text(round->by_calls ? (uint64_t)analysis->calls[id] : 0, name ? name : function->name);
    free(name);
    if (round->place == PLACE_WHOLE) {
        *key = add_text(add_text(*key, function->file), function->object);
    }
    if (round->place == PLACE_LAST_PARTS || round->place == PLACE_FILE) {
        *key = add_text(*key, name_of_path(function->file));
    }
    if (round->place == PLACE_LAST_PARTS || round->place == PLACE_OBJECT) {
        *key = add_text(*key, name_of_path(function->object));
    }
    return takes_part;
}

static int compare_candidates(const void *left, const void *right, void *) {
    const Candidate *a = left, *b = right;
    if (a->key != b->key || a->side != b->side) {
        return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->side, b->side);
    }
    int order = strcmp(a->function->file, b->function->file);
    order = order ? order : strverscmp(a->function->name, b->function->name);
    order = order ? order : strcmp(a->function->object, b->function->object);
    return order;
}

static void play_round(const Round *round, const Analysis *const sides[SIDES],
                       Id *partners[SIDES]) {
    VECTOR(Candidate) all = {};
    for (Id side = OLD; side < SIDES; side++) {
        const Model *model = sides[side]->model;
        for (Id id = 0; id < model->functions.count; id++) {
            uint64_t key;
            if (partners[side][id] == NO_ID && find_key(round, sides[side], id, &key)) {
                VECTOR_PUSH(all, (Candidate){key, &model->functions.items[id], id, side});
            }
        }
    }
    export_sort(all.items, all.count, sizeof(Candidate), compare_candidates, nullptr);
    for (size_t first = 0, end; first < all.count; first = end) {
        size_t old = 0;
        for (end = first; end < all.count && all.items[end].key == all.items[first].key; end++) {
            old += all.items[end].side == OLD;
        }
        for (size_t i = first;
             end - first == 2 * old && (old == 1 || round->in_order) && i < first + old; i++) {
            partners[OLD][all.items[i].id] = all.items[i + old].id;
            partners[NEW][all.items[i + old].id] = all.items[i].id;
        }
    }
    free(all.items);
}

PairList match_functions(const Analysis *const sides[SIDES]) {
    Id *partners[SIDES];
    for (Id side = OLD; side < SIDES; side++) {
        partners[side] = export_no_ids(sides[side]->model->functions.count);
    }
    for (size_t i = 0; i < COUNT_OF(rounds); i++) {
        play_round(&rounds[i], sides, partners);
    }
    PairList pairs = {};
    for (Id id = 0; id < sides[NEW]->model->functions.count; id++) {
        VECTOR_PUSH(pairs, (FunctionPair){{partners[NEW][id], id}});
    }
    for (Id id = 0; id < sides[OLD]->model->functions.count; id++) {
        if (partners[OLD][id] == NO_ID) {
            VECTOR_PUSH(pairs, (FunctionPair){{id, NO_ID}});
        }
    }
    free(partners[OLD]);
    free(partners[NEW]);
    return pairs;
}
