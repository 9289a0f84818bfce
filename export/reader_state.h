// Private to the reader: the state that its files share.
//
// Parsers take a pointer into a line that is known to end in a newline, so they
// check no bounds. They return where they stopped, or nullptr once they have failed.
#pragma once

#include "export/reader.h"

typedef struct {
    const char *name;
    Id function; // the last one of this name, which nearly always is the next
} Alias;

typedef struct {
    uint64_t number;
    Alias alias;
} SparseAlias;

// The "(number) name" definitions of one kind of name.
typedef struct {
    const char *kind;
    Alias *dense;
    size_t dense_size, defined;
    VECTOR(SparseAlias) sparse;
    Lookup sparse_lookup;
} AliasTable;

typedef enum { ENDING_NONE, ENDING_TOTALS, ENDING_SUMMARY } Ending;

enum { MAX_POSITIONS = 3 };
#define NO_NUMBER UINT64_MAX

typedef struct {
    Model *model;
    const ReadOptions *options;
    const char *path;
    Failure *failure;
    uint64_t line_number;
    bool recognised; // some line has shown this to be a profile
    bool finished;   // header_only has what it wants

    // The part being read.
    ModelPart header;
    ReadDetail detail;
    uint64_t parts_seen, sample_period;
    Id part; // NO_ID if it is not wanted
    bool in_body, header_has_events, has_totals, has_summary, describes_caches, has_version;
    size_t event_count, position_count;
    int address_column, line_column; // MAX_POSITIONS, which holds 0, if absent
    const char *event_names[MAX_EVENTS];
    Id events[MAX_EVENTS];
    Cost part_costs[MAX_EVENTS];

    // The position in the body.
    AliasTable objects, files, names;
    const char *object, *function_file, *file, *called_object, *called_file, *jump_file;
    Alias name, called_name;
    uint64_t name_number, called_number; // NO_NUMBER if the name had none
    Id function, callee;                 // NO_ID until a cost needs them
    uint64_t positions[MAX_POSITIONS + 1];
    uint64_t call_line, call_count; // call_line is nonzero between "calls=" and its costs
    bool jump_pending;
    ModelSite jump;
    ModelJump jump_target;
    Cost self_costs[MAX_EVENTS]; // of `function`, not yet in the model
    IdList last_slice;           // by function
    VECTOR(bool) keeps_calls;    // by function
} Reader;

static inline bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static inline bool is_digit(char c) {
    return (unsigned char)(c - '0') < 10;
}

static inline const char *skip_blanks(const char *at) {
    while (is_blank(*at)) {
        at++;
    }
    return at;
}

static inline const char *line_end(const char *at) {
    return rawmemchr(at, '\n');
}

[[gnu::format(printf, 2, 3), gnu::cold]] const char *reader_fail(Reader *reader, const char *format,
                                                                 ...);
[[gnu::cold]] const char *reader_refuse_line(Reader *reader, const char *line);
// A number of any form; blanks must follow it, or the line's end, or `also`.
const char *reader_number(Reader *reader, const char *at, uint64_t *number, char also);
const char *reader_costs(Reader *reader, const char *at, Cost *costs, size_t *count);
// Interns the text without the blanks around it.
const char *reader_text(Reader *reader, const char *start, const char *end);
void reader_leave_function(Reader *reader);

const char *reader_name(Reader *reader, const char *at, AliasTable *table, Alias *alias,
                        uint64_t *number);
const char *reader_place(Reader *reader, const char *at, AliasTable *table, const char **place);
Id reader_function(Reader *reader, const char *object, const char *file, Alias alias,
                   uint64_t number);
void reader_free_aliases(AliasTable *table);

// Returns the end of the line.
const char *reader_header_line(Reader *reader, const char *line, const char *colon);
bool reader_begin_body(Reader *reader);
void reader_end_part(Reader *reader, bool whole);
Ending reader_expected_ending(const Reader *reader);
