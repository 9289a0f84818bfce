// Numbers and users' text, made fit for each kind of output.
//
// Names are bytes. Every output is UTF-8: a byte that is not part of a UTF-8
// sequence stands for the Latin-1 character of that value.
#pragma once

#include "export/support.h"

#include <stdio.h>

typedef struct {
    char text[64];
} Numeral;

Numeral format_plain(Cost cost);                   // 1234567
Numeral format_grouped(Cost cost);                 // 1,234,567
Numeral format_change(Cost cost);                  // +1,234,567
Numeral format_real(double value);                 // 0.123456789012
Numeral format_percent(double share);              // 12.3%
Numeral format_relative(double change);            // +12.3%
Numeral format_bytes(Cost bytes);                  // 1.23 MB
Numeral format_brief(Cost cost, bool nanoseconds); // 1.23M, or 1.23 ms

typedef enum {
    ESCAPE_NOTHING,
    ESCAPE_QUOTES,   // doubles them, for a quoted CSV cell
    ESCAPE_CONTROLS, // for terminals and line formats
    ESCAPE_MARKUP,   // for XML and HTML, also inside attributes
    ESCAPE_GRAPHVIZ, // markup, and the backslash that Graphviz expands
    ESCAPE_TOOLTIP,  // the same, for a tooltip, where it expands them twice
} Escape;

void text_write(FILE *stream, const char *text, Escape escape);
char *text_escaped(const char *text, Escape escape);

// In terminal columns, by the LC_CTYPE locale.
size_t text_width(const char *text);
// The length of the longest start that fits in `width` columns.
size_t text_fitting(const char *text, size_t width);

// A stream that collects into *text, which text_close() completes.
typedef struct {
    FILE *stream;
    char *text;
    size_t length;
} TextBuffer;

FILE *text_open(TextBuffer *buffer);
char *text_close(TextBuffer *buffer);
