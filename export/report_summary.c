// What heads every report: the run, its totals and its shares. In JSON, every function too.
#include "export/report.h"
#include "export/text.h"

#include <math.h>

enum { BAR_WIDTH = 20 };

static void bar_cell(Sheet *sheet, double share, ClassId class_id) {
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    char bar[(BAR_WIDTH + 1) * sizeof "█"], *at = bar;
    long steps = lround(fmin(fmax(share, 0), 1) * BAR_WIDTH * 8);
    for (long i = 0; i < steps / 8; i++) {
        at = stpcpy(at, "█");
    }
    stpcpy(at, eighths[steps % 8]);
    sheet_colored(sheet, bar, class_id);
}

// Sampled shares of allocation mislead easily, so exact counts stand beside them.
char *describe_class(const Analysis *analysis, ClassId class_id) {
    const Model *model = analysis->model;
    bool allocates = class_id == CLASS_ALLOC;
    Id count = model_find_event(model, allocates ? "Allocs" : "Reallocs");
    Id bytes = model_find_event(model, allocates ? "Bytes" : "ReallocBytes");
    if ((allocates || class_id == CLASS_REALLOC) && count != NO_ID && bytes != NO_ID) {
        return export_format(
            "%s %s%s, %s%s", format_grouped(model->events.items[count].total).text,
            allocates ? "object" : "growth", model->events.items[count].total == 1 ? "" : "s",
            format_bytes(model->events.items[bytes].total).text, allocates ? "" : " copied");
    }
    Cost calls = analysis->classes.entries[class_id];
    return calls ? export_format("%s call%s", format_grouped(calls).text, calls == 1 ? "" : "s")
                 : export_format("%s", "");
}

void report_classes(const Report *report) {
    const Analysis *analysis = report->analysis;
    page_break(report->page);
    Sheet *sheet = sheet_new(report->page, "classes");
    sheet_column(sheet, "class", "class", 0);
    sheet_event_column(sheet, "self", "%s", report_event(report, 0)->name, 1);
    sheet_column(sheet, "share", "share", 0);
    sheet_column(sheet, "calls", nullptr, 0);
    sheet_column(sheet, nullptr, "", 2);
    sheet_column(sheet, nullptr, "", 0);
    for (size_t i = 0; i < analysis->classes.count; i++) {
        if (report->page->format == FORMAT_TEXT && report->options->view != VIEW_CLASSES &&
            !analysis->classes.from_events && !analysis->classes.totals[i] && i < BUILTIN_CLASSES) {
            continue;
        }
        char *description = describe_class(analysis, i);
        sheet_colored(sheet, analysis->rules->names[i], i);
        sheet_cost(sheet, analysis->classes.totals[i]);
        sheet_share(sheet, analysis_class_share(analysis, i));
        sheet_cost(sheet, analysis->classes.entries[i]);
        bar_cell(sheet, analysis_class_share(analysis, i), i);
        sheet_text(sheet, description);
        free(description);
    }
    sheet_finish(sheet);
}

void report_summary_text(const Report *report) {
    const Analysis *analysis = report->analysis;
    const Model *model = analysis->model;
    const ModelPart *last = &model->parts.items[model->parts.count - 1];
    char parts[48] = "";
    if (model->parts.count > 1) {
        snprintf(parts, sizeof parts, " (%zu parts in all)", model->parts.count);
    }
    page_line(report->page, "Profile: %s%s%s", last->path, parts,
              model->incomplete ? ", INCOMPLETE" : "");
    if (*last->command) {
        page_line(report->page, "Command: %.300s", last->command);
    }
    for (size_t i = 0; i < report->options->events.count; i++) {
        const ModelEvent *event = report_event(report, i);
        bool is_time = model_event_is_time(event);
        page_line(report->page, "%-8s %s %s%s%s%s%s",
                  i ? "" : "Total:", format_grouped(event->total).text, event->name,
                  is_time ? " = " : "", is_time ? format_brief(event->total, true).text : "",
                  *event->description && !is_time ? ": " : "", is_time ? "" : event->description);
    }
    if (model->events.count > report->options->events.count) {
        TextBuffer names;
        FILE *stream = text_open(&names);
        for (size_t i = 0; i < model->events.count; i++) {
            fprintf(stream, " %s", model->events.items[i].name);
        }
        page_line(report->page, "Events: %s", text_close(&names));
        free(names.text);
    }
    bool classed = analysis->classes.from_events || analysis->classes.count > BUILTIN_CLASSES ||
                   analysis->classes.totals[CLASS_MUTATOR] != analysis->total;
    if (classed && report->options->view == VIEW_FLAT) {
        report_classes(report);
    }
}

