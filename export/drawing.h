// Turns a picture into a cgraph graph and has gvc lay it out. What the boxes and
// arrows say is up to a style: one for a profile, one for the change between two.
#pragma once

#include "export/picture.h"
#include "export/text.h"

enum { MAX_LAID_OUT_NODES = 1000 };

typedef struct {
    char fill[8];
    const char *border;
    double emphasis; // 0 to 1
    FILE *lines;     // label markup under the name
    FILE *tooltip;   // plain text after the name
} NodeLook;

typedef struct {
    const char *color;
    double emphasis;
    FILE *lines; // label markup
} LinkLook;

typedef struct {
    void (*node)(const void *context, Id function, NodeLook *look);
    void (*link)(const void *context, const PictureLink *link, Id callee, LinkLook *look);
    // Writes table rows of LEGEND_COLUMNS cells.
    void (*legend)(const void *context, FILE *rows);
    const void *context;
} DrawingStyle;

enum { LEGEND_COLUMNS = 4 };

extern const char *const DRAWING_FORMATS[]; // ends in nullptr

// `format` is one of those. A node's SVG id is "f" and its function's.
bool draw_picture(const Analysis *analysis, const PictureOptions *options,
                  const DrawingStyle *style, const char *format, FILE *stream, Failure *failure);

// For styles

// Keeps a label off its arrow. SVG drops ordinary spaces.
#define LABEL_INDENT "\u00a0\u00a0"

void legend_line(FILE *rows, const char *text, bool is_title);

// The call graph of one profile.
bool draw_call_graph(const Analysis *analysis, const PictureOptions *options, bool absolute,
                     const char *format, FILE *stream, Failure *failure);
