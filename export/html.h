// `quern html`: one page that needs no other file.
#pragma once

#include "export/analysis.h"
#include "export/timeline.h"

#include <stdio.h>

typedef struct {
    TextList source_folders;
    bool without_source;      // lines keep their costs, but not their text
    const Timeline *timeline; // may be nullptr
    const char *title;        // for a page that has no profile
} HtmlOptions;

// The analysis may be nullptr. Its model must have been read with slices, at DETAIL_LINES. Counts
// the source files whose text went into the page.
bool write_html(const Analysis *analysis, const HtmlOptions *options, FILE *stream,
                size_t *source_count, Failure *failure);
