// Annotated source: each costly line, the calls that it makes, and the lines around it.
#include "export/names.h"
#include "export/report.h"
#include "export/source.h"
#include "export/text.h"

#include <math.h>

// Text leaves out calls that are few and cost nothing.
enum { FEW_CALLS = 100, USUAL_FILES = 10, NAMED_MISSING = 5, TAB_WIDTH = 4 };

typedef struct {
    const Report *report;
    const SourceIndex *index;
    const SourceFile *file;
    Sheet *sheet;
    double least; // the cost that makes a line worth showing
    uint64_t last_written;
} Listing;

static Sheet *open_listing(const Report *report) {
    Sheet *sheet = sheet_new(report->page, "lines");
    sheet_column(sheet, "file", nullptr, 0);
    for (size_t i = 0; i < report->options->events.count; i++) {
        sheet_event_column(sheet, "cost", "%s", report_event(report, i)->name, i ? 2 : 1);
    }
    sheet_column(sheet, "share", "share", 0);
    sheet_column(sheet, "line", "line", 0);
    sheet_column(sheet, "callee", nullptr, 0);
    sheet_column(sheet, "calls", nullptr, 0);
    sheet_column(sheet, "text", "source", 0);
    return sheet;
}

static Cost sum_sites(const Listing *listing, Id event, size_t first, size_t end, SiteKind kind) {
    return source_sum(listing->report->analysis, listing->index, event, first, end, kind);
}

static void write_costs(const Listing *listing, size_t first, size_t end, SiteKind kind) {
    const Report *report = listing->report;
    sheet_text(listing->sheet, listing->file->path);
    for (size_t i = 0; i < report->options->events.count; i++) {
        sheet_nonzero(listing->sheet,
                      sum_sites(listing, report->options->events.items[i], first, end, kind));
    }
    Cost cost = sum_sites(listing, report->analysis->event, first, end, kind);
    bool blank = !cost && report->page->format == FORMAT_TEXT;
    sheet_share(listing->sheet, blank ? NAN : cost_share(cost, report->analysis->total));
}

static char *expand_tabs(const char *line) {
    TextBuffer buffer;
    FILE *stream = text_open(&buffer);
    for (size_t column = 0; *line; line++) {
        column += *line == '\t' ? fprintf(stream, "%*s", (int)(TAB_WIDTH - column % TAB_WIDTH), "")
                                : fputc(*line, stream) != EOF;
    }
    return text_close(&buffer);
}

static void write_line(Listing *listing, uint64_t number, size_t first, size_t end) {
    bool in_text = listing->report->page->format == FORMAT_TEXT;
    if (in_text && listing->file->text && listing->last_written &&
        number > listing->last_written + 1) {
        write_costs(listing, 0, 0, SITE_COST);
        sheet_blank(listing->sheet);
        sheet_blank(listing->sheet);
        sheet_blank(listing->sheet);
        sheet_text(listing->sheet, "⋮");
    }
    listing->last_written = number;
    const char *line = source_line(listing->file, number);
    char *expanded = in_text ? expand_tabs(number ? line : "(no line information)") : nullptr;
    write_costs(listing, first, end, SITE_COST);
    sheet_number(listing->sheet, number);
    sheet_blank(listing->sheet);
    sheet_blank(listing->sheet);
    sheet_text(listing->sheet, in_text ? expanded : line);
    free(expanded);
}

static const ModelSite *site_at(const Listing *listing, size_t position) {
    return &listing->report->analysis->model->sites.items[listing->index->sites.items[position]];
}

static void write_calls(const Listing *listing, size_t first, size_t line_end) {
    const Analysis *analysis = listing->report->analysis;
    bool in_text = listing->report->page->format == FORMAT_TEXT;
    for (size_t end; first < line_end; first = end) {
        const ModelSite *site = site_at(listing, first);
        end = source_run_end(analysis->model, listing->index, first, line_end);
        if (site->kind != SITE_CALL) {
            continue;
        }
        Cost calls = 0;
        for (size_t i = first; i < end; i++) {
            calls += site_at(listing, i)->count;
        }
        if (in_text && calls < FEW_CALLS && site->target != site->function &&
            listing->report->options->events.count == 1 &&
            !sum_sites(listing, analysis->event, first, end, SITE_CALL)) {
            continue;
        }
        const char *callee = analysis->model->functions.items[site->target].name;
        const char *line = source_line(listing->file, site->line);
        char *expanded = expand_tabs(line), *brief = name_shortened(callee, 60);
        char *text = export_format("%*s→ %s (%s×)", (int)strspn(expanded, " ") + 2, "", brief,
                                   format_grouped(calls).text);
        write_costs(listing, first, end, SITE_CALL);
        in_text ? sheet_blank(listing->sheet) : sheet_number(listing->sheet, site->line);
        sheet_text(listing->sheet, callee);
        sheet_cost(listing->sheet, calls);
        sheet_colored(listing->sheet, in_text ? text : line, analysis->classes.main[site->target]);
        free(expanded);
        free(brief);
        free(text);
    }
}

