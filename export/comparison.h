// Compares result files of `quern gc replay`, column by column.
#pragma once

#include "export/csv.h"
#include "export/sheet.h"

enum { MAX_COMPARED_FILES = 16 };

// One column of one file.
typedef struct {
    double *values;
    size_t count;
    Cost total; // For a size, the mean.
    Cost largest;
} ResultSeries;

typedef struct {
    const char *name;
    bool is_size; // A level, such as the heap's size, which it makes no sense to add up.
    bool is_time;
    Cost largest; // In any file.
    ResultSeries series[MAX_COMPARED_FILES];
} ResultColumn;

typedef struct {
    size_t file_count;
    CsvTable files[MAX_COMPARED_FILES];
    VECTOR(ResultColumn) columns; // Those that all files have.
    TextList warnings;
} Comparison;

// Free the comparison also on failure.
bool comparison_read(const TextList *paths, Comparison *comparison, Failure *failure);
void comparison_free(Comparison *comparison);

// The largest value in the `index`th of `count` equal stretches of a series.
double series_peak(const ResultSeries *series, size_t index, size_t count);

void comparison_report(const Comparison *comparison, Page *page);
// An SVG picture, with a row of plots for each column and one plot in it for each file.
void comparison_plot(const Comparison *comparison, FILE *stream);
