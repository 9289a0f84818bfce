// The flat profile of one part: what the writer turns into a callgrind file.
//
// Names, functions and rows are interned: asking twice gives the same pointer, valid until the
// profile is freed. A producer that dumps often keeps the pointers and pays for a look-up once.
// Only rows that were opened since the last flat_profile_clear() are written or cleared.
//
//     FlatFunction *f = flat_profile_function(profile, "a.out", "a.c", "f");
//     FlatRow *row = flat_profile_cost(profile, f, (FlatPosition){.line = 3});
//     flat_profile_open(profile, row)[event] += 10;
//
// Nothing here calls malloc(). One profile is for one thread at a time.
#pragma once

#include "quern/quern.h"
#include "tracer/memory.h"
#include "tracer/table.h"

// An object's or a file's name, already escaped.
typedef struct {
    TracerLink link;
    const char *text;
    size_t length;
    uint32_t id;
    uint32_t defined_in; // The writer's: the last write that spelled the name out.
} FlatName;

typedef struct FlatFunction {
    FlatName name;
    FlatName *object;
    FlatName *file;
    struct FlatRow *first_open, *last_open;
    struct FlatFunction *next_open;
} FlatFunction;

typedef struct {
    FlatName *file;   // nullptr for the function's own file; another one for inlined code.
    uint64_t address; // Ignored unless the profile has addresses.
    uint32_t line;
} FlatPosition;

typedef enum { FLAT_COST, FLAT_CALL, FLAT_JUMP, FLAT_BRANCH } FlatRowKind;

typedef struct FlatRow {
    TracerLink link;
    FlatFunction *function;
    FlatPosition position;
    struct FlatRow *next_open;
    struct FlatTarget *target; // nullptr for FLAT_COST.
    FlatRowKind kind;
    bool open;
    uint64_t costs[]; // One for each event: self cost, or a call's inclusive cost.
} FlatRow;

typedef struct FlatTarget {
    FlatFunction *function;
    FlatPosition position;
    uint64_t count;    // Calls made, or jumps taken.
    uint64_t executed; // FLAT_BRANCH only: taken or not.
} FlatTarget;

typedef struct {
    QuernEventName *events; // A description may be nullptr.
    size_t event_count;
    bool has_addresses;
    FlatFunction *first_open, *last_open;
    uint32_t write_count;
    uint64_t *totals; // Of the part that was last written.
    TracerArena arena;
    TracerTable objects, files, functions, rows;
    TracerBuffer scratch;
    TracerBuffer unwritten; // The writer's.
} FlatProfile;

FlatProfile *flat_profile_new(const QuernEventName *events, size_t event_count, bool has_addresses);
void flat_profile_free(FlatProfile *profile);

// nullptr stands for "". Functions are equal when object, file and name all are.
FlatName *flat_profile_file(FlatProfile *profile, const char *file);
FlatFunction *flat_profile_function(FlatProfile *profile, const char *object, const char *file,
                                    const char *name);

FlatRow *flat_profile_cost(FlatProfile *profile, FlatFunction *function, FlatPosition position);
// A call or a jump from `position` to `target`, which lies in `target_function`.
FlatRow *flat_profile_edge(FlatProfile *profile, FlatRowKind kind, FlatFunction *function,
                           FlatPosition position, FlatFunction *target_function,
                           FlatPosition target);

void flat_profile_open_slow(FlatProfile *profile, FlatRow *row);

// Makes the row a part of this profile and returns its costs, to add to. Open a row before adding
// to its target's counts too. Rows that hold only zeros are not written.
static inline uint64_t *flat_profile_open(FlatProfile *profile, FlatRow *row) {
    if (!row->open) {
        flat_profile_open_slow(profile, row);
    }
    return row->costs;
}

// Adds the self costs to `totals`, which has one element for each event.
void flat_profile_add_totals(const FlatProfile *profile, uint64_t *totals);
// Zeroes all costs and counts.
void flat_profile_clear(FlatProfile *profile);
