// One table, written as aligned text, CSV or JSON. A view declares its columns
// and then gives cells row by row, and knows nothing else of the three formats.
#pragma once

#include "export/model.h"
#include "export/page.h"
#include "export/rules.h"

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
