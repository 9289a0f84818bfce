#include "export/sheet.h"

#include "export/colors.h"
#include "export/names.h"
#include "export/text.h"

#include <math.h>

enum { GAP = 2, LEAST_LAST_WIDTH = 28, UNLIMITED = 1 << 30 };

typedef struct {
    char *key, *heading;
    int spare;
    size_t width;
    bool is_words; // left-aligned
} SheetColumn;

// Text only. The prefix and the suffix belong to a function's name.
typedef struct {
    char *text, *prefix, *suffix;
    const char *style;
} SheetCell;

struct Sheet {
    Page *page;
    VECTOR(SheetColumn) columns;
    VECTOR(SheetCell) cells;
    size_t next;      // the column of the next cell
    size_t row_count; // of rows begun
    bool row_has_data;
};

static char *copy_or_null(const char *text) {
    return text ? export_check(strdup(text)) : nullptr;
}

Sheet *sheet_new(Page *page, const char *key) {
    Sheet *sheet = export_zeroed(1, sizeof *sheet);
    sheet->page = page;
    if (page->format == FORMAT_JSON) {
        out_open(&page->json, key, '[');
    }
    return sheet;
}

void sheet_column(Sheet *sheet, const char *key, const char *heading, int spare) {
    VECTOR_PUSH(sheet->columns, (SheetColumn){copy_or_null(key), copy_or_null(heading), spare,
                                              heading ? text_width(heading) : 0, false});
}

void sheet_event_column(Sheet *sheet, const char *key, const char *heading, const char *event,
                        int spare) {
    char *full_key = export_format("%s_%s", key, event);
    const char *hole = heading ? strstr(heading, "%s") : nullptr;
    char *full_heading =
        hole ? export_format("%.*s%s%s", (int)(hole - heading), heading, event, hole + 2) : nullptr;
    sheet_column(sheet, full_key, full_heading, spare);
    free(full_key);
    free(full_heading);
}

void sheet_function_column(Sheet *sheet, const char *heading) {
    sheet_column(sheet, "name", heading, 0);
    sheet_column(sheet, "file", nullptr, 0);
    sheet_column(sheet, "object", nullptr, 0);
}

// RFC 4180. A spreadsheet would run a cell that starts like a formula, so that
// gets an apostrophe in front.
static void write_csv_text(FILE *stream, const char *text) {
    bool formula = *text && strchr("=+-@\t\r", *text);
    if (!formula && !strpbrk(text, "\",;\r\n")) {
        text_write(stream, text, ESCAPE_NOTHING);
        return;
    }
    fputs(formula ? "\"'" : "\"", stream);
    text_write(stream, text, ESCAPE_QUOTES);
    fputc('"', stream);
}

static void write_csv_header(const Sheet *sheet) {
    const char *separator = "";
    for (size_t i = 0; i < sheet->columns.count; i++) {
        if (sheet->columns.items[i].key) {
            fputs(separator, sheet->page->stream);
            write_csv_text(sheet->page->stream, sheet->columns.items[i].key);
            separator = ",";
        }
    }
    fputc('\n', sheet->page->stream);
}

static void end_row(Sheet *sheet) {
    if (sheet->row_count && sheet->page->format == FORMAT_JSON) {
        out_close(&sheet->page->json, '}');
    } else if (sheet->page->format == FORMAT_CSV) {
        sheet->row_count ? (void)fputc('\n', sheet->page->stream) : write_csv_header(sheet);
    }
}

// Moves to the next cell, and returns its column if this format shows that.
static SheetColumn *start_cell(Sheet *sheet) {
    Page *page = sheet->page;
    if (!sheet->next) {
        end_row(sheet);
        sheet->row_count++;
        sheet->row_has_data = false;
        if (page->format == FORMAT_JSON) {
            out_open(&page->json, nullptr, '{');
        }
    }
    SheetColumn *column = &sheet->columns.items[sheet->next];
    sheet->next = (sheet->next + 1) % sheet->columns.count;
    if (page->format == FORMAT_TEXT) {
        VECTOR_PUSH(sheet->cells, (SheetCell){});
        return column->heading ? column : nullptr;
    }
    if (column->key && page->format == FORMAT_CSV && sheet->row_has_data) {
        fputc_unlocked(',', page->stream);
    }
    sheet->row_has_data |= column->key != nullptr;
    return column->key ? column : nullptr;
}

