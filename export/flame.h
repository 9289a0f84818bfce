// Flame graphs, and the folded stacks that other tools draw them from.
#pragma once

#include "export/stacks.h"

#include <stdio.h>

// A frame narrower than this share is not worth drawing, even for zooming into.
constexpr double USUAL_FLAME_THRESHOLD = 0.0002;

typedef enum {
    FLAME_RISING,   // a file of its own, the roots at the bottom
    FLAME_HANGING,  // the same, the roots at the top
    FLAME_EMBEDDED, // hanging, in a page that has the title and the script
} FlameForm;

void write_flame(const Analysis *analysis, const StackTree *tree, FlameForm form, FILE *stream);
// A line "root;caller;function COST" for each stack that has a cost of its own.
void write_folded(const Analysis *analysis, const StackTree *tree, FILE *stream);
