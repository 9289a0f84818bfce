#include "export/drawing.h"

#include "export/names.h"

#include <graphviz/gvc.h>
#include <math.h>

enum { BOXES_PER_ROW = 8, MOST_ROWS = 4, LONE_BOXES_PER_ROW = 4 };
enum { NAME_WIDTH = 40, CONTEXT_WIDTH = 32, LEGEND_WIDTH = 80 };

// Lines of one cell stand too close for an underscore to show.
#define NEXT_ROW "</td></tr><tr><td>"

const char *const DRAWING_FORMATS[] = {"dot", "svg", "png", "pdf", nullptr};

static const char FONT[] = "DejaVu Sans,Verdana,sans-serif";

// Graphviz's prototypes lack const, though it copies every string.
static void declare(Agraph_t *graph, int kind, const char *name, const char *value) {
    agattr(graph, kind, (char *)name, (char *)value);
}

static void set(void *object, const char *name, const char *value) {
    agsafeset(object, (char *)name, (char *)value, (char *)"");
}

static void set_number(void *object, const char *name, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.3g", value);
    set(object, name, text);
}

// Closes the buffer.
static void set_markup(void *object, const char *name, TextBuffer *buffer) {
    if (*text_close(buffer)) {
        char *markup = agstrdup_html(agraphof(object), buffer->text);
        set(object, name, markup);
        agstrfree(agraphof(object), markup);
    }
    free(buffer->text);
}

static void write_shortened(FILE *stream, const char *name, size_t length, size_t width) {
    char *part = export_check(strndup(name, length)), *brief = name_shortened(part, width);
    // Graphviz rejects an element with no text in it.
    text_write(stream, brief[strspn(brief, " \t")] ? brief : "(unnamed)", ESCAPE_GRAPHVIZ);
    free(part);
    free(brief);
}

void legend_line(FILE *rows, const char *text, bool is_title) {
    fprintf(rows, "<tr><td colspan=\"%d\" align=\"left\">%s", LEGEND_COLUMNS,
            is_title ? "<b>" : "<font color=\"#666666\" point-size=\"10\">");
    write_shortened(rows, text, strlen(text), LEGEND_WIDTH);
    fprintf(rows, "%s</td></tr>\n", is_title ? "</b>" : "</font>");
}

static void write_heading(FILE *label, const ModelFunction *function, double size, bool is_shared) {
    const char *name = function->name;
    size_t own = name_without_context(name);
    // A recursion depth belongs to the name; callers get a line of their own.
    own += name[own] && name[own + 1] >= '0' && name[own + 1] <= '9' && name[own + 2] != 'x'
               ? 1 + strspn(name + own + 1, "0123456789")
               : 0;
    fprintf(label,
            "<table border=\"0\" cellspacing=\"0\" cellpadding=\"1\"><tr><td><font "
            "point-size=\"%.0f\"><b>",
            size);
    write_shortened(label, name, own, NAME_WIDTH);
    fputs("</b></font>", label);
    const char *place = name_of_path(function->file), *object = name_of_path(function->object);
    place = *place ? place : object;
    if (name[own] == '\'') {
        fputs(NEXT_ROW "<font color=\"#666666\" point-size=\"9\">from ", label);
        write_shortened(label, name + own + 1, name_without_context(name + own + 1), CONTEXT_WIDTH);
        fputs("</font>", label);
    } else if (*place && (is_shared || strncmp(name, "0x", 2) == 0)) {
        fputs(NEXT_ROW "<font color=\"#666666\" point-size=\"9\">", label);
        write_shortened(label, place, strlen(place), CONTEXT_WIDTH);
        if (is_shared && *object && place != object) {
            fputs(" · ", label);
            write_shortened(label, object, strlen(object), CONTEXT_WIDTH);
        }
        fputs("</font>", label);
    }
}

// Line by line, since the escaping takes a newline for a control character.
static void set_tooltip(Agnode_t *node, const ModelFunction *function, char *details) {
    TextBuffer tooltip;
    FILE *stream = text_open(&tooltip);
    const char *fields[] = {function->name, function->file, function->object};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        fputs(i && *fields[i] ? "&#10;" : "", stream);
        text_write(stream, fields[i], ESCAPE_TOOLTIP);
    }
    for (const char *line; (line = strsep(&details, "\n"));) {
        fputs("&#10;", stream);
        text_write(stream, line, ESCAPE_TOOLTIP);
    }
    set(node, "tooltip", text_close(&tooltip));
    free(tooltip.text);
}

