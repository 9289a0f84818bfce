// The tables that have a row for each function, cycle, causing line or part.
#include "export/causes.h"
#include "export/names.h"
#include "export/report.h"
#include "export/text.h"

#include <math.h>

enum { USUAL_ROWS = 30, USUAL_CYCLES = 5, NAMED_MEMBERS = 6 };

// Files and objects nearly always form one cycle, so their inclusive costs say little.
static bool shows_calls(const ReportOptions *options) {
    return options->grouping == GROUP_NOTHING || options->order == ORDER_INCLUSIVE ||
           options->order == ORDER_CALLS;
}

static void declare_flat(const Report *report, Sheet *sheet, bool classed) {
    const ReportOptions *options = report->options;
    bool by_inclusive = options->order == ORDER_INCLUSIVE;
    bool in_text = report->page->format == FORMAT_TEXT;
    const char *first = report_event(report, 0)->name;
    sheet_event_column(sheet, "self", "self %s", first, by_inclusive ? 4 : 1);
    sheet_column(sheet, "self_share", "self", 0);
    sheet_column(sheet, "cumulative_share", options->order == ORDER_SELF ? "cumul." : nullptr, 5);
    bool whole = shows_calls(options);
    sheet_event_column(sheet, "inclusive", whole ? "incl. %s" : nullptr, first,
                       by_inclusive ? 1 : 7);
    sheet_column(sheet, "inclusive_share", whole ? "incl." : nullptr, by_inclusive ? 0 : 2);
    sheet_column(sheet, "calls", whole ? "calls" : nullptr, 3);
    for (size_t i = 1; i < options->events.count; i++) {
        const char *name = report_event(report, i)->name;
        if (!in_text || !by_inclusive) {
            sheet_event_column(sheet, "self", "self %s", name, 2);
        }
        if (!in_text || by_inclusive) {
            sheet_event_column(sheet, "inclusive", "incl. %s", name, 2);
        }
    }
    sheet_column(sheet, "class", classed ? "class" : nullptr, 4);
    sheet_column(sheet, "class_share", classed ? "of class" : nullptr, 6);
    sheet_column(sheet, "cycle", nullptr, 0);
    sheet_function_column(sheet, grouping_noun(options->grouping));
}

void report_flat(const Report *report, const IdList *functions) {
    const Analysis *analysis = report->analysis;
    const ReportOptions *options = report->options;
    const ClassSplit *classes = &analysis->classes;
    bool in_text = report->page->format == FORMAT_TEXT;
    bool by_inclusive = options->order == ORDER_INCLUSIVE;
    page_break(report->page);
    Sheet *sheet = sheet_new(report->page, "functions");
    declare_flat(report, sheet,
                 classes->totals[CLASS_MUTATOR] != analysis->total &&
                     options->grouping == GROUP_NOTHING);
    size_t limit = report_limit(report, USUAL_ROWS), shown = 0;
    Cost cumulative = 0, hidden = 0;
    bool hides_zeros = in_text && options->order == ORDER_SELF && options->limit == SIZE_MAX &&
                       options->events.count == 1 && !report_event(report, 0)->has_negative;
    for (; shown < functions->count && shown < limit; shown++) {
        Id id = functions->items[shown];
        if (hides_zeros && shown && !analysis->self[id]) {
            break;
        }
        ClassId class_id = classes->main[id];
        cumulative += analysis->self[id];
        sheet_cost(sheet, analysis->self[id]);
        sheet_share(sheet, cost_share(analysis->self[id], analysis->total));
        sheet_share(sheet, cost_share(cumulative, analysis->total));
        sheet_cost(sheet, analysis->inclusive[analysis->event][id]);
        sheet_share(sheet, cost_share(analysis->inclusive[analysis->event][id], analysis->total));
        sheet_nonzero(sheet, analysis->calls[id]);
        for (size_t i = 1; i < options->events.count; i++) {
            if (!in_text || !by_inclusive) {
                sheet_cost(sheet, report_event(report, i)->costs[ROWS_FUNCTION][id]);
            }
            if (!in_text || by_inclusive) {
                sheet_cost(sheet, analysis->inclusive[options->events.items[i]][id]);
            }
        }
        sheet_colored(sheet, analysis->rules->names[class_id], class_id);
        sheet_share(sheet, cost_share(analysis_class_cost(analysis, id, class_id),
                                      classes->totals[class_id]));
        analysis->cycle_of[id] ? sheet_number(sheet, analysis->cycle_of[id]) : sheet_blank(sheet);
        shows_calls(options) ? report_function_cell(report, sheet, "", id)
                             : sheet_function(sheet, "", &analysis->model->functions.items[id], "");
    }
    sheet_finish(sheet);
    for (size_t i = shown; i < functions->count; i++) {
        hidden += analysis->self[functions->items[i]];
    }
    if (shown < functions->count) {
        page_line(report->page, "%s more hold %s; --limit=0 lists all.",
                  format_grouped(functions->count - shown).text,
                  format_percent(cost_share(hidden, analysis->total)).text);
    }
}

