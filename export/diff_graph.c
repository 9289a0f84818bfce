// The graph of a change: both call graphs laid over each other, red where the cost grew and green
// where it fell.
#include "export/colors.h"
#include "export/diff.h"
#include "export/drawing.h"

#include <math.h>

// The overlay's events: each side's costs, and the larger of the two, which shapes the picture.
enum { EVENT_LARGER = SIDES };

// Without a threshold, changes down to this part of the largest are drawn.
static const double USUAL_PART = 0.02;

static const char WORSE[] = "#cf3f3f", BETTER[] = "#2f9160", UNCHANGED[] = "#8a94a3";

typedef struct {
    const Diff *diff;
    Model *overlay; // its functions are the pairs
    double scale;   // the largest change of any function
} DiffGraph;

static void overlay_side(const Diff *diff, Id side, Model *overlay) {
    const Analysis *analysis = diff->sides[side];
    Id *pair_of = export_zeroed(analysis->model->functions.count, sizeof *pair_of);
    for (Id pair = 0; pair < diff->pairs.count; pair++) {
        Id function = diff->pairs.items[pair].function[side];
        if (function != NO_ID) {
            pair_of[function] = pair;
            overlay->events.items[side].costs[ROWS_FUNCTION][pair] = analysis->self[function];
        }
    }
    for (Id id = 0; id < analysis->model->edges.count; id++) {
        const ModelEdge *ends = &analysis->model->edges.items[id];
        Id edge = model_edge(overlay, pair_of[ends->caller], pair_of[ends->callee]);
        overlay->edges.items[edge].calls += side == NEW ? ends->calls : -ends->calls;
        overlay->events.items[side].costs[ROWS_EDGE][edge] =
            analysis_edge_cost(analysis, analysis->event, id);
    }
    overlay->events.items[side].total = analysis->total;
    free(pair_of);
}

// An edge's calls are their change.
static Model *overlay_profiles(const Diff *diff) {
    Model *overlay = model_new();
    model_event(overlay, "old");
    model_event(overlay, "new");
    model_event(overlay, "larger");
    for (Id pair = 0; pair < diff->pairs.count; pair++) {
        // The profiles' own strings serve: no two pairs have the same pointers.
        model_function(overlay, *diff_function(diff, pair));
    }
    overlay_side(diff, OLD, overlay);
    overlay_side(diff, NEW, overlay);
    ModelEvent *events = overlay->events.items;
    for (RowKind kind = ROWS_FUNCTION; kind <= ROWS_EDGE; kind++) {
        for (size_t row = model_row_count(overlay, kind); row--;) {
            Cost old = events[OLD].costs[kind][row], new = events[NEW].costs[kind][row];
            events[EVENT_LARGER].costs[kind][row] = old > new ? old : new;
            events[EVENT_LARGER].total +=
                kind == ROWS_FUNCTION ? events[EVENT_LARGER].costs[kind][row] : 0;
        }
    }
    return overlay;
}

static double weight_of(Change change) {
    return change.is_noise ? 0 : fabs(cost_real(change.change));
}

static const char *color_of(Change change) {
    return weight_of(change) == 0 ? UNCHANGED : change.change > 0 ? WORSE : BETTER;
}

static const ModelEvent *event_of(const DiffGraph *graph) {
    const Analysis *analysis = graph->diff->sides[NEW];
    return &analysis->model->events.items[analysis->event];
}

static void write_amount(const DiffGraph *graph, FILE *stream, Cost change) {
    fprintf(stream, "%s%s", change > 0 ? "+" : "",
            format_brief(change, model_event_is_time(event_of(graph))).text);
}

static void write_change(const DiffGraph *graph, FILE *stream, Change change) {
    write_amount(graph, stream, change.change);
    if (change.change && change.cost[OLD] && change.cost[NEW]) {
        fprintf(stream, " (%s)",
                change.is_noise ? "noise" : format_relative(change_relative(change)).text);
    }
}

static void describe_node(const void *context, Id pair, NodeLook *look) {
    const DiffGraph *graph = context;
    Change self = diff_self(graph->diff, pair), inclusive = diff_inclusive(graph->diff, pair);
    const char *note = diff_note(graph->diff, pair, false);
    bool shifted = strcmp(note, "shifted") == 0;
    look->emphasis = graph->scale > 0 ? sqrt(weight_of(self) / graph->scale) : 0;
    look->border = color_of(inclusive);
    tint(look->fill, shifted ? UNCHANGED : color_of(self), 0.04 + 0.5 * look->emphasis);
    fputs("total ", look->lines);
    write_change(graph, look->lines, inclusive);
    fputs("<br/>self ", look->lines);
    write_change(graph, look->lines, self);
    if (*note && strcmp(note, "noise") != 0) {
        fprintf(look->lines, "<br/><i>%s</i>", note);
    }
    fprintf(look->tooltip, "inclusive %s → %s\nself %s → %s",
            format_grouped(inclusive.cost[OLD]).text, format_grouped(inclusive.cost[NEW]).text,
            format_grouped(self.cost[OLD]).text, format_grouped(self.cost[NEW]).text);
}

