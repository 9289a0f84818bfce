// Costs by source line, beside the text of the files.
#pragma once

#include "export/analysis.h"

typedef struct {
    const char *path; // as the profile has it
    char *text;       // nullptr if the file was not found
    VECTOR(char *) lines;
    bool sought;
    bool newer; // than the profile
    Cost cost;
    size_t first, end; // its part of SourceIndex.sites
} SourceFile;

typedef struct {
    IdList sites;             // by file, then line; there, own costs and then calls by callee
    VECTOR(SourceFile) files; // the costliest first
} SourceIndex;

// Covers the given functions; all if nullptr.
SourceIndex source_index(const Analysis *analysis, const IdList *functions);
void source_index_free(SourceIndex *index);

// Opens a regular file that a profile names: under each of the folders, with ever
// fewer of its own; then as written; then beside the profile. -1 if not found.
int open_named_file(const Model *model, const char *path, const TextList *folders);

// Whether the file has changed since the profile was written.
bool is_newer_than_profile(const Model *model, int descriptor);

void source_load(SourceFile *file, const Model *model, const TextList *folders);
// "" for a line that the file lacks.
const char *source_line(const SourceFile *file, uint64_t number);
// The end, up to `limit`, of the sites that share line, kind and callee with sites[first].
size_t source_run_end(const Model *model, const SourceIndex *index, size_t first, size_t limit);
// Sums the sites of one kind among sites[first] up to sites[end].
Cost source_sum(const Analysis *analysis, const SourceIndex *index, Id event, size_t first,
                size_t end, SiteKind kind);
// A call site's cost, capped as inclusive costs are; 0 for a function's call to itself.
Cost source_call_cost(const Analysis *analysis, Id event, Id site);