static SheetCell *keep_text(Sheet *sheet, SheetColumn *column, const char *text) {
    SheetCell *cell = &sheet->cells.items[sheet->cells.count - 1];
    cell->text = copy_or_null(text);
    size_t width = text_width(text);
    column->width = width > column->width ? width : column->width;
    return cell;
}

// `shown` is for text. `literal` is a JSON number or word, or nullptr for no value.
static void put_literal(Sheet *sheet, SheetColumn *column, const char *shown, const char *literal) {
    Page *page = sheet->page;
    if (page->format == FORMAT_TEXT) {
        keep_text(sheet, column, shown);
    } else if (page->format == FORMAT_JSON) {
        out_literal(&page->json, column->key, literal ? literal : "null");
    } else if (literal) {
        fputs_unlocked(literal, page->stream);
    }
}

static void put_cost(Sheet *sheet, Cost cost, Numeral (*format)(Cost)) {
    SheetColumn *column = start_cell(sheet);
    if (column) {
        Numeral numeral = (sheet->page->format == FORMAT_TEXT ? format : format_plain)(cost);
        put_literal(sheet, column, numeral.text, numeral.text);
    }
}

static void put_real(Sheet *sheet, double value, Numeral (*format)(double)) {
    SheetColumn *column = start_cell(sheet);
    if (column) {
        Numeral numeral = (sheet->page->format == FORMAT_TEXT ? format : format_real)(value);
        put_literal(sheet, column, isfinite(value) ? numeral.text : "",
                    isfinite(value) ? numeral.text : nullptr);
    }
}

static Numeral format_nonzero(Cost cost) {
    return cost ? format_grouped(cost) : (Numeral){""};
}

void sheet_blank(Sheet *sheet) {
    put_real(sheet, NAN, format_real);
}

void sheet_cost(Sheet *sheet, Cost cost) {
    put_cost(sheet, cost, format_grouped);
}

void sheet_nonzero(Sheet *sheet, Cost cost) {
    put_cost(sheet, cost, format_nonzero);
}

void sheet_change(Sheet *sheet, Cost change) {
    put_cost(sheet, change, format_change);
}

void sheet_number(Sheet *sheet, Cost number) {
    put_cost(sheet, number, format_plain);
}

void sheet_share(Sheet *sheet, double share) {
    put_real(sheet, share, format_percent);
}

void sheet_relative(Sheet *sheet, double change) {
    put_real(sheet, change, format_relative);
}

void sheet_flag(Sheet *sheet, bool flag, const char *mark) {
    SheetColumn *column = start_cell(sheet);
    if (column) {
        put_literal(sheet, column, flag ? mark : "", flag ? "true" : "false");
    }
}

static SheetCell *put_text(Sheet *sheet, const char *text) {
    Page *page = sheet->page;
    SheetColumn *column = start_cell(sheet);
    if (column && page->format == FORMAT_TEXT) {
        column->is_words = true;
        return keep_text(sheet, column, text);
    }
    if (column && page->format == FORMAT_JSON) {
        out_string(&page->json, column->key, text);
    } else if (column) {
        write_csv_text(page->stream, text);
    }
    return nullptr;
}

void sheet_text(Sheet *sheet, const char *text) {
    put_text(sheet, text);
}

void sheet_colored(Sheet *sheet, const char *text, ClassId class_id) {
    SheetCell *cell = put_text(sheet, text);
    if (cell) {
        cell->style = class_color(class_id).terminal;
    }
}

void sheet_function(Sheet *sheet, const char *prefix, const ModelFunction *function,
                    const char *remark) {
    SheetColumn *column = &sheet->columns.items[sheet->next];
    SheetCell *cell = put_text(sheet, function->name);
    if (cell) {
        const char *file = name_of_path(function->file);
        const char *place = *file ? file : name_of_path(function->object);
        // Quern's own names may hold their file already.
        place = strstr(function->name, place) || strstr(remark, place) ? "" : place;
        size_t width =
            text_width(prefix) + text_width(cell->text) + (*remark ? 1 + text_width(remark) : 0);
        column->width = width > column->width ? width : column->width;
        cell->prefix = copy_or_null(prefix);
        cell->suffix =
            export_format("%s%s%s%s", *remark ? " " : "", remark, *place ? "  " : "", place);
    }
    put_text(sheet, function->file);
    put_text(sheet, function->object);
}

// Text

static char *cut_to(const char *text, size_t width) {
    if (text_width(text) <= width) {
        return copy_or_null(text);
    }
    return export_format("%.*s%s", (int)text_fitting(text, width ? width - 1 : 0), text,
                         width ? "…" : "");
}

