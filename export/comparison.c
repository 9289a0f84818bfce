#include "export/comparison.h"

#include "export/text.h"

#include <math.h>

// ---- Reading ----

static const char MESSAGE[] = "message", PAGE_SIZE_COLUMN[] = "page_size";

// Other columns are the user's notes.
static const char *const KNOWN_COLUMNS[] = {"ops",
                                            "collector_work",
                                            "accessed_pages",
                                            "dirtied_pages",
                                            "total_pages_in_use",
                                            "heap_bytes",
                                            "allocated_bytes",
                                            "promoted_bytes",
                                            "barrier_hits",
                                            "minor_collections",
                                            "major_collections",
                                            "time_ns",
                                            "collector_time_ns",
                                            "instructions",
                                            "mutator_instructions",
                                            "collector_instructions"};

static const char *message_of(const CsvTable *table, size_t row) {
    return csv_cell(table, row, csv_column(table, MESSAGE));
}

// Every message is a call. A row without one holds what a spreadsheet's user added, such as sums.
static bool is_result(const CsvTable *table, size_t row) {
    const char *message = message_of(table, row);
    return *message && strcasecmp(message, "total") != 0 && strcasecmp(message, "sum") != 0;
}

static bool read_series(const CsvTable *table, ResultColumn *column, ResultSeries *series,
                        Failure *failure) {
    size_t place = csv_column(table, column->name);
    series->values = export_zeroed(table->row_count + 1, sizeof *series->values);
    for (size_t row = 0; row < table->row_count; row++) {
        double value;
        if (!is_result(table, row)) {
            continue;
        }
        if (!csv_number(table, row, place, true, &value, failure)) {
            return false;
        }
        if (!(value >= 0 && value < 0x1p64)) {
            return export_fail(failure, "%s:%llu: '%s' under %s is no count", table->path,
                               (unsigned long long)table->lines.items[row],
                               csv_cell(table, row, place), column->name);
        }
        series->values[series->count++] = value;
        Cost count = cost_rounded(value);
        series->total += count;
        series->largest = count > series->largest ? count : series->largest;
    }
    if (column->is_size && series->count) {
        series->total /= (Cost)series->count;
    }
    column->largest = series->largest > column->largest ? series->largest : column->largest;
    return series->count || export_fail(failure, "%s has no results", table->path);
}

static bool read_column(Comparison *comparison, const char *name, Failure *failure) {
    const char *having = nullptr, *lacking = nullptr;
    for (size_t i = 0; i < comparison->file_count; i++) {
        const CsvTable *table = &comparison->files[i];
        *(csv_column(table, name) == NO_COLUMN ? &lacking : &having) = table->path;
    }
    if (lacking) {
        if (having) {
            VECTOR_PUSH(comparison->warnings,
                        export_format("%s has no column %s, so it is left out", lacking, name));
        }
        return true;
    }
    VECTOR_PUSH(comparison->columns,
                (ResultColumn){.name = name,
                               .is_size = !strcmp(name, "heap_bytes") || strstr(name, "_in_use"),
                               .is_time = strstr(name, "_ns")});
    ResultColumn *column = &comparison->columns.items[comparison->columns.count - 1];
    for (size_t i = 0; i < comparison->file_count; i++) {
        if (!read_series(&comparison->files[i], column, &column->series[i], failure)) {
            return false;
        }
    }
    return true;
}

static size_t next_result(const CsvTable *table, size_t row) {
    while (row < table->row_count && !is_result(table, row)) {
        row++;
    }
    return row;
}

static void check_messages(Comparison *comparison, const CsvTable *first, const CsvTable *other) {
    size_t left = next_result(first, 0), right = next_result(other, 0), number = 1;
    for (; left < first->row_count && right < other->row_count &&
           strcmp(message_of(first, left), message_of(other, right)) == 0;
         number++) {
        left = next_result(first, left + 1);
        right = next_result(other, right + 1);
    }
    if (left < first->row_count || right < other->row_count) {
        VECTOR_PUSH(comparison->warnings,
                    export_format("%s and %s have different messages, from number %zu on",
                                  first->path, other->path, number));
    }
}

static double page_size_of(const CsvTable *table) {
    size_t column = csv_column(table, PAGE_SIZE_COLUMN);
    double size;
    Failure ignored;
    return column != NO_COLUMN &&
                   csv_number(table, next_result(table, 0), column, true, &size, &ignored)
               ? size
               : 0;
}