static Agnode_t *add_node(Agraph_t *graph, const Analysis *analysis, const DrawingStyle *style,
                          Id id, bool is_shared, bool is_focused) {
    const ModelFunction *function = &analysis->model->functions.items[id];
    char key[16];
    snprintf(key, sizeof key, "f%u", id);
    Agnode_t *node = agnode(graph, key, true);
    TextBuffer lines, details, label;
    NodeLook look = {.lines = text_open(&lines), .tooltip = text_open(&details)};
    style->node(style->context, id, &look);
    write_heading(text_open(&label), function, 12 + 9 * fmin(1, look.emphasis), is_shared);
    fprintf(label.stream, NEXT_ROW "%s</td></tr></table>", text_close(&lines));
    set_markup(node, "label", &label);
    set_tooltip(node, function, text_close(&details));
    set(node, "id", key);
    set(node, "fillcolor", look.fill);
    set(node, "color", is_focused ? "#111111" : look.border);
    if (is_focused) {
        set(node, "penwidth", "3.5");
    }
    free(lines.text);
    free(details.text);
    return node;
}

static void add_link(Agraph_t *graph, Agnode_t **nodes, const Picture *picture,
                     const DrawingStyle *style, const PictureLink *link) {
    // Drawn the way the ranks run, with the head at its start, a link back to a
    // caller leaves the layout as it would be without it.
    bool back = link->kind == LINK_RECURSION && link->from != link->to;
    Agedge_t *edge = agedge(graph, nodes[back ? link->to : link->from],
                            nodes[back ? link->from : link->to], nullptr, true);
    TextBuffer label;
    LinkLook look = {.lines = text_open(&label)};
    style->link(style->context, link, picture->functions.items[link->to], &look);
    double emphasis = fmin(1, fmax(0, look.emphasis));
    set_markup(edge, "label", &label);
    set(edge, "color", look.color);
    set_number(edge, "penwidth", 1 + 3 * emphasis);
    set_number(edge, "weight", floor(1 + 20 * emphasis));
    set(edge, "tooltip",
        link->kind == LINK_INDIRECT    ? "through functions that are not drawn"
        : link->kind == LINK_RECURSION ? "recursion"
                                       : "call");
    if (link->kind != LINK_CALL) {
        set(edge, "style", link->kind == LINK_INDIRECT ? "dotted" : "dashed");
    }
    if (back) {
        set(edge, "dir", "back");
    }
}

// Dot puts all callees of a function, and all functions that have no links, in one row. This
// breaks such rows up, since a picture many screens wide is not read.
static void narrow_rows(Agraph_t *graph, const Analysis *analysis, const Picture *picture,
                        Agnode_t **nodes) {
    size_t count = picture->functions.count;
    Cost *costs = export_zeroed(count, sizeof *costs);
    IdList lone = {};
    for (Id node = 0; node < count; node++) {
        costs[node] = analysis->self[picture->functions.items[node]];
        if (!agfstedge(graph, nodes[node])) {
            VECTOR_PUSH(lone, node);
        }
        int rows = (agdegree(graph, nodes[node], false, true) + BOXES_PER_ROW - 1) / BOXES_PER_ROW,
            place = 0;
        for (Agedge_t *edge = agfstout(graph, nodes[node]); rows > 1 && edge;
             edge = agnxtout(graph, edge)) {
            set_number(edge, "minlen", 1 + place++ % (rows < MOST_ROWS ? rows : MOST_ROWS));
        }
    }
    sort_ids_by_cost(lone.items, lone.count, costs);
    for (size_t i = LONE_BOXES_PER_ROW; i < lone.count; i++) {
        set(agedge(graph, nodes[lone.items[i - LONE_BOXES_PER_ROW]], nodes[lone.items[i]], nullptr,
                   true),
            "style", "invis");
    }
    free(lone.items);
    free(costs);
}

static void add_legend(Agraph_t *graph, const Analysis *analysis, const Picture *picture,
                       const DrawingStyle *style) {
    TextBuffer legend;
    FILE *rows = text_open(&legend);
    fputs("<table border=\"0\" cellspacing=\"1\" cellpadding=\"1\">\n", rows);
    style->legend(style->context, rows);
    bool kinds[LINK_RECURSION + 1] = {};
    for (size_t i = 0; i < picture->links.count; i++) {
        kinds[picture->links.items[i].kind] = true;
    }
    char *note =
        export_format("%s of %s functions%s%s", format_grouped(picture->functions.count).text,
                      format_grouped(analysis->model->functions.count).text,
                      kinds[LINK_INDIRECT] ? " · dotted: through others" : "",
                      kinds[LINK_RECURSION] ? " · dashed: recursion" : "");
    legend_line(rows, note, false);
    free(note);
    fprintf(rows, "<tr><td colspan=\"%d\" height=\"8\"></td></tr></table>", LEGEND_COLUMNS);
    set_markup(graph, "label", &legend);
}

