// What the boxes, arrows and legend of one profile's call graph say.
#include "export/causes.h"
#include "export/colors.h"
#include "export/drawing.h"
#include "export/names.h"

#include <math.h>

enum { LINES_PER_LINK = 3, BAR_POINTS = 240 };

typedef struct {
    const Analysis *analysis;
    bool absolute;
    CauseList causes;
} CallGraph;

static bool counts_time(const Analysis *analysis) {
    return model_event_is_time(&analysis->model->events.items[analysis->event]);
}

static Numeral exact_cost(const Analysis *analysis, Cost cost) {
    return counts_time(analysis) ? format_brief(cost, true) : format_grouped(cost);
}

static void write_cost(const CallGraph *graph, FILE *stream, Cost cost) {
    const Analysis *analysis = graph->analysis;
    Numeral share = format_percent(cost_share(cost, analysis->total));
    if (graph->absolute) {
        fprintf(stream, "%s (", exact_cost(analysis, cost).text);
    }
    text_write(stream, share.text, ESCAPE_GRAPHVIZ);
    fputs(graph->absolute ? ")" : "", stream);
}

static Numeral format_calls(Cost calls) {
    return calls < 100000 ? format_grouped(calls) : format_brief(calls, false);
}

static void describe_node(const void *context, Id function, NodeLook *look) {
    const CallGraph *graph = context;
    const Analysis *analysis = graph->analysis;
    Cost self = analysis->self[function], calls = analysis->calls[function];
    Cost inclusive = analysis->inclusive[analysis->event][function];
    ClassId class_id = analysis->classes.main[function];
    Id cycle = analysis->cycle_of[function];
    look->emphasis = sqrt(fmax(0, cost_share(self, analysis->total)));
    look->border = class_color(class_id).strong;
    tint(look->fill, look->border,
         (class_id == CLASS_MUTATOR ? 0.04 : 0.22) + 0.4 * look->emphasis);
    fputs(cycle ? "≤ " : "", look->lines);
    write_cost(graph, look->lines, inclusive);
    fputs(graph->absolute ? " total<br/>" : " total · ", look->lines);
    write_cost(graph, look->lines, self);
    fputs(" self", look->lines);
    if (calls || cycle) {
        fputs("<br/><font color=\"#444444\" point-size=\"10\">", look->lines);
        if (calls) {
            fprintf(look->lines, "%s call%s%s", format_calls(calls).text, calls == 1 ? "" : "s",
                    cycle ? " · " : "");
        }
        if (cycle) {
            fprintf(look->lines, "cycle %u", cycle);
        }
        fputs("</font>", look->lines);
    }
    fprintf(look->tooltip, "inclusive %s%s, self %s, calls %s", cycle ? "at most " : "",
            format_grouped(inclusive).text, format_grouped(self).text, format_grouped(calls).text);
    if (cycle) {
        fprintf(look->tooltip, "\ncycle %u costs %s", cycle,
                format_grouped(analysis->cycle_inclusive[analysis->event][cycle]).text);
    }
}

// The lines of the caller that a call into a class comes from.
static void write_causing_lines(const CallGraph *graph, const ModelEdge *edge, FILE *stream) {
    const Model *model = graph->analysis->model;
    size_t written = 0;
    for (size_t i = 0; i < graph->causes.count && written <= LINES_PER_LINK; i++) {
        const ModelSite *site = &model->sites.items[graph->causes.items[i].site];
        if (site->function != edge->caller || site->target != edge->callee || !site->line) {
            continue;
        }
        fputs(written ? ", " : "<br align=\"left\"/>" LABEL_INDENT "<i>line ", stream);
        if (written++ == LINES_PER_LINK) {
            fputs("…", stream);
        } else if (site->file == model->functions.items[edge->caller].file) {
            fprintf(stream, "%u", (unsigned)site->line);
        } else {
            char *file = name_shortened(name_of_path(site->file), 20);
            text_write(stream, file, ESCAPE_GRAPHVIZ);
            fprintf(stream, ":%u", (unsigned)site->line);
            free(file);
        }
    }
    fputs(written ? "</i>" : "", stream);
}