static void write_last_cell(Page *page, const SheetCell *cell, size_t room) {
    if (!cell->prefix) {
        char *text = cut_to(cell->text, room);
        page_styled(page, cell->style, text);
        free(text);
        return;
    }
    // A deep tree loses its outer levels before it loses its names.
    size_t indent = text_width(cell->prefix), allowed = room - room / 3;
    const char *prefix =
        cell->prefix + (indent > allowed ? text_fitting(cell->prefix, indent - allowed) : 0);
    room -= text_width(prefix);
    // The remark outranks the end of a long name; the file does not.
    const char *file = strstr(cell->suffix, "  ");
    char *remark = export_format(
        "%.*s", (int)(file ? (size_t)(file - cell->suffix) : strlen(cell->suffix)), cell->suffix);
    size_t reserved = text_width(remark) <= room / 2 ? text_width(remark) : 0;
    char *name = name_shortened(cell->text, room - reserved);
    room -= text_width(name);
    page_styled(page, STYLE_FAINT, prefix);
    page_styled(page, cell->style, name);
    page_styled(page, STYLE_FAINT,
                text_width(cell->suffix) <= room ? cell->suffix
                : text_width(remark) <= room     ? remark
                                                 : "");
    free(remark);
    free(name);
}

static void write_row(const Sheet *sheet, const SheetCell *cells, size_t last) {
    Page *page = sheet->page;
    size_t used = 0, owed = 0; // spaces are written only when something follows them
    for (size_t i = 0; i <= last; i++) {
        const SheetColumn *column = &sheet->columns.items[i];
        if (!column->heading) {
            continue;
        }
        const SheetCell *cell = &cells[i];
        size_t padding = column->width - text_width(cell->text);
        owed += column->is_words ? 0 : padding;
        if (*cell->text || cell->prefix) {
            fprintf(page->stream, "%*s", (int)owed, "");
            owed = 0;
            if (i == last && column->is_words) {
                write_last_cell(page, cell,
                                !page->width         ? UNLIMITED
                                : page->width > used ? page->width - used
                                                     : 1);
            } else {
                page_styled(page, cell->style, cell->text);
            }
        }
        owed += (column->is_words ? padding : 0) + GAP;
        used += column->width + GAP;
    }
    fputc('\n', page->stream);
}

// Hides columns until the rest fit, and returns the last one.
static size_t fit_columns(Sheet *sheet) {
    for (;;) {
        size_t needed = 0, last = 0;
        SheetColumn *sparest = nullptr;
        for (size_t i = 0; i < sheet->columns.count; i++) {
            SheetColumn *column = &sheet->columns.items[i];
            if (column->heading) {
                needed += column->width + GAP;
                last = i;
                sparest = column->spare && (!sparest || column->spare >= sparest->spare) ? column
                                                                                         : sparest;
            }
        }
        const SheetColumn *final = &sheet->columns.items[last];
        needed -= GAP + (final->is_words && final->width > LEAST_LAST_WIDTH
                             ? final->width - LEAST_LAST_WIDTH
                             : 0);
        if (!sparest || !sheet->page->width || needed <= sheet->page->width) {
            return last;
        }
        free(sparest->heading);
        sparest->heading = nullptr;
    }
}

static void write_text(Sheet *sheet) {
    size_t last = fit_columns(sheet), count = sheet->columns.count;
    SheetCell *headings = export_zeroed(count, sizeof *headings);
    for (size_t i = 0; i < count; i++) {
        headings[i] = (SheetCell){.text = sheet->columns.items[i].heading, .style = STYLE_BOLD};
    }
    write_row(sheet, headings, last);
    free(headings);
    for (size_t row = 0; row < sheet->row_count; row++) {
        write_row(sheet, sheet->cells.items + row * count, last);
    }
}

void sheet_finish(Sheet *sheet) {
    end_row(sheet);
    if (sheet->page->format == FORMAT_JSON) {
        out_close(&sheet->page->json, ']');
    } else if (sheet->page->format == FORMAT_TEXT) {
        write_text(sheet);
    }
    for (size_t i = 0; i < sheet->cells.count; i++) {
        free(sheet->cells.items[i].text);
        free(sheet->cells.items[i].prefix);
        free(sheet->cells.items[i].suffix);
    }
    for (size_t i = 0; i < sheet->columns.count; i++) {
        free(sheet->columns.items[i].key);
        free(sheet->columns.items[i].heading);
    }
    free(sheet->cells.items);
    free(sheet->columns.items);
    free(sheet);
}