void report_cycles(const Report *report) {
    const Analysis *analysis = report->analysis;
    if (!analysis->cycle_count || !shows_calls(report->options)) {
        return;
    }
    page_heading(report->page, "Cycles (%zu); a member's inclusive cost is an upper bound",
                 analysis->cycle_count);
    Adjacency members = analysis_cycle_members(analysis);
    Sheet *sheet = sheet_new(report->page, "cycles");
    sheet_column(sheet, nullptr, "cycle", 0);
    sheet_event_column(sheet, "inclusive", "incl. %s", report_event(report, 0)->name, 1);
    sheet_column(sheet, nullptr, "incl.", 0);
    sheet_column(sheet, nullptr, "size", 2);
    sheet_column(sheet, nullptr, "members", 0);
    size_t limit = report->options->limit ? USUAL_CYCLES : SIZE_MAX;
    for (Id cycle = 1; cycle <= analysis->cycle_count && cycle <= limit; cycle++) {
        size_t size = members.first[cycle + 1] - members.first[cycle];
        TextBuffer names;
        FILE *stream = text_open(&names);
        for (size_t i = 0; i < size && i < NAMED_MEMBERS; i++) {
            Id member = members.edges[members.first[cycle] + i];
            char *name = name_shortened(analysis->model->functions.items[member].name, 40);
            fprintf(stream, "%s%s", i ? ", " : "", name);
            free(name);
        }
        fputs(size > NAMED_MEMBERS ? ", …" : "", stream);
        Cost cost = analysis->cycle_inclusive[analysis->event][cycle];
        sheet_number(sheet, cycle);
        sheet_cost(sheet, cost);
        sheet_share(sheet, cost_share(cost, analysis->total));
        sheet_cost(sheet, size);
        sheet_text(sheet, text_close(&names));
        free(names.text);
    }
    sheet_finish(sheet);
    adjacency_free(&members);
}

static bool shows_class(const Report *report, size_t class_id) {
    return report->page->format != FORMAT_TEXT || report->analysis->classes.totals[class_id];
}

static void declare_class_shares(const Report *report, Sheet *sheet, size_t first) {
    const Analysis *analysis = report->analysis;
    for (size_t i = first; i < analysis->classes.count; i++) {
        if (shows_class(report, i)) {
            sheet_event_column(sheet, "share", "%s", analysis->rules->names[i], 2);
        }
    }
}

static void class_share_cells(const Report *report, Sheet *sheet, size_t first, const Cost *costs,
                              Cost whole) {
    for (size_t i = first; i < report->analysis->classes.count; i++) {
        if (shows_class(report, i)) {
            bool blank = !costs[i] && report->page->format == FORMAT_TEXT;
            sheet_share(sheet, blank ? NAN : cost_share(costs[i], whole));
        }
    }
}

void report_causes(const Report *report, size_t limit) {
    const Analysis *analysis = report->analysis;
    const Model *model = analysis->model;
    CauseList causes = find_causes(analysis);
    bool asked = report->options->view == VIEW_CAUSES;
    double least = asked ? report_threshold(report, 0) : 0.001;
    size_t count = 0;
    while (count < causes.count && count < limit &&
           cost_share(causes.items[count].total, analysis->total) >= least) {
        count++;
    }
    if (!count && !asked) {
        free(causes.items);
        return;
    }
    page_heading(report->page, "Lines that cause allocation and collection (shares of the total)");
    Sheet *sheet = sheet_new(report->page, "causes");
    sheet_event_column(sheet, "inclusive", "%s", report_event(report, 0)->name, 4);
    sheet_column(sheet, "share", "all", 0);
    declare_class_shares(report, sheet, 1);
    sheet_column(sheet, "calls", "calls", 3);
    sheet_column(sheet, "source", nullptr, 0);
    sheet_column(sheet, "line", nullptr, 0);
    sheet_column(sheet, nullptr, "line", 0);
    sheet_column(sheet, "callee", nullptr, 0);
    sheet_function_column(sheet, "call");
    for (size_t i = 0; i < count; i++) {
        const Cause *cause = &causes.items[i];
        const ModelSite *site = &model->sites.items[cause->site];
        ModelFunction caller = model->functions.items[site->function];
        const char *callee = model->functions.items[site->target].name;
        char *place = name_of_line(site->file, site->line);
        char *remark = export_format("→ %.*s", (int)name_stem(callee), callee);
        if (report->page->format == FORMAT_TEXT) {
            caller.file = caller.object = "";
        }
        sheet_cost(sheet, cause->total);
        sheet_share(sheet, cost_share(cause->total, analysis->total));
        class_share_cells(report, sheet, 1, cause->costs, analysis->total);
        sheet_nonzero(sheet, site->count);
        sheet_text(sheet, site->file);
        sheet_number(sheet, site->line);
        sheet_text(sheet, place);
        sheet_text(sheet, callee);
        sheet_function(sheet, "", &caller, remark);
        free(place);
        free(remark);
    }
    sheet_finish(sheet);
    free(causes.items);
}