static void describe_link(const CallGraph *graph, const PictureLink *link, LinkLook *look) {
    const Analysis *analysis = graph->analysis;
    const ModelEdge *edge =
        link->edge == NO_ID ? nullptr : &analysis->model->edges.items[link->edge];
    look->emphasis = cost_share(link->cost, analysis->total);
    fputs(LABEL_INDENT, look->lines);
    if (link->kind != LINK_RECURSION) {
        write_cost(graph, look->lines, link->cost);
    }
    if (edge && (edge->calls > 1 || (edge->calls && link->kind == LINK_RECURSION))) {
        fprintf(look->lines, "%s%s×",
                link->kind == LINK_RECURSION ? "" : "<br align=\"left\"/>" LABEL_INDENT,
                format_calls(edge->calls).text);
    }
    if (edge && analysis->classes.named[edge->callee] != NO_CLASS) {
        write_causing_lines(graph, edge, look->lines);
    }
    fputs("<br align=\"left\"/>", look->lines);
}

static void style_link(const void *context, const PictureLink *link, Id callee, LinkLook *look) {
    const CallGraph *graph = context;
    ClassId class_id = graph->analysis->classes.main[callee];
    look->color = class_id == CLASS_MUTATOR ? "#7d8ca0" : class_color(class_id).strong;
    describe_link(graph, link, look);
}

static void write_class_row(const CallGraph *graph, FILE *rows, ClassId class_id) {

    const Analysis *analysis = graph->analysis;
    const char *color = class_color(class_id).strong;
    double share = analysis_class_share(analysis, class_id);
    int width = (int)fmax(1, fmin(1, share) * BAR_POINTS);
    fprintf(rows,
            "<tr><td bgcolor=\"%s\" width=\"14\" height=\"14\" fixedsize=\"true\"></td>"
            "<td align=\"left\">" LABEL_INDENT,
            color);
    text_write(rows, class_title(analysis->rules, class_id), ESCAPE_GRAPHVIZ);
    fputs(" </td><td align=\"right\"><b>", rows);
    write_cost(graph, rows, analysis->classes.totals[class_id]);
    fprintf(
        rows,
        "</b></td><td align=\"left\"><table border=\"0\" cellspacing=\"0\" cellpadding=\"0\"><tr>"
        "<td width=\"6\"></td><td bgcolor=\"%s\" width=\"%d\" height=\"11\" "
        "fixedsize=\"true\"></td>"
        "<td width=\"%d\"></td></tr></table></td></tr>\n",
        share > 0 ? color : "#ffffff", width, BAR_POINTS + 1 - width);
}

static void write_legend(const void *context, FILE *rows) {
    const CallGraph *graph = context;
    const Analysis *analysis = graph->analysis;
    const Model *model = analysis->model;
    legend_line(rows, model_title(model), true);
    char *total =
        export_format("%s %s in all%s", exact_cost(analysis, analysis->total).text,
                      counts_time(analysis) ? "of time" : model->events.items[analysis->event].name,
                      model->incomplete ? " · THE PROFILE IS INCOMPLETE" : "");
    legend_line(rows, total, false);
    free(total);
    bool classed = analysis->classes.totals[CLASS_MUTATOR] != analysis->total;
    for (size_t i = 0; i < analysis->classes.count; i++) {
        if (analysis->classes.from_events || (classed && analysis->classes.totals[i])) {
            write_class_row(graph, rows, i);
        }
    }
}

bool draw_call_graph(const Analysis *analysis, const PictureOptions *options, bool absolute,
                     const char *format, FILE *stream, Failure *failure) {
    CallGraph graph = {analysis, absolute, find_causes(analysis)};
    DrawingStyle style = {describe_node, style_link, write_legend, &graph};
    bool done = draw_picture(analysis, options, &style, format, stream, failure);
    free(graph.causes.items);
    return done;
}