static void describe_link(const void *context, const PictureLink *link, Id, LinkLook *look) {
    const DiffGraph *graph = context;
    look->color = UNCHANGED;
    if (link->edge == NO_ID) {
        return;
    }
    const ModelEvent *events = graph->overlay->events.items;
    Cost calls = graph->overlay->edges.items[link->edge].calls;
    if (link->kind == LINK_CALL) {
        Change change = diff_costs(graph->diff, events[OLD].costs[ROWS_EDGE][link->edge],
                                   events[NEW].costs[ROWS_EDGE][link->edge]);
        look->color = color_of(change);
        look->emphasis = graph->scale > 0 ? weight_of(change) / graph->scale : 0;
        if (weight_of(change) > 0) {
            fputs(LABEL_INDENT, look->lines);
            write_amount(graph, look->lines, change.change);
            fputs("<br align=\"left\"/>", look->lines);
        }
    }
    if (calls) {
        fprintf(look->lines, LABEL_INDENT "%s%s call%s<br align=\"left\"/>", calls > 0 ? "+" : "",
                format_brief(calls, false).text, cost_magnitude(calls) == 1 ? "" : "s");
    }
}

static void write_legend_row(const DiffGraph *graph, FILE *rows, const char *title, Change change) {
    bool is_time = model_event_is_time(event_of(graph));
    fputs("<tr><td align=\"left\">", rows);
    text_write(rows, title, ESCAPE_GRAPHVIZ);
    fprintf(rows,
            " </td><td align=\"right\">%s</td><td align=\"left\"> → %s </td><td "
            "align=\"left\"><font color=\"%s\"><b>",
            format_brief(change.cost[OLD], is_time).text,
            format_brief(change.cost[NEW], is_time).text, color_of(change));
    write_change(graph, rows, change);
    fputs("</b></font></td></tr>\n", rows);
}

static void write_legend(const void *context, FILE *rows) {
    const DiffGraph *graph = context;
    const Diff *diff = graph->diff;
    for (Id side = OLD; side < SIDES; side++) {
        const Model *model = diff->sides[side]->model;
        char *title = export_format("%s: %s%s", side == OLD ? "old" : "new",
                                    model->incomplete ? "INCOMPLETE " : "", model_title(model));
        legend_line(rows, title, true);
        free(title);
    }
    write_legend_row(graph, rows, event_of(graph)->name, diff_total(diff, event_of(graph)->name));
    for (size_t i = 0; i < diff->sides[NEW]->classes.count; i++) {
        Change change = diff_class(diff, i);
        if (change.cost[OLD] || change.cost[NEW]) {
            write_legend_row(graph, rows, class_title(diff->sides[NEW]->rules, i), change);
        }
    }
    legend_line(rows, "red: costs more · green: costs less · fill: self · border: total", false);
}

bool draw_diff(const Diff *diff, PictureOptions options, const char *format, FILE *stream,
               Failure *failure) {
    DiffGraph graph = {.diff = diff, .overlay = overlay_profiles(diff)};
    double *interest = export_zeroed(diff->pairs.count, sizeof *interest);
    for (Id pair = 0; pair < diff->pairs.count; pair++) {
        // A function's own change says more than one that it merely passes on.
        double self = weight_of(diff_self(diff, pair)),
               inclusive = weight_of(diff_inclusive(diff, pair));
        interest[pair] = fmax(4 * self, inclusive);
        graph.scale = fmax(graph.scale, fmax(self, inclusive));
    }
    double whole = fmax(1, fabs(cost_real(diff->sides[OLD]->total)));
    for (Id pair = 0; pair < diff->pairs.count; pair++) {
        interest[pair] /= whole;
    }
    options.threshold =
        options.threshold > 0 ? options.threshold : fmax(1, USUAL_PART * graph.scale) / whole;
    options.interest = interest;
    Analysis *analysis = analysis_new(graph.overlay, diff->sides[NEW]->rules, EVENT_LARGER);
    DrawingStyle style = {describe_node, describe_link, write_legend, &graph};
    bool done = draw_picture(analysis, &options, &style, format, stream, failure);
    analysis_free(analysis);
    model_free(graph.overlay);
    free(interest);
    return done;
}
