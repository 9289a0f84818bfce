#include "export/timeline.h"

#include "export/csv.h"

#include <inttypes.h>

enum { COLUMN_RUN = MOMENT_NUMBERS, COLUMN_KIND, COLUMNS };

static const char *const headings[COLUMNS] = {"start_ns",
                                              "duration_ns",
                                              "used_before_bytes",
                                              "used_bytes",
                                              "reserved_bytes",
                                              "malloc_bytes",
                                              "minor_threshold_bytes",
                                              "major_threshold_bytes",
                                              "run",
                                              "kind"};
static const char *const kinds[] = {"minor", "major", "slice", "frame"};

// Rows of one run follow each other, so the search from the end is short.
static TimelineRun *find_run(Timeline *timeline, size_t first, char *name) {
    for (size_t i = timeline->count; i-- > first;) {
        if (strcmp(timeline->items[i].name, name) == 0) {
            free(name);
            return &timeline->items[i];
        }
    }
    size_t added = VECTOR_PUSH(*timeline, (TimelineRun){.name = name});
    return &timeline->items[added];
}

static bool read_moment(const CsvTable *table, size_t row, const size_t *columns, Moment *moment,
                        Failure *failure) {
    const char *kind = csv_cell(table, row, columns[COLUMN_KIND]);
    for (moment->kind = 0; strcasecmp(kind, kinds[moment->kind]) != 0; moment->kind++) {
        if (moment->kind == MOMENT_FRAME) {
            return export_fail(failure,
                               "%s:%" PRIu64
                               ": the kind '%.60s' is none of minor, major, slice and frame",
                               table->path, table->lines.items[row], kind);
        }
    }
    for (size_t i = 0; i < MOMENT_NUMBERS; i++) {
        if (!csv_number(table, row, columns[i], true, &moment->numbers[i], failure)) {
            return false;
        }
    }
    return true;
}

bool timeline_read(Timeline *timeline, const char *path, bool labelled, Failure *failure) {
    CsvTable table;
    size_t columns[COLUMNS], first = timeline->count;
    bool done = csv_read(path, headings[0], &table, failure);
    for (size_t i = 0; done && i < COLUMNS; i++) {
        columns[i] = csv_column(&table, headings[i]);
        done = columns[i] != NO_COLUMN ||
               export_fail(failure, "%s: the column '%s' is missing", path, headings[i]);
    }
    for (size_t row = 0; done && row < table.row_count; row++) {
        Moment moment;
        done = read_moment(&table, row, columns, &moment, failure);
        if (done) {
            char *name = export_format("%s%s%s", labelled ? path : "", labelled ? ": " : "",
                                       csv_cell(&table, row, columns[COLUMN_RUN]));
            VECTOR_PUSH(find_run(timeline, first, name)->moments, moment);
        }
    }
    csv_free(&table);
    return done;
}

void timeline_free(Timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++) {
        free(timeline->items[i].name);
        free(timeline->items[i].moments.items);
    }
    free(timeline->items);
}

void timeline_write(const Timeline *timeline, JsonOut *json) {
    out_open(json, "runs", '[');
    for (size_t i = 0; i < timeline->count; i++) {
        const TimelineRun *run = &timeline->items[i];
        out_open(json, nullptr, '{');
        out_string(json, "name", run->name);
        out_open(json, "moments", '[');
        for (size_t row = 0; row < run->moments.count; row++) {
            out_open(json, nullptr, '[');
            out_cost(json, nullptr, run->moments.items[row].kind);
            for (size_t each = 0; each < MOMENT_NUMBERS; each++) {
                double number = run->moments.items[row].numbers[each];
                __builtin_fabs(number) < 0x1p53 ? out_cost(json, nullptr, cost_rounded(number))
                                                : out_real(json, nullptr, number);
            }
            out_close(json, ']');
        }
        out_close(json, ']');
        out_close(json, '}');
    }
    out_close(json, ']');
}
