// One table, written as aligned text, CSV or JSON. A view declares its columns
// and then gives cells row by row, and knows nothing else of the three formats.
#pragma once

#include "export/json.h"
#include "export/model.h"
#include "export/rules.h"

typedef enum { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV } SheetFormat;
extern const char *const SHEET_FORMATS[]; // their names, then NULL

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

typedef struct Sheet Sheet;

// `key` names the array in JSON.
Sheet *sheet_new(Page *page, const char *key);
void sheet_finish(Sheet *sheet);

// A column with no key is only in text, and one with no heading only in CSV and
// JSON. When the terminal is narrow, columns of the highest `spare` go first.
void sheet_column(Sheet *sheet, const char *key, const char *heading, int spare);
// A column for one event: the key is KEY_EVENT, and '%s' in the heading is the event.
void sheet_event_column(Sheet *sheet, const char *key, const char *heading, const char *event,
                        int spare);
// Comes last: in text, one column that takes the room that is left. In CSV and
// JSON, name, file and object.
void sheet_function_column(Sheet *sheet, const char *heading);

void sheet_blank(Sheet *sheet);
void sheet_cost(Sheet *sheet, Cost cost);
void sheet_nonzero(Sheet *sheet, Cost cost); // blank in text for 0
void sheet_change(Sheet *sheet, Cost change);
void sheet_number(Sheet *sheet, Cost number); // not grouped
void sheet_share(Sheet *sheet, double share);
void sheet_relative(Sheet *sheet, double change);
void sheet_flag(Sheet *sheet, bool flag, const char *mark);
void sheet_text(Sheet *sheet, const char *text);
void sheet_colored(Sheet *sheet, const char *text, ClassId class_id);
// In text only, `prefix` goes before the name and `remark` after it.
void sheet_function(Sheet *sheet, const char *prefix, const ModelFunction *function,
                    const char *remark);

// How many rows to write. `asked` is 0 for all, or SIZE_MAX for `usual` in text and else all.
size_t page_limit(const Page *page, size_t asked, size_t usual);

// A line of prose, wrapped to the width. Only in text.
void page_line(Page *page, const char *format, ...) __attribute__((format(printf, 2, 3)));
// The same in bold, after an empty line.
void page_heading(Page *page, const char *format, ...) __attribute__((format(printf, 2, 3)));
void page_break(Page *page);
