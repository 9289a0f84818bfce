#include "tracer/native/contexts.h"

#include "tracer/native/links.h"
#include "tracer/native/memory.h"
#include "tracer/native/recording.h"
#include "tracer/native/settings.h"
#include "tracer/table.h"

#include <string.h>
#include <sys/mman.h>

enum {
    WATCHING_RULES = RULE_DUMP_BEFORE | RULE_DUMP_AFTER | RULE_ZERO_BEFORE | RULE_TOGGLE_COLLECT,
    CALLER_LIMIT = 1000,
};

Call *calls;
uint32_t call_count;

static TracerArena arena;
static Index functions, named_functions, chains, contexts, calls_without_site;
static uint32_t function_count;

#define KEEP(type, ...) ((type *)tracer_arena_copy(&arena, &(type){__VA_ARGS__}, sizeof(type)))

static void check_limit(uint32_t count, const char *what) {
    if (count == RECORD_LIMIT) {
        recording_abort("the program has more than %d %s", RECORD_LIMIT, what);
    }
}

Place place_at(Address address) {
    CodeRegion region;
    if (memory_code_region(address, &region) && region.object) {
        return (Place){address, region.object, nullptr};
    }
    labels_refresh();
    return (Place){address, nullptr, label_at(address)};
}

// ---- Functions ----

const char *function_name(Function *function) {
    if (function->name) {
        return function->name;
    }
    Place entry = function->entry;
    if (function->symbol) {
        return function->name = symbol_display_name(function->symbol);
    }
    return function->name =
               format_text("0x%016lx", entry.address - (entry.object ? entry.object->bias : 0));
}

static uint64_t at_most(uint64_t value, uint64_t limit) {
    return value < limit ? value : limit;
}

static void apply_options(Function *function) {
    uint64_t levels = settings.separate_recursions, callers = settings.separate_callers;
    for (const OptionRule *rule = settings.rules; rule; rule = rule->next) {
        if (tracer_pattern_matches(rule->pattern, function_name(function))) {
            function->rules |= rule->kind & WATCHING_RULES;
            function->skipped |= rule->kind == RULE_SKIP;
            levels = rule->kind == RULE_SEPARATE_RECURSIONS ? rule->number : levels;
            callers = rule->kind == RULE_SEPARATE_CALLERS ? rule->number : callers;
        }
    }
    function->levels = levels ? at_most(levels, UINT8_MAX) : 1;
    function->callers = at_most(callers, CALLER_LIMIT);
}

static uint64_t hash_text(const char *text) {
    return text ? tracer_hash_text(0, text, strlen(text)) : 0;
}

// The variants of a C++ constructor or destructor have one name, so a call from one to another is
// a recursion.
static void share_depth_with_variants(Function *function) {
    static Index by_name;
    const char *letter = function->symbol;
    if (!letter || strncmp(letter, "_Z", 2) != 0) {
        return;
    }
    do {
        letter = strpbrk(letter + 1, "CD");
    } while (letter && (letter[1] < '0' || letter[1] > '2'));
    if (letter) {
        uint64_t name = hash_text(function_name(function)),
                 object = (uintptr_t)function->entry.object;
        const Function *variant = index_get(&by_name, name, object);
        function->depth = variant ? variant->depth : function->depth;
        index_put(&by_name, name, object, function);
    }
}

static Function *function_new(Place entry, const char *symbol) {
    check_limit(function_count, "functions");
    Function *function = KEEP(Function, .entry = entry, .symbol = symbol,
                              .name = entry.label ? entry.label->name : nullptr,
                              .depth = BANK_DEPTHS + function_count++);
    const Section *section = entry.object ? object_section(entry.object, entry.address) : nullptr;
    function->skipped = settings.skip_plt && section && section->is_plt;
    function->resolves = symbol && strncmp(symbol, "_dl_runtime_resolve", 19) == 0;
    share_depth_with_variants(function);
    apply_options(function);
    return function;
}

static Function *labelled_function(Place place) {
    Label *label = place.label;
    if (!label->function) {
        uint64_t name = hash_text(label->name), file = hash_text(label->file);
        label->function = index_get(&named_functions, name, file);
        if (!label->function) {
            label->function = function_new(place, nullptr);
            index_put(&named_functions, name, file, label->function);
        }
    }
    return label->function;
}

