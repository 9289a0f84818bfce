// Reads a CSV file, also after a spreadsheet has saved it: with semicolons or tabs, a byte order
// mark, title rows, empty rows, grouped digits or decimal commas. export/sheet.h writes CSV.
#pragma once

#include "export/support.h"

#define NO_COLUMN SIZE_MAX

typedef struct {
    const char *path;
    char separator;
    size_t column_count, row_count; // the header is no row
    TextList cells;                 // the header's, then each row's
    VECTOR(uint64_t) lines;         // where each row starts in the file
    char *text;
} CsvTable;

// The header is the first line that has a cell `known_column`. Free the table also on failure.
bool csv_read(const char *path, const char *known_column, CsvTable *table, Failure *failure);
void csv_free(CsvTable *table);

// `name` is in lower case. The heading may have capitals, and spaces for underscores.
// NO_COLUMN if there is none.
size_t csv_column(const CsvTable *table, const char *name);
const char *csv_heading(const CsvTable *table, size_t column);
const char *csv_cell(const CsvTable *table, size_t row, size_t column);

// "1,234" and "1.234" are 1234 in a column of `whole` numbers. In another, they are refused unless
// the mark is the decimal one that goes with the file's separator. An empty cell is refused too.
bool csv_number(const CsvTable *table, size_t row, size_t column, bool whole, double *number,
                Failure *failure);
