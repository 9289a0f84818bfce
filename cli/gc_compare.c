// `quern gc compare`
#include "cli/gc.h"
#include "export/comparison.h"

static bool compare(const TextList *paths, SheetFormat format, ResultFile *plots) {
    Comparison comparison;
    Failure failure;
    bool succeeded =
        comparison_read(paths, &comparison, &failure) || gc_complain("%s", failure.message);
    for (size_t i = 0; succeeded && i < comparison.warnings.count; i++) {
        gc_complain("warning: %s", comparison.warnings.items[i]);
    }
    if (succeeded) {
        Page page = terminal_page(format);
        comparison_report(&comparison, &page);
        succeeded = terminal_page_end(&page);
    }
    if (succeeded && plots->path) {
        comparison_plot(&comparison, plots->content.stream);
    }
    comparison_free(&comparison);
    return succeeded;
}

static int run(const CommandSyntax *syntax, const TextList *paths, int format, ResultFile *plots) {
    if (paths->count < 2 || paths->count > MAX_COMPARED_FILES) {
        return usage_error(syntax, "name from 2 to %d result files", MAX_COMPARED_FILES);
    }
    const char *dot = plots->path ? strrchr(plots->path, '.') : NULL;
    if (dot && strcasecmp(dot, ".svg") != 0 && strcasecmp(dot, ".html") != 0) {
        return usage_error(syntax, "'%s' does not end in .svg or .html", plots->path);
    }
    bool succeeded = result_begin(plots, paths) && compare(paths, (SheetFormat)format, plots);
    return result_end(plots, succeeded) ? 0 : EXIT_BAD_INPUT;
}

int command_gc_compare(int count, char **arguments) {
    // Plots can be made again, so they are replaced like any other picture.
    ResultFile plots = {.overwrite = true};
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
    TextList paths = {0};
    int status = parse_arguments(&syntax, count, arguments, &paths);
    status = status == PARSED ? run(&syntax, &paths, format, &plots) : status;
    free(paths.items);
    return status;
}