Function *function_at(Place place) {
    if (place.label) {
        return labelled_function(place);
    }
    const Symbol *symbol = place.object ? object_symbol(place.object, place.address) : nullptr;
    place.address = symbol ? symbol->start : place.address;
    Function *function = index_get(&functions, place.address, (uintptr_t)place.object);
    if (!function) {
        function = function_new(place, symbol ? symbol->name : nullptr);
        index_put(&functions, place.address, (uintptr_t)place.object, function);
    }
    return function;
}

bool is_function_entry(Place place) {
    const Symbol *symbol = place.object ? object_symbol(place.object, place.address) : nullptr;
    return symbol && symbol->start == place.address;
}

bool jump_is_call(const Context *context, Place from, Place to) {
    if (from.object != to.object) {
        return true;
    }
    if (!to.object) {
        return to.label && labelled_function(to) != context->function;
    }
    return is_function_entry(to) ||
           object_section(to.object, to.address) != object_section(from.object, from.address);
}

// ---- Contexts ----

static const Callers *chain(Function *function, const Callers *next, uint64_t length) {
    if (!length) {
        return nullptr;
    }
    next = next ? chain(next->function, next->next, length - 1) : nullptr;
    Callers *callers = index_get(&chains, (uintptr_t)function, (uintptr_t)next);
    if (!callers) {
        callers = KEEP(Callers, function, next);
        index_put(&chains, (uintptr_t)function, (uintptr_t)next, callers);
    }
    return callers;
}

// Every context remembers as many callers as any name may show.
static uint64_t remembered_callers(void) {
    uint64_t most = settings.separate_callers;
    for (const OptionRule *rule = settings.rules; rule; rule = rule->next) {
        most = rule->kind == RULE_SEPARATE_CALLERS && rule->number > most ? rule->number : most;
    }
    return at_most(most, CALLER_LIMIT);
}

static Context *intern_context(Context wanted) {
    uint64_t first = (uintptr_t)wanted.function | (uint64_t)wanted.level << 56;
    uint64_t second = (uintptr_t)wanted.callers | (uintptr_t)wanted.skipped_from;
    Context *context = index_get(&contexts, first, second);
    if (!context) {
        context = tracer_arena_copy(&arena, &wanted, sizeof wanted);
        index_put(&contexts, first, second, context);
    }
    return context;
}

static Context *callee_context(const Site *site, Function *function, const uint8_t *depths) {
    if (site && site->context->skipped_from) {
        site = site->context->skipped_from;
    }
    if (site && function->skipped) {
        return intern_context((Context){.function = function, .skipped_from = site});
    }
    Context wanted = {.function = function,
                      .level = at_most(depths[function->depth] + 1, function->levels)};
    if (site) {
        const Context *caller = site->context;
        wanted.callers = caller->function == function && settings.skip_direct_recursion
                             ? caller->callers
                             : chain(caller->function, caller->callers, remembered_callers());
    }
    return intern_context(wanted);
}

Site *site_at(Place place, Context *context, Address return_address) {
    Site *site = index_get(&context->edges, 0, place.address);
    if (!site || site->return_address != return_address || site->place.object != place.object ||
        site->place.label != place.label) {
        site = KEEP(Site, .place = place, .context = context, .return_address = return_address);
        index_put(&context->edges, 0, place.address, site);
    }
    return site;
}

Call *call_to(const Site *site, CallKind kind, Address target, const uint8_t *depths) {
    Context *callee = callee_context(site, function_at(place_at(target)), depths);
    uint64_t first = (uintptr_t)site | (uint64_t)callee->level << 56 | (uint64_t)kind << 48;
    Index *known = site ? &site->context->edges : &calls_without_site;
    Call *call = index_get(known, first, target);
    if (call && call->callee == callee) {
        return call;
    }
    if (!calls) {
        calls = reserve(RECORD_LIMIT * sizeof *calls, PROT_READ | PROT_WRITE);
    }
    check_limit(call_count, "distinct calls");
    call = &calls[call_count];
    *call =
        (Call){.id = call_count++, .kind = kind, .site = site, .callee = callee, .target = target};
    links_add_call(call);
    index_put(known, first, target, call);
    return call;
}
