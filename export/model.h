// What callgrind files say, added up: functions, call edges, positions and parts.
//
// Each of these is a table of rows. Costs are stored by column, one array per
// event and table, so an event can be added at any time (a later file may have
// more; a formula makes one) and an analysis of one event touches nothing else.
// All text is interned: equal strings of one model are the same pointer.
#pragma once

#include "export/lookup.h"

enum { MAX_EVENTS = 256 };

typedef enum { ROWS_FUNCTION, ROWS_EDGE, ROWS_SITE, ROWS_PART, ROWS_SLICE, ROWS_KINDS } RowKind;

typedef struct {
    const char *name, *description;
    const char *formula; // nullptr for an event that the file counts
    Cost total;
    bool has_negative;
    // Self cost, except for edges and call sites: there, the cost of the calls.
    Cost *costs[ROWS_KINDS];
} ModelEvent;

typedef struct {
    const char *object, *file, *name;
} ModelFunction;

typedef struct {
    Id caller, callee;
    Cost calls;
} ModelEdge;

typedef enum { SITE_COST, SITE_CALL, SITE_JUMP, SITE_BRANCH } SiteKind;

// One position in a function. Its file is not the function's for inlined code.
typedef struct {
    const char *file;
    uint64_t address;
    uint64_t count; // calls made, or jumps taken; saturates
    Id function;
    Id target; // the function that is called, or a row of the model's jumps
    uint32_t line : 30, kind : 2;
} ModelSite;

// What only a jump has. Most sites are no jumps, and a large profile has millions.
typedef struct {
    const char *file;
    uint64_t address;
    uint64_t executed; // of a branch: taken or not; saturates
    uint32_t line;
} ModelJump;

enum { MAX_LINE_NUMBER = (1 << 30) - 1 };

typedef struct {
    const char *path, *creator, *command, *trigger;
    uint64_t process, number, thread; // 0 where the file does not say
} ModelPart;

// One function within one part.
typedef struct {
    Id part, function;
} ModelSlice;

// An "event:" line. It may come before, after or without the event's column.
typedef struct {
    const char *name, *formula, *description;
} EventDefinition;

typedef struct {
    Id latest_edge_in;
    bool has_edge_out;
} ModelCalls;

// Finds a function's sites. Most files give them all in one stretch, and then the look-up is needed
// only until that ends. It is made again, and kept, if the function comes back.
typedef struct {
    Lookup lookup;
    Id first, end; // the first stretch
    bool came_back;
} SiteIndex;

// The "desc:" line by which a merged profile owns up to an input that was cut short.
#define INCOMPLETE_DESCRIPTION "Incomplete: made from a profile that was cut short"

typedef struct {
    VECTOR(ModelEvent) events;
    VECTOR(ModelFunction) functions;
    VECTOR(ModelEdge) edges;
    VECTOR(ModelSite) sites;
    VECTOR(ModelJump) jumps;
    VECTOR(ModelPart) parts;
    VECTOR(ModelSlice) slices;
    VECTOR(EventDefinition) definitions;
    TextList warnings;      // what is wrong with the input, though it could be read
    TextList notes;         // what was read, where that is more than was named
    uint64_t sample_period; // in nanoseconds; 0 if time was not sampled
    bool incomplete, has_addresses, has_mixed_events;

    size_t column_capacity[ROWS_KINDS];
    Lookup function_lookup, edge_lookup, text_lookup;
    VECTOR(SiteIndex) site_indexes; // by function
    Id latest_sited;                // the function whose index was used last
    // Most files list all of a function's calls together. While they do, the callee's latest edge
    // tells whether an edge is new, and no hash look-up is needed.
    VECTOR(ModelCalls) calls;              // by function
    Id first_time_caller, first_time_edge; // its edges are that one and all after it
    TextList texts;
    VECTOR(char *) text_blocks;
    char *text_free;
    size_t text_room;
} Model;

Model *model_new(void);
void model_free(Model *model);

const char *model_intern(Model *model, const char *text, size_t length);
const char *model_text(Model *model, const char *text);
[[gnu::format(printf, 3, 4)]] void model_remark(Model *model, TextList *list, const char *format,
                                                ...);

// The command that was profiled, or else the file's name.
const char *model_title(const Model *model);
size_t model_row_count(const Model *model, RowKind kind);
// nullptr unless the site is a jump or a branch.
const ModelJump *model_jump(const Model *model, const ModelSite *site);
// NO_ID if there is none.
Id model_find_event(const Model *model, const char *name);
// Whether the event counts nanoseconds.
bool model_event_is_time(const ModelEvent *event);

// The cost that one sample stands for, or 0 if the event is not known to be sampled.
uint64_t model_sample_cost(const Model *model, const ModelEvent *event);

// These find the row, or add it with no cost. Their strings must be interned.
Id model_event(Model *model, const char *name); // NO_ID past MAX_EVENTS
Id model_function(Model *model, ModelFunction function);
Id model_edge(Model *model, Id caller, Id callee);
// Adds the counts to the row's. `jump` is nullptr unless the site is one, and then gives its
// target.
Id model_site(Model *model, ModelSite site, const ModelJump *jump);

Id model_add_part(Model *model, ModelPart part);
Id model_add_slice(Model *model, ModelSlice slice);

// Frees the indexes of a model that gets no more rows but edges, except by model_regroup().
void model_seal(Model *model);

// Gives each function the identity that the array holds for it. Functions that
// come to share one are added up. One with a nullptr name is dropped. Returns the new id of each
// old function, which the caller frees.
Id *model_regroup(Model *model, const ModelFunction *identities);