static int compare_threads(const void *left, const void *right, void *context) {
    const ModelPart *parts = context;
    Id a = *(const Id *)left, b = *(const Id *)right;
    return parts[a].thread != parts[b].thread ? COMPARE(parts[a].thread, parts[b].thread)
                                              : COMPARE(a, b);
}

// Writes one row for the sum of these parts.
static void write_part_row(const Report *report, Sheet *sheet, const Id *ids, size_t count,
                           const Cost *part_classes) {
    const Analysis *analysis = report->analysis;
    const ModelPart *part = &analysis->model->parts.items[ids[0]];
    bool by_thread = report->options->view == VIEW_THREADS;
    Cost classes[MAX_CLASSES] = {}, whole = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t each = 0; each < analysis->classes.count; each++) {
            classes[each] += part_classes[ids[i] * analysis->classes.count + each];
        }
        whole += report_event(report, 0)->costs[ROWS_PART][ids[i]];
    }
    sheet_number(sheet, by_thread ? count : part->number ? part->number : ids[0] + 1);
    sheet_number(sheet, part->thread ? part->thread : 1);
    for (size_t event = 0; event < report->options->events.count; event++) {
        Cost sum = 0;
        for (size_t i = 0; i < count; i++) {
            sum += report_event(report, event)->costs[ROWS_PART][ids[i]];
        }
        sheet_cost(sheet, sum);
    }
    sheet_share(sheet, cost_share(whole, analysis->total));
    class_share_cells(report, sheet, 0, classes, whole);
    if (!by_thread) {
        sheet_text(sheet, part->path);
        sheet_text(sheet, part->trigger);
    }
}

void report_parts(const Report *report) {
    const Model *model = report->analysis->model;
    bool by_thread = report->options->view == VIEW_THREADS, threaded = by_thread;
    Id *ids = export_zeroed(model->parts.count, sizeof *ids);
    for (Id id = 0; id < model->parts.count; id++) {
        ids[id] = id;
        threaded |= model->parts.items[id].thread != 0;
    }
    if (by_thread) {
        export_sort(ids, model->parts.count, sizeof *ids, compare_threads, model->parts.items);
    }
    page_break(report->page);
    Sheet *sheet = sheet_new(report->page, by_thread ? "by_thread" : "by_part");
    sheet_column(sheet, by_thread ? "parts" : "part", by_thread ? "parts" : "part", 0);
    sheet_column(sheet, "thread", threaded ? "thread" : nullptr, 0);
    for (size_t i = 0; i < report->options->events.count; i++) {
        sheet_event_column(sheet, "self", "%s", report_event(report, i)->name, i ? 1 : 0);
    }
    sheet_column(sheet, "share", "of total", 3);
    declare_class_shares(report, sheet, 0);
    if (!by_thread) {
        sheet_column(sheet, "path", nullptr, 0);
        sheet_column(sheet, "trigger", "trigger", 0);
    }
    Cost *part_classes = analysis_part_classes(report->analysis);
    for (size_t first = 0, end; first < model->parts.count; first = end) {
        for (end = first + 1;
             by_thread && end < model->parts.count &&
             model->parts.items[ids[end]].thread == model->parts.items[ids[first]].thread;) {
            end++;
        }
        write_part_row(report, sheet, ids + first, end - first, part_classes);
    }
    sheet_finish(sheet);
    free(part_classes);
    free(ids);
}
