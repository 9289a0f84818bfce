// Chooses the part of a call graph that is worth drawing.
#pragma once

#include "export/analysis.h"

typedef struct {
    double threshold;       // the least share that gets a node; negative to have it chosen
    double edge_threshold;  // negative for a fifth of that
    size_t max_nodes;       // 0 for no limit
    TextList focus;         // patterns; shares are then of what these functions cost
    size_t depth;           // calls away from the focus, or from the roots; 0 for any
    const double *interest; // by function, as a share; replaces cost if not nullptr
} PictureOptions;

#define USUAL_PICTURE ((PictureOptions){.threshold = -1, .edge_threshold = -1, .max_nodes = 40})

typedef enum {
    LINK_CALL,
    LINK_INDIRECT, // through functions that are not drawn
    LINK_RECURSION,
} LinkKind;

typedef struct {
    Id from, to; // nodes
    Id edge;     // NO_ID for an indirect link
    LinkKind kind;
    Cost cost;
} PictureLink;

typedef struct {
    IdList functions; // by node, callers first
    VECTOR(PictureLink) links;
    bool *focused; // by function
} Picture;

Picture compose_picture(const Analysis *analysis, const PictureOptions *options);
void picture_free(Picture *picture);