static void write_costs(JsonOut *json, const char *key, const Model *model, RowKind kind, Id row) {
    out_open(json, key, '{');
    for (size_t i = 0; i < model->events.count; i++) {
        out_cost(json, model->events.items[i].name, model->events.items[i].costs[kind][row]);
    }
    out_close(json, '}');
}

static void write_inclusive(JsonOut *json, const Model *model, Cost *const *columns, Id row) {
    out_open(json, "inclusive", '{');
    for (size_t i = 0; i < model->events.count; i++) {
        out_cost(json, model->events.items[i].name, columns[i][row]);
    }
    out_close(json, '}');
}

static void write_cycles(JsonOut *json, const Analysis *analysis) {
    const Model *model = analysis->model;
    Adjacency members = analysis_cycle_members(analysis);
    out_open(json, "cycles", '[');
    for (Id cycle = 1; cycle <= analysis->cycle_count; cycle++) {
        out_open(json, nullptr, '{');
        out_cost(json, "cycle", cycle);
        out_open(json, "members", '[');
        FOR_EDGES(member, members, cycle) {
            out_string(json, nullptr, model->functions.items[*member].name);
        }
        out_close(json, ']');
        write_inclusive(json, model, analysis->cycle_inclusive, cycle);
        out_close(json, '}');
    }
    out_close(json, ']');
    adjacency_free(&members);
}

static void write_parts(JsonOut *json, const Model *model) {
    out_open(json, "parts", '[');
    for (Id id = 0; id < model->parts.count; id++) {
        const ModelPart *part = &model->parts.items[id];
        out_open(json, nullptr, '{');
        out_string(json, "path", part->path);
        out_cost(json, "part", part->number);
        out_cost(json, "thread", part->thread);
        out_string(json, "command", part->command);
        out_string(json, "trigger", part->trigger);
        write_costs(json, "totals", model, ROWS_PART, id);
        out_close(json, '}');
    }
    out_close(json, ']');
}

void report_summary_json(const Report *report, const IdList *functions) {
    const Analysis *analysis = report->analysis;
    const Model *model = analysis->model;
    JsonOut *json = &report->page->json;
    out_open(json, "events", '[');
    for (size_t i = 0; i < model->events.count; i++) {
        out_string(json, nullptr, model->events.items[i].name);
    }
    out_close(json, ']');
    out_string(json, "event", model->events.items[analysis->event].name);
    out_open(json, "totals", '{');
    for (size_t i = 0; i < model->events.count; i++) {
        out_cost(json, model->events.items[i].name, model->events.items[i].total);
    }
    out_close(json, '}');
    out_open(json, "shares", '{');
    for (size_t i = 0; i < analysis->classes.count; i++) {
        out_real(json, analysis->rules->names[i], analysis_class_share(analysis, i));
    }
    out_close(json, '}');
    out_flag(json, "incomplete", model->incomplete);
    out_strings(json, "warnings", &model->warnings);
    write_parts(json, model);
    write_cycles(json, analysis);
    out_open(json, "functions", '[');
    size_t limit = report->options->view == VIEW_FLAT ? report_limit(report, 0) : SIZE_MAX;
    for (size_t i = 0; i < functions->count && i < limit; i++) {
        Id id = functions->items[i];
        const ModelFunction *function = &model->functions.items[id];
        out_open(json, nullptr, '{');
        out_string(json, "name", function->name);
        out_string(json, "file", function->file);
        out_string(json, "object", function->object);
        out_cost(json, "calls", analysis->calls[id]);
        out_string(json, "class", analysis->rules->names[analysis->classes.main[id]]);
        if (analysis->cycle_of[id]) {
            out_cost(json, "cycle", analysis->cycle_of[id]);
        }
        write_costs(json, "self", model, ROWS_FUNCTION, id);
        write_inclusive(json, model, analysis->inclusive, id);
        out_close(json, '}');
    }
    out_close(json, ']');
}
