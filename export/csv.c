#include "export/csv.h"

#include "export/input.h"
#include "export/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum { MOST_TITLE_ROWS = 50, LONGEST_NUMBER = 60 };

// The text is empty, or ends in a newline.
static bool load(CsvTable *table, Failure *failure) {
    int descriptor = open(table->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return export_fail(failure, "%s: %s", table->path, strerror(errno));
    }
    LineInput *input = line_input_open(descriptor);
    TextBuffer buffer;
    FILE *stream = text_open(&buffer);
    Failure fault;
    InputStatus status;
    for (LineRun run; (status = line_input_next(input, &run, &fault)) == INPUT_LINES;) {
        fwrite(run.start, 1, run.end - run.start, stream);
    }
    line_input_close(input);
    close(descriptor);
    table->text = text_close(&buffer);
    if (status == INPUT_FAILED) {
        return export_fail(failure, "%s: %.400s", table->path, fault.message);
    }
    return strlen(table->text) == buffer.length ||
           export_fail(failure, "%s: this is not a text file", table->path);
}

// Adds one row's cells, unquoted and trimmed in place. Returns the next row, or nullptr if a quote
// stays open.
static char *split_row(char *at, char separator, TextList *cells, uint64_t *line) {
    for (char ending = separator; ending == separator;) {
        at += strspn(at, " ");
        char *cell = at, *out = at;
        for (bool quoted = *at == '"' && *at++; quoted; at++) {
            if (!*at) {
                return nullptr;
            }
            *line += *at == '\n';
            quoted = *at != '"' || at[1] == '"';
            at += quoted && *at == '"';
            *out = *at;
            out += quoted;
        }
        const char *kept = out;
        while (*at != separator && *at != '\n') {
            *out++ = *at++;
        }
        ending = *at++;
        while (out > kept && isspace((unsigned char)out[-1])) {
            out--;
        }
        *out = '\0';
        VECTOR_PUSH(*cells, cell);
    }
    ++*line;
    return at;
}

// People retype "heap_bytes" as "Heap Bytes".
static bool is_heading(const char *cell, const char *name) {
    while (*name && (*cell == ' ' ? '_' : tolower((unsigned char)*cell)) == *name) {
        cell++;
        name++;
    }
    return !*cell && !*name;
}

// The separator by which the line has the cell; 0 if none gives it.
static char find_separator(const char *line, const char *known_column) {
    char found = 0;
    size_t most = 0;
    for (const char *separator = ",;\t"; *separator; separator++) {
        char *copy = export_check(strndup(line, strcspn(line, "\n") + 1));
        TextList cells = {};
        split_row(copy, *separator, &cells, &(uint64_t){});
        for (size_t i = 0; i < cells.count; i++) {
            if (is_heading(cells.items[i], known_column) && cells.count > most) {
                found = *separator;
                most = cells.count;
            }
        }
        free(cells.items);
        free(copy);
    }
    return found;
}

static size_t filled_cells(const TextList *cells, size_t first) {
    size_t end = cells->count;
    while (end > first && !*cells->items[end - 1]) {
        end--;
    }
    return end - first;
}

bool csv_read(const char *path, const char *known_column, CsvTable *table, Failure *failure) {
    *table = (CsvTable){.path = path};
    if (!load(table, failure)) {
        return false;
    }
    char *at = table->text + (strncmp(table->text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    uint64_t line = 1;
    for (; *at && line <= MOST_TITLE_ROWS && !(table->separator = find_separator(at, known_column));
         line++) {
        at = strchr(at, '\n') + 1;
    }
    if (!table->separator) {
        return export_fail(failure, "%s: no header line with the column '%s'", path, known_column);
    }
    while (*at) {
        size_t first = table->cells.count;
        uint64_t start = line;
        if (!(at = split_row(at, table->separator, &table->cells, &line))) {
            return export_fail(failure, "%s:%" PRIu64 ": a quote is never closed", path, start);
        }
        size_t filled = filled_cells(&table->cells, first), count = table->cells.count - first;
        table->column_count = first ? table->column_count : filled;
        if (filled && (filled > table->column_count || count < table->column_count)) {
            return export_fail(failure, "%s:%" PRIu64 ": %zu cells, where the header has %zu", path,
                               start, count, table->column_count);
        }
        table->cells.count = first + (filled ? table->column_count : 0);
        if (first && filled) {
            table->row_count = VECTOR_PUSH(table->lines, start) + 1;
        }
    }
    return true;
}

void csv_free(CsvTable *table) {
    free(table->cells.items);
    free(table->lines.items);
    free(table->text);
}

size_t csv_column(const CsvTable *table, const char *name) {
    for (size_t column = 0; column < table->column_count; column++) {
        if (is_heading(csv_heading(table, column), name)) {
            return column;
        }
    }
    return NO_COLUMN;
}

const char *csv_heading(const CsvTable *table, size_t column) {
    return table->cells.items[column];
}

const char *csv_cell(const CsvTable *table, size_t row, size_t column) {
    return table->cells.items[(row + 1) * table->column_count + column];
}

// The length of the mark here if three digits follow it, as they follow one that groups; else 0.
static size_t group_mark(const char *at) {
    static const char *const marks[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019", "\xa0"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        size_t length = strlen(marks[i]);
        if (strncmp(at, marks[i], length) == 0 && strspn(at + length, "0123456789") == 3) {
            return length;
        }
    }
    return 0;
}

// Writes the number as C spells it. Returns why it cannot be, or nullptr.
static const char *normalise(const char *at, bool whole, char decimal_mark, char *out) {
    if (*at == '-' || *at == '+') {
        *out++ = *at++;
    }
    size_t leading = strspn(at, "0123456789"), length = group_mark(at + leading);
    const char *mark = at + leading;
    bool groups = length && leading && leading <= 3 && *at != '0' && !strpbrk(at, "eE");
    if (groups && !whole && strchr(".,", *mark) && !mark[4]) {
        if (*mark != decimal_mark) {
            return "is ambiguous: save the file without digit grouping";
        }
        groups = false;
    }
    out = mempcpy(out, at, leading);
    for (at = mark; groups && group_mark(at) == length && memcmp(at, mark, length) == 0;
         at += length + 3) {
        out = mempcpy(out, at + length, 3);
    }
    stpcpy(out, at);
    *out = *at == ',' ? '.' : *at;
    return groups && *at == *mark ? "is not a number" : nullptr;
}

bool csv_number(const CsvTable *table, size_t row, size_t column, bool whole, double *number,
                Failure *failure) {
    const char *cell = csv_cell(table, row, column), *problem = "is not a number";
    char plain[LONGEST_NUMBER + 1], *end;
    if (strlen(cell) <= LONGEST_NUMBER &&
        !(problem = normalise(cell, whole, table->separator == ';' ? ',' : '.', plain))) {
        *number = strtod(plain, &end);
        problem = end == plain || *end || !isfinite(*number) ? "is not a number" : nullptr;
    }
    return !problem ||
           export_fail(failure, "%s:%" PRIu64 ": '%.60s' in the column '%.60s' %s", table->path,
                       table->lines.items[row], cell, csv_heading(table, column), problem);
}