static Agraph_t *open_graph(void) {
    static const struct {
        int kind;
        const char *name, *value;
    } defaults[] = {
        {AGRAPH, "fontname", FONT},
        {AGRAPH, "fontsize", "12"},
        {AGRAPH, "labelloc", "t"},
        {AGRAPH, "labeljust", "l"},
        {AGRAPH, "nodesep", "0.3"},
        {AGRAPH, "ranksep", "0.3"},
        {AGRAPH, "pad", "0.2"},
        {AGRAPH, "tooltip", " "},
        {AGRAPH, "nslimit", "20"},
        {AGNODE, "fontname", FONT},
        {AGNODE, "fontsize", "11"},
        {AGNODE, "shape", "box"},
        {AGNODE, "style", "rounded,filled"},
        {AGNODE, "margin", "0.1,0.06"},
        {AGNODE, "penwidth", "1.5"},
        {AGEDGE, "fontname", FONT},
        {AGEDGE, "fontsize", "10"},
        {AGEDGE, "fontcolor", "#333333"},
        {AGEDGE, "arrowsize", "0.7"},
    };
    Agraph_t *graph = export_check(agopen((char *)"calls", Agdirected, nullptr));
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        declare(graph, defaults[i].kind, defaults[i].name, defaults[i].value);
    }
    return graph;
}

// Whether each node's name is another node's too, so that its file must tell them apart.
static bool *find_shared_names(const Analysis *analysis, const IdList *functions) {
    const ModelFunction *all = analysis->model->functions.items;
    bool *shared = export_zeroed(functions->count, sizeof *shared);
    Lookup seen = {};
    for (Id node = 0; node < functions->count; node++) {
        const char *name = all[functions->items[node]].name;
        uint64_t hash = lookup_mix((uintptr_t)name, 0);
        for (Probe probe = lookup_probe(&seen, hash); lookup_next(&probe);) {
            if (all[functions->items[probe.id]].name == name) {
                shared[node] = shared[probe.id] = true;
            }
        }
        if (!shared[node]) {
            lookup_insert(&seen, hash, node);
        }
    }
    lookup_clear(&seen);
    return shared;
}

static bool render(Agraph_t *graph, const char *format, FILE *stream, Failure *failure) {
    if (strcmp(format, "dot") == 0) {
        agwrite(graph, stream); // a failure stays in the stream, for its owner to report
        return true;
    }
    if (strcmp(format, "png") == 0) {
        set(graph, "size", "80,80"); // inches; scales down what no viewer would open
    }
    // Graphviz loads its plugins once for each context, and never unloads them.
    static GVC_t *context;
    context = context ? context : export_check(gvContext());
    if (gvLayout(context, graph, "dot") != 0) {
        return export_fail(failure, "Graphviz could not lay the graph out");
    }
    // Into memory, since Graphviz ends the process when a write fails.
    TextBuffer image;
    bool done = gvRender(context, graph, format, text_open(&image)) == 0;
    text_close(&image);
    fwrite(image.text, 1, done ? image.length : 0, stream);
    free(image.text);
    gvFreeLayout(context, graph);
    return done || export_fail(failure, "Graphviz could not make %s", format);
}

bool draw_picture(const Analysis *analysis, const PictureOptions *options,
                  const DrawingStyle *style, const char *format, FILE *stream, Failure *failure) {
    if (!check_patterns(analysis->model, &options->focus, failure)) {
        return false;
    }
    Picture picture = compose_picture(analysis, options);
    bool done = true;
    size_t count = picture.functions.count;
    if (count > MAX_LAID_OUT_NODES && strcmp(format, "dot") != 0) {
        done = export_fail(failure,
                           "%zu functions are too many to lay out (the limit is %d); raise "
                           "--threshold, lower --max-nodes, or write a .dot file",
                           count, MAX_LAID_OUT_NODES);
    }
    if (done) {
        Agraph_t *graph = open_graph();
        Agnode_t **nodes = export_zeroed(count, sizeof *nodes);
        bool *shared = find_shared_names(analysis, &picture.functions);
        for (Id node = 0; node < count; node++) {
            Id function = picture.functions.items[node];
            nodes[node] =
                add_node(graph, analysis, style, function, shared[node], picture.focused[function]);
        }
        for (size_t i = 0; i < picture.links.count; i++) {
            add_link(graph, nodes, &picture, style, &picture.links.items[i]);
        }
        narrow_rows(graph, analysis, &picture, nodes);
        add_legend(graph, analysis, &picture, style);
        done = render(graph, format, stream, failure);
        agclose(graph);
        free(nodes);
        free(shared);
    }
    picture_free(&picture);
    return done;
}
