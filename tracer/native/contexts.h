// The call graph: functions, the contexts that they run in, and the calls between those.
//
// Code is translated once for each context that runs it, so a block's counter belongs to one
// context and nothing is looked up at run time. All of these records last as long as the process.
#pragma once

#include "tracer/native/labels.h"
#include "tracer/native/layout.h"
#include "tracer/native/objects.h"

// An address, and what was there at the time.
typedef struct {
    Address address;
    Object *object; // nullptr in generated code.
    Label *label;   // Only in generated code that has a name.
} Place;

typedef struct Function {
    Place entry;
    const char *symbol; // nullptr if it has none.
    char *name;
    uint32_t depth;   // The offset in a bank of the byte that counts its levels in progress.
    uint8_t levels;   // How many levels of recursion are told apart.
    uint8_t rules;    // The OptionRuleKinds that act on entry and exit.
    bool skipped;     // Its cost goes to its caller.
    bool resolves;    // It is the dynamic linker's resolver, whose last jump ends it.
    uint32_t callers; // How many its name shows.
    uint32_t live_node;
} Function;

typedef struct Callers {
    Function *function;
    const struct Callers *next;
} Callers;

typedef struct Context {
    Function *function;
    const Callers *callers;
    const struct Site *skipped_from; // In skipped code: the call that is charged for it.
    uint8_t level;                   // From 1.
    uint32_t link;                   // See links.h.
    // Translation stays in one function for a while, so small tables stay in the processor's cache.
    Index blocks; // By address; see cache.c.
    Index edges;  // Its sites by address, and their calls by site and target.
} Context;

// An instruction that calls or jumps, in one context.
typedef struct Site {
    Place place;
    Context *context;
    Address return_address; // 0 for a jump.
    uint32_t link;
} Site;

typedef enum {
    CALL_ORDINARY,
    CALL_TAIL,   // A jump. It ends with the call below it.
    CALL_STACK,  // The first on a coroutine's stack.
    CALL_ROOT,   // The first of a thread; it has no site.
    CALL_SIGNAL, // A signal handler; it has no site.
} CallKind;

typedef struct {
    uint32_t id;
    CallKind kind;
    const Site *site;
    Context *callee;
    Address target;
    uint64_t stamp; // The shadow stack's, while it compacts.
} Call;

extern Call *calls; // By id.
extern uint32_t call_count;

Place place_at(Address address);
// The named function around the place, or else one that starts there.
Function *function_at(Place place);
// Demangled, or the address for want of a name.
const char *function_name(Function *function);
// Whether the place is the first instruction of a function with a symbol.
bool is_function_entry(Place place);
// As for Callgrind, a jump is a call if it goes to the start of a function or leaves its section.
bool jump_is_call(const Context *context, Place from, Place to);

Site *site_at(Place place, Context *context, Address return_address);
// `depths` is the thread's bank, which tells the level of recursion.
Call *call_to(const Site *site, CallKind kind, Address target, const uint8_t *depths);

// Whether it is an edge of the profile.
static inline bool call_is_counted(const Call *call) {
    return call->site && !call->callee->skipped_from;
}

// Whether it changes its function's depth: the deepest level needs no count.
static inline bool call_tracks_depth(const Call *call) {
    return !call->callee->skipped_from && call->callee->level < call->callee->function->levels;
}

static inline unsigned call_rules(const Call *call) {
    return call->callee->skipped_from ? 0 : call->callee->function->rules;
}

// Offsets in a bank. The cost is the total at each return less the total at each call.
static inline uint32_t call_counter(const Call *call) {
    return BANK_CALLS + 16 * call->id;
}

static inline uint32_t call_cost(const Call *call) {
    return call_counter(call) + 8;
}