bool comparison_read(const TextList *paths, Comparison *comparison, Failure *failure) {
    *comparison = (Comparison){};
    for (size_t i = 0; i < paths->count; i++) {
        if (!csv_read(paths->items[i], MESSAGE, &comparison->files[comparison->file_count++],
                      failure)) {
            return false;
        }
    }
    for (size_t i = 0; i < COUNT_OF(KNOWN_COLUMNS); i++) {
        if (!read_column(comparison, KNOWN_COLUMNS[i], failure)) {
            return false;
        }
    }
    if (!comparison->columns.count) {
        return export_fail(failure, "the files have no column of results in common");
    }
    const CsvTable *first = comparison->files;
    for (const CsvTable *other = first + 1; other < first + comparison->file_count; other++) {
        check_messages(comparison, first, other);
        double size = page_size_of(first), other_size = page_size_of(other);
        if (size > 0 && other_size > 0 && size != other_size) {
            VECTOR_PUSH(comparison->warnings, export_format("%s and %s have different page sizes",
                                                            first->path, other->path));
        }
    }
    return true;
}

void comparison_free(Comparison *comparison) {
    for (size_t file = 0; file < comparison->file_count; file++) {
        csv_free(&comparison->files[file]);
        for (size_t i = 0; i < comparison->columns.count; i++) {
            free(comparison->columns.items[i].series[file].values);
        }
    }
    for (size_t i = 0; i < comparison->warnings.count; i++) {
        free((char *)comparison->warnings.items[i]);
    }
    free(comparison->columns.items);
    free(comparison->warnings.items);
}

double series_peak(const ResultSeries *series, size_t index, size_t count) {
    size_t first = index * series->count / count, end = (index + 1) * series->count / count;
    double peak = series->values[first];
    for (size_t i = first; i < end; i++) {
        peak = fmax(peak, series->values[i]);
    }
    return peak;
}

// ---- The table ----

static void put_bars(Sheet *sheet, const ResultColumn *column, const ResultSeries *series) {
    enum { BAR_COUNT = 24, BAR_BYTES = 3 };
    static const char *const bars[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    char text[BAR_COUNT * BAR_BYTES + 1] = "", *end = text;
    size_t count = series->count < BAR_COUNT ? series->count : BAR_COUNT;
    for (size_t i = 0; i < count; i++) {
        double share = cost_share(cost_rounded(series_peak(series, i, count)), column->largest);
        end = stpcpy(end, bars[(size_t)ceil(share * 8)]);
    }
    sheet_text(sheet, text);
}

static void put_change(Sheet *sheet, bool is_first, Cost old, Cost new) {
    if (is_first || (old == 0 && new != 0)) {
        sheet_blank(sheet);
    } else {
        sheet_relative(sheet, cost_share(new - old, old));
    }
}

void comparison_report(const Comparison *comparison, Page *page) {
    page_line(page, "Changes are from the first file. For the heap's size, the total is the mean.");
    page_break(page);
    Sheet *sheet = sheet_new(page, "columns");
    sheet_column(sheet, "column", "Column", 0);
    sheet_column(sheet, "file", "File", 0);
    sheet_column(sheet, "total", "Total", 0);
    sheet_column(sheet, "difference", nullptr, 0);
    sheet_column(sheet, "change", "Change", 0);
    sheet_column(sheet, "largest", "Largest", 2);
    sheet_column(sheet, "largest_change", "Change", 2);
    sheet_column(sheet, nullptr, "By message", 1);
    for (size_t i = 0; i < comparison->columns.count; i++) {
        const ResultColumn *column = &comparison->columns.items[i];
        const ResultSeries *first = column->series;
        for (size_t file = 0; file < comparison->file_count; file++) {
            const ResultSeries *series = &column->series[file];
            sheet_text(sheet, file == 0 || page->format != FORMAT_TEXT ? column->name : "");
            sheet_text(sheet, comparison->files[file].path);
            sheet_cost(sheet, series->total);
            sheet_change(sheet, series->total - first->total);
            put_change(sheet, file == 0, first->total, series->total);
            sheet_cost(sheet, series->largest);
            put_change(sheet, file == 0, first->largest, series->largest);
            put_bars(sheet, column, series);
        }
    }
    sheet_finish(sheet);
}
