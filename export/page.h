// What tables are written on: a stream, its format, and the prose between them.
#pragma once

#include "export/json.h"

typedef enum { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV } SheetFormat;
extern const char *const SHEET_FORMATS[]; // their names, then nullptr

// Where sheets go.
typedef struct {
    FILE *stream;
    SheetFormat format;
    size_t width; // of the terminal; 0 for no limit
    bool color;
    JsonOut json; // open at the top-level object, for FORMAT_JSON
} Page;

// Around all that is written to a page.
void page_begin(Page *page);
void page_end(Page *page);

// How many rows to write. `asked` is 0 for all, or SIZE_MAX for `usual` in text and else all.
size_t page_limit(const Page *page, size_t asked, size_t usual);

// A line of prose, wrapped to the width. Only in text.
[[gnu::format(printf, 2, 3)]] void page_line(Page *page, const char *format, ...);
// The same in bold, after an empty line.
[[gnu::format(printf, 2, 3)]] void page_heading(Page *page, const char *format, ...);
void page_break(Page *page);

// Of text, in the terminal's codes.
#define STYLE_BOLD "1"
#define STYLE_FAINT "2"
// `style` may be nullptr, and shows only on a page with colour.
void page_styled(Page *page, const char *style, const char *text);