static size_t end_of_line(const Listing *listing, size_t first) {
    size_t end = first;
    while (end < listing->file->end &&
           site_at(listing, end)->line == site_at(listing, first)->line) {
        end++;
    }
    return end;
}

// The first line at or after sites[first] that is worth showing; UINT64_MAX if none is.
static uint64_t next_costly(const Listing *listing, size_t first) {
    Id event = listing->report->analysis->event;
    for (size_t end; first < listing->file->end; first = end) {
        end = end_of_line(listing, first);
        Cost cost = cost_magnitude(sum_sites(listing, event, first, end, SITE_COST)) +
                    cost_magnitude(sum_sites(listing, event, first, end, SITE_CALL));
        if (cost_real(cost) >= listing->least) {
            return site_at(listing, first)->line;
        }
    }
    return UINT64_MAX;
}

static void write_file(Listing *listing) {
    const SourceFile *file = listing->file;
    bool surrounds = listing->report->page->format == FORMAT_TEXT && file->text;
    uint64_t context = surrounds ? listing->report->options->context : 0, number = 0;
    size_t position = file->first;
    listing->last_written = 0;
    for (uint64_t costly, from = file->first;
         (costly = next_costly(listing, from)) != UINT64_MAX;) {
        uint64_t start = costly > context ? costly - context : costly != 0;
        uint64_t stop = !costly || costly >= file->lines.count  ? costly
                        : file->lines.count - costly <= context ? file->lines.count
                                                                : costly + context;
        for (number = start > number ? start : number; number <= stop; number++) {
            while (position < file->end && site_at(listing, position)->line < number) {
                position++;
            }
            bool has_sites = position < file->end && site_at(listing, position)->line == number;
            size_t end = has_sites ? end_of_line(listing, position) : position;
            if (has_sites || number <= file->lines.count) {
                write_line(listing, number, position, end);
                write_calls(listing, position, end);
            } else {
                number = costly > number ? costly - 1 : number;
            }
        }
        while (from < file->end && site_at(listing, from)->line <= costly) {
            from++;
        }
    }
}

void report_source(const Report *report, const IdList *functions) {
    const Analysis *analysis = report->analysis;
    const ReportOptions *options = report->options;
    Page *page = report->page;
    bool in_text = page->format == FORMAT_TEXT, chosen = options->functions.count;
    SourceIndex index = source_index(analysis, functions);
    Listing listing = {
        .report = report,
        .index = &index,
        .sheet = in_text ? nullptr : open_listing(report),
        .least = report_threshold(report, in_text && !chosen ? 0.001 : 0) *
                 cost_real(cost_magnitude(analysis->total)),
    };
    size_t limit = report_limit(report, USUAL_FILES), shown = 0;
    IdList missing = {};
    for (size_t i = 0; i < index.files.count && shown < limit; i++) {
        SourceFile *file = &index.files.items[i];
        listing.file = file;
        if (next_costly(&listing, file->first) == UINT64_MAX) {
            continue;
        }
        source_load(file, analysis->model, &options->source_folders);
        if (!file->text) {
            VECTOR_PUSH(missing, i);
        }
        if (in_text && !file->text && !chosen) {
            continue;
        }
        page_heading(page, "%s: %s self%s", file->path,
                     format_percent(cost_share(file->cost, analysis->total)).text,
                     file->newer ? " (changed since the profile was written)" : "");
        listing.sheet = in_text ? open_listing(report) : listing.sheet;
        write_file(&listing);
        in_text ? sheet_finish(listing.sheet) : (void)0;
        shown++;
    }
    if (!in_text) {
        sheet_finish(listing.sheet);
    }
    if (!index.files.count) {
        page_heading(page, "The profile names no source files; was the program built with -g?");
    } else if (missing.count) {
        page_heading(page, "Source not found (--source-dir=FOLDER says where to look)");
    }
    for (size_t i = 0; i < missing.count && i < NAMED_MISSING; i++) {
        const SourceFile *file = &index.files.items[missing.items[i]];
        page_line(page, "%7s  %s", format_percent(cost_share(file->cost, analysis->total)).text,
                  file->path);
    }
    if (missing.count > NAMED_MISSING) {
        page_line(page, "and %zu more files.", missing.count - NAMED_MISSING);
    }
    free(missing.items);
    source_index_free(&index);
}
