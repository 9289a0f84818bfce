// Chooses the functions and the view.
#include "export/report.h"

#include "export/names.h"
#include "export/text.h"

enum { CAUSES_IN_OVERVIEW = 8, USUAL_CAUSES = 40 };

size_t report_limit(const Report *report, size_t usual) {
    return page_limit(report->page, report->options->limit, usual);
}

double report_threshold(const Report *report, double usual) {
    return report->options->threshold >= 0 ? report->options->threshold : usual;
}

const ModelEvent *report_event(const Report *report, size_t index) {
    return &report->analysis->model->events.items[report->options->events.items[index]];
}

void report_function_cell(const Report *report, Sheet *sheet, const char *prefix, Id function) {
    char remark[32] = "";
    Id cycle = report->analysis->cycle_of[function];
    if (cycle) {
        snprintf(remark, sizeof remark, "<cycle %u>", cycle);
    }
    sheet_function(sheet, prefix, &report->analysis->model->functions.items[function], remark);
}

static bool any_field_matches(const TextList *patterns, const ModelFunction *function) {
    return name_matches_any(patterns, function->name) ||
           name_matches_any(patterns, function->file) ||
           name_matches_any(patterns, name_of_path(function->file)) ||
           name_matches_any(patterns, function->object) ||
           name_matches_any(patterns, name_of_path(function->object));
}

static int compare_names(const void *left, const void *right, void *context) {
    const ModelFunction *functions = context;
    Id a = *(const Id *)left, b = *(const Id *)right;
    int order = strcmp(functions[a].name, functions[b].name);
    return order ? order : COMPARE(a, b);
}

IdList report_functions(const Report *report) {
    const Analysis *analysis = report->analysis;
    const ReportOptions *options = report->options;
    const Model *model = analysis->model;
    const Cost *costs =
        options->order == ORDER_INCLUSIVE ? analysis->inclusive[analysis->event] : analysis->self;
    double least = options->view == VIEW_FLAT ? report_threshold(report, 0) : 0;
    IdList chosen = {};
    for (Id id = 0; id < model->functions.count; id++) {
        const ModelFunction *function = &model->functions.items[id];
        if ((!options->functions.count || name_matches_any(&options->functions, function->name)) &&
            (!options->include.count || any_field_matches(&options->include, function)) &&
            (!options->exclude.count || !any_field_matches(&options->exclude, function)) &&
            (least <= 0 || cost_share(costs[id], analysis->total) >= least)) {
            VECTOR_PUSH(chosen, id);
        }
    }
    if (options->order == ORDER_NAME) {
        export_sort(chosen.items, chosen.count, sizeof(Id), compare_names, model->functions.items);
    } else {
        sort_ids_by_cost(chosen.items, chosen.count,
                         options->order == ORDER_CALLS ? analysis->calls : costs);
    }
    return chosen;
}

static void write_view(const Report *report, const IdList *functions) {
    SheetFormat format = report->page->format;
    switch (report->options->view) {
    case VIEW_FLAT:
        if (format != FORMAT_JSON) {
            report_flat(report, functions);
        }
        if (format != FORMAT_CSV && report_has_layers(report)) {
            report_layers(report, functions);
        }
        if (format == FORMAT_TEXT) {
            report_cycles(report);
            report_causes(report, CAUSES_IN_OVERVIEW);
            report_survivors(report, CAUSES_IN_OVERVIEW);
        }
        break;
    case VIEW_GROUPS:
        report_groups(report, functions);
        break;
    case VIEW_LAYERS:
        report_layers(report, functions);
        break;
    case VIEW_TREE:
        report_tree(report);
        break;
    case VIEW_NEIGHBOURS:
        report_neighbours(report, functions);
        break;
    case VIEW_CAUSES:
        report_causes(report, report_limit(report, USUAL_CAUSES));
        if (format != FORMAT_CSV) {
            report_survivors(report, report_limit(report, USUAL_CAUSES));
        }
        break;
    case VIEW_LINES:
        report_lines(report, functions);
        break;
    case VIEW_SOURCE:
        report_source(report, functions);
        break;
    case VIEW_MACHINE_CODE:
        report_machine_code(report, functions);
        break;
    case VIEW_CLASSES:
        report_classes(report);
        break;
    case VIEW_PARTS:
    case VIEW_THREADS:
        report_parts(report);
        break;
    }
}

bool write_report(const Report *report, Failure *failure) {
    const ReportOptions *options = report->options;
    Page *page = report->page;
    if (options->view == VIEW_MACHINE_CODE && !report->analysis->model->has_addresses) {
        return export_fail(failure,
                           "%s: the profile has no addresses; make it with --dump-instr=yes",
                           report->analysis->model->parts.items[0].path);
    }
    if (options->view == VIEW_LAYERS && !report_has_layers(report)) {
        return export_fail(failure,
                           "%s: layers divide the Ns of a profile from 'quern run --native'",
                           report->analysis->model->parts.items[0].path);
    }
    if (!check_patterns(report->analysis->model, &options->functions, failure)) {
        return false;
    }
    IdList functions = report_functions(report);
    page_begin(page);
    if (page->format == FORMAT_JSON) {
        report_summary_json(report, &functions);
    } else if (page->format == FORMAT_TEXT) {
        report_summary_text(report);
    }
    write_view(report, &functions);
    page_end(page);
    free(functions.items);
    return true;
}
