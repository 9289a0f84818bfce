// `quern gc compare`
#include "cli/gc.h"
#include "export/comparison.h"

#include <locale.h>

static bool compare(const TextList *paths, SheetFormat format, Output *plots) {
    Comparison comparison;
    Failure failure;
    bool succeeded =
        comparison_read(paths, &comparison, &failure) || complain("%s", failure.message);
    for (size_t i = 0; succeeded && i < comparison.warnings.count; i++) {
        complain("warning: %s", comparison.warnings.items[i]);
    }
    if (succeeded && plots->path && (succeeded = output_open(plots))) {
        comparison_plot(&comparison, plots->stream);
        succeeded = output_close(plots, true);
    }
    if (succeeded && (!plots->path || output_is_file(plots))) {
        Output standard = {};
        setlocale(LC_CTYPE, "C.UTF-8");
        Page page = output_page(&standard, format, SIZE_MAX);
        page_begin(&page);
        comparison_report(&comparison, &page);
        page_end(&page);
        succeeded = output_close(&standard, true);
    }
    comparison_free(&comparison);
    return succeeded;
}

static int run(const CommandSyntax *syntax, const TextList *paths, int format, Output *plots) {
    if (paths->count < 2 || paths->count > MAX_COMPARED_FILES) {
        return usage_error(syntax, "name from 2 to %d result files", MAX_COMPARED_FILES);
    }
    if (output_format(plots, (const char *[]){"svg", "html", nullptr}, -1) < 0) {
        return usage_error(syntax, "'%s' does not end in .svg or .html", plots->path);
    }
    return output_check(plots, paths) && compare(paths, (SheetFormat)format, plots)
               ? 0
               : EXIT_BAD_INPUT;
}

int command_gc_compare(int count, char **arguments) {
    // Plots can be made again, so they are replaced like any other picture.
    Output plots = {};
    int format = FORMAT_TEXT;
    const CommandOption table[] = {
        {"output", 'o', ARGUMENT_TEXT, &plots.path, "FILE", "draw the plots, as .svg or .html"},
        {"format", 0, ARGUMENT_CHOICE, &format, "text|json|csv", "of standard output"},
        {0},
    };
    const CommandSyntax syntax = {
        "gc compare",
        "FIRST.csv OTHER.csv...",
        "Compares results of 'quern gc replay': prints how each column changed from the first "
        "file,\n"
        "and plots the files side by side. A spreadsheet may have saved them.",
        "  quern gc compare old.csv new.csv\n"
        "  quern gc compare generational.csv copying.csv compacting.csv -o plots.svg\n",
        {table}};
    TextList paths = {};
    int status = parse_arguments(&syntax, count, arguments, &paths);
    status = status == PARSED ? run(&syntax, &paths, format, &plots) : status;
    free(paths.items);
    return status;
}
