// The costliest source lines, wherever they are.
#include "export/names.h"
#include "export/report.h"
#include "export/source.h"

enum { USUAL_LINES = 30 };

typedef struct {
    size_t file, first, end; // in the source index
    Cost cost;
} RankedLine;

static int compare_lines(const void *left, const void *right, void *) {
    const RankedLine *a = left, *b = right;
    if (a->cost != b->cost) {
        return COMPARE(b->cost, a->cost);
    }
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->first, b->first);
}

static void write_line(const Report *report, Sheet *sheet, const IdList *events, SourceIndex *index,
                       RankedLine line) {
    const Analysis *analysis = report->analysis;
    const Model *model = analysis->model;
    const ModelSite *site = &model->sites.items[index->sites.items[line.first]];
    SourceFile *file = &index->files.items[line.file];
    if (!report->options->without_source) {
        source_load(file, model, &report->options->source_folders);
    }
    for (size_t i = 0; i < events->count; i++) {
        sheet_cost(sheet,
                   source_sum(analysis, index, events->items[i], line.first, line.end, SITE_COST));
        if (!i) {
            sheet_share(sheet, cost_share(line.cost, model->events.items[events->items[0]].total));
        }
    }
    const char *name = model->functions.items[site->function].name,
               *text = source_line(file, site->line);
    char *place = name_of_line(site->file, site->line), *brief = name_shortened(name, 24);
    sheet_text(sheet, site->file);
    sheet_number(sheet, site->line);
    sheet_text(sheet, place);
    sheet_text(sheet, name);
    sheet_text(sheet, brief);
    sheet_text(sheet, text + strspn(text, " \t"));
    free(place);
    free(brief);
}

// The first of the events ranks.
static void write_lines(const Report *report, const char *key, const IdList *functions,
                        const IdList *events, size_t limit, double threshold) {
    const Analysis *analysis = report->analysis;
    const Model *model = analysis->model;
    SourceIndex index = source_index(analysis, functions);
    VECTOR(RankedLine) lines = {};
    for (size_t i = 0; i < index.files.count; i++) {
        const SourceFile *file = &index.files.items[i];
        for (size_t first = file->first, end; first < file->end; first = end) {
            end = source_run_end(model, &index, first, file->end);
            Cost cost = source_sum(analysis, &index, events->items[0], first, end, SITE_COST);
            if (cost &&
                (threshold <= 0 ||
                 cost_share(cost, model->events.items[events->items[0]].total) >= threshold)) {
                VECTOR_PUSH(lines, (RankedLine){i, first, end, cost});
            }
        }
    }
    export_sort(lines.items, lines.count, sizeof(RankedLine), compare_lines, nullptr);
    Sheet *sheet = sheet_new(report->page, key);
    for (size_t i = 0; i < events->count; i++) {
        sheet_event_column(sheet, "self", "%s", model->events.items[events->items[i]].name,
                           i ? 3 : 1);
        if (!i) {
            sheet_column(sheet, "share", "share", 0);
        }
    }
    sheet_column(sheet, "source", nullptr, 0);
    sheet_column(sheet, "line", nullptr, 0);
    sheet_column(sheet, nullptr, "line", 0);
    sheet_column(sheet, "name", nullptr, 0);
    sheet_column(sheet, nullptr, "function", 2);
    sheet_column(sheet, "text", "source", 0);
    for (size_t i = 0; i < lines.count && i < limit; i++) {
        write_line(report, sheet, events, &index, lines.items[i]);
    }
    sheet_finish(sheet);
    free(lines.items);
    source_index_free(&index);
}

void report_lines(const Report *report, const IdList *functions) {
    page_break(report->page);
    write_lines(report, "by_line", functions, &report->options->events,
                report_limit(report, USUAL_LINES), report_threshold(report, 0));
}

void report_survivors(const Report *report, size_t limit) {
    const Model *model = report->analysis->model;
    Id ids[] = {model_find_event(model, SURVIVAL_EVENT), model_find_event(model, "PromotedBytes")};
    if (ids[0] != NO_ID && model->events.items[ids[0]].total) {
        page_heading(report->page, "Lines whose objects survive, and so make collections costly");
        write_lines(report, "survivors", nullptr,
                    &(IdList){.items = ids, .count = ids[1] == NO_ID ? 1 : 2}, limit, 0.01);
    }
}
