// Draws a comparison. The plots of one row share a scale, so their heights can be compared.
#include "export/comparison.h"
#include "export/text.h"

#include <math.h>

enum {
    LEFT = 76,
    TOP = 34,
    PLOT_WIDTH = 300,
    PLOT_HEIGHT = 90,
    COLUMN_STEP = PLOT_WIDTH + 24,
    ROW_STEP = PLOT_HEIGHT + 62,
    ROW_HEADING = 38,
    MAX_NAME_BYTES = 36,
};

// Okabe and Ito's colours, which the colour-blind can tell apart.
static const char *color_of(size_t file) {
    static const char *const colors[] = {"#0072b2", "#d55e00", "#009e73",
                                         "#cc79a7", "#e69f00", "#56b4e9"};
    return colors[file % COUNT_OF(colors)];
}

// The least of 1, 2, 4, 6, 8 times a power of ten that the value does not exceed.
static double scale_for(double value) {
    double unit = pow(10, floor(log10(fmax(value, 1))));
    return value <= unit ? fmax(unit, 2) : 2 * unit * ceil(value / unit / 2);
}

static void draw_name(FILE *stream, const char *path, size_t file) {
    size_t length = strlen(path);
    const char *shown = length > MAX_NAME_BYTES ? path + length - MAX_NAME_BYTES : path;
    while ((*shown & 0xc0) == 0x80) {
        shown++;
    }
    fprintf(stream, "<text x='%zu' y='22' font-size='14' font-weight='bold' fill='%s'>%s",
            LEFT + file * COLUMN_STEP, color_of(file), shown == path ? "" : "…");
    text_write(stream, shown, ESCAPE_MARKUP);
    fputs("</text>\n", stream);
}

static void draw_caption(FILE *stream, const ResultColumn *column, size_t file) {
    const ResultSeries *series = &column->series[file], *first = column->series;
    fprintf(stream, "<text y='-6'>%s %s", column->is_size ? "mean" : "total",
            format_brief(series->total, column->is_time).text);
    if (file > 0 && first->total != 0) {
        fprintf(stream, " (%s)",
                format_relative(cost_share(series->total - first->total, first->total)).text);
    }
    fprintf(stream, ", largest %s</text>\n", format_brief(series->largest, column->is_time).text);
}

// One step for each message, or for the largest of several where there are too many.
static void draw_series(FILE *stream, const ResultSeries *series, double scale, size_t file) {
    size_t count = series->count < 2 * PLOT_WIDTH ? series->count : 2 * PLOT_WIDTH;
    fprintf(stream, "<path fill='%s' fill-opacity='0.6' stroke='%s' stroke-width='0.6' d='M0 %d",
            color_of(file), color_of(file), PLOT_HEIGHT);
    for (size_t i = 0; i < count; i++) {
        fprintf(stream, "V%.1fH%.1f", PLOT_HEIGHT * (1 - series_peak(series, i, count) / scale),
                (double)(i + 1) * PLOT_WIDTH / (double)count);
    }
    fprintf(stream, "V%dZ'/>\n", PLOT_HEIGHT);
    fprintf(stream,
            "<text y='%d' fill='#666'>1</text>"
            "<text x='%d' y='%d' fill='#666' text-anchor='end'>message %zu</text>\n",
            PLOT_HEIGHT + 13, PLOT_WIDTH, PLOT_HEIGHT + 13, series->count);
}

static void draw_row(FILE *stream, const Comparison *comparison, const ResultColumn *column,
                     size_t top) {
    double scale = scale_for(cost_real(column->largest));
    fprintf(stream, "<text x='8' y='%zu' font-size='13' font-weight='bold'>%s</text>\n", top + 14,
            column->name);
    for (size_t file = 0; file < comparison->file_count; file++) {
        fprintf(stream, "<g transform='translate(%zu %zu)'>\n", LEFT + file * COLUMN_STEP,
                top + ROW_HEADING);
        for (int half = 0; half <= 2; half++) {
            int y = PLOT_HEIGHT - half * PLOT_HEIGHT / 2;
            fprintf(stream, "<path stroke='#ddd' d='M0 %dH%d'/>\n", y, PLOT_WIDTH);
            if (file == 0) {
                fprintf(stream, "<text x='-6' y='%d' fill='#666' text-anchor='end'>%s</text>\n",
                        y + 4, format_brief(cost_rounded(scale * half / 2), column->is_time).text);
            }
        }
        draw_caption(stream, column, file);
        draw_series(stream, &column->series[file], scale, file);
        fputs("</g>\n", stream);
    }
}

void comparison_plot(const Comparison *comparison, FILE *stream) {
    size_t width = LEFT + comparison->file_count * COLUMN_STEP;
    size_t height = TOP + comparison->columns.count * ROW_STEP;
    // With a byte order mark, a browser reads it rightly as HTML too.
    fprintf(stream,
            "\xef\xbb\xbf<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%zu' "
            "viewBox='0 0 %zu %zu' font-family='sans-serif' font-size='11'>\n"
            "<title>Costs by message</title>\n<rect width='%zu' height='%zu' fill='white'/>\n",
            width, height, width, height, width, height);
    for (size_t file = 0; file < comparison->file_count; file++) {
        draw_name(stream, comparison->files[file].path, file);
    }
    for (size_t i = 0; i < comparison->columns.count; i++) {
        draw_row(stream, comparison, &comparison->columns.items[i], TOP + i * ROW_STEP);
    }
    fputs("</svg>\n", stream);
}
