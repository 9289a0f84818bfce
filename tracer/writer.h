// The one writer of the callgrind format. It calls neither malloc() nor stdio's streams.
#pragma once

#include "tracer/profile.h"

// An event that readers compute from others.
typedef struct {
    const char *name;
    const char *formula;     // "Ir + 10 Bm"
    const char *description; // May be nullptr.
} PartFormula;

// All that a part says besides its costs. Fields left zero are not written. Texts are escaped.
typedef struct {
    long pid;
    const char *command;
    unsigned part;
    unsigned thread;
    bool has_timerange;
    uint64_t first_block, last_block;
    const char *trigger;             // "Program termination"
    const char *label;               // Written after the trigger: "Client Request: LABEL".
    const char *const *descriptions; // Further `desc:` lines, such as "Sample period: 250000 ns".
    size_t description_count;
    const PartFormula *formulas;
    size_t formula_count;
    const bool *signed_events; // nullptr, or for each event whether its costs are int64_t.
    bool continues_file;       // A later part of a combined file: no preamble.
    bool plain_names;          // --compress-strings=no
    bool plain_positions;      // --compress-pos=no
} PartHeader;

// Takes the next bytes. False, with errno set, ends the writing.
typedef bool PartSink(void *data, const char *bytes, size_t size);

// Writes one part and leaves the profile's costs as they are. False if the sink failed.
bool callgrind_write_part(FlatProfile *profile, const PartHeader *header, PartSink *sink,
                          void *data);

// The same in steps, for a producer that keeps its rows elsewhere. It sets the profile's totals
// first, and gives the rows of each function together.
typedef struct {
    FlatProfile *profile;
    const PartHeader *header;
    TracerBuffer *text;
    PartSink *sink;
    void *sink_data;
    bool failed;
    // What a reader takes as current.
    const FlatFunction *function;
    const FlatName *object, *function_file, *file;
    uint64_t address;
} PartWriter;

PartWriter callgrind_begin_part(FlatProfile *profile, const PartHeader *header, PartSink *sink,
                                void *data);
// The row's positions name their files. One that holds only zeros is left out.
void callgrind_write_row(PartWriter *writer, const FlatRow *row);
bool callgrind_end_part(PartWriter *writer);
