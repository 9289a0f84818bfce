// `quern diff`: what changed between two profiles, as tables or as a graph.
#pragma once

#include "export/matching.h"
#include "export/picture.h"
#include "export/sheet.h"

typedef struct {
    const Analysis *sides[SIDES]; // of events with one name
    PairList pairs;
} Diff;

typedef struct {
    Cost cost[SIDES], change;
    bool is_noise; // sampling alone could have made it
} Change;

// Of any two costs of the analysed event.
Change diff_costs(const Diff *diff, Cost old, Cost new);
Change diff_self(const Diff *diff, Id pair);
Change diff_inclusive(const Diff *diff, Id pair);
Change diff_class(const Diff *diff, ClassId class_id);
// Both profiles must have the event.
Change diff_total(const Diff *diff, const char *event);
// Infinite for growth from nothing.
double change_relative(Change change);

// As the new profile has it, unless it has vanished.
const ModelFunction *diff_function(const Diff *diff, Id pair);
// "new", "vanished", "noise", "shifted" or "". Noise is judged by the self or the inclusive change.
const char *diff_note(const Diff *diff, Id pair, bool by_inclusive);

typedef struct {
    TextList events;     // whose totals are shown
    const char *subject; // what a row is: "function", "file"
    bool by_inclusive, classes_only;
    double threshold; // the least change, as a share of the old total
    size_t limit;     // rows; 0 for all, SIZE_MAX for the format's default
} DiffOptions;

void write_diff(const Diff *diff, const DiffOptions *options, Page *page);
bool draw_diff(const Diff *diff, PictureOptions options, const char *format, FILE *stream,
               Failure *failure);
