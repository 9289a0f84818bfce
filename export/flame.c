#include "export/flame.h"

#include "export/assets.h"
#include "export/colors.h"
#include "export/names.h"
#include "export/text.h"

enum { IMAGE_WIDTH = 1200, ROW_HEIGHT = 18, CHARACTER_WIDTH = 7, HEADER_HEIGHT = 64, MARGIN = 10 };

// Each frame is an <svg> of its own, which clips its text and is moved by two attributes.
static void write_frame(const Analysis *analysis, const StackNode *node, double start, double width,
                        size_t y, FILE *stream) {
    const char *name = stack_node_name(analysis, node);
    char fill[8] = "#d9dde3";
    if (node->function != NO_ID) {
        double variation = (double)(lookup_hash_text(name, name_without_context(name)) % 64) / 64;
        ClassId class_id = analysis->classes.main[node->function];
        tint(fill, class_color(class_id).strong,
             (class_id == CLASS_MUTATOR ? 0.25 : 0.42) + 0.2 * variation);
    }
    fprintf(stream,
            "<svg class=\"frame\" x=\"%.6f%%\" y=\"%zu\" width=\"%.6f%%\" height=\"%d\" "
            "data-depth=\"%u\"",
            100 * start, y, 100 * width, ROW_HEIGHT - 1, node->depth);
    if (node->function != NO_ID) {
        fprintf(stream, " data-function=\"%u\"", node->function);
    }
    // The frames around it show the callers that Callgrind puts into a name.
    char *label = export_check(strndup(name, name_without_context(name)));
    if (strcmp(label, name) != 0) {
        fputs(" data-label=\"", stream);
        text_write(stream, label, ESCAPE_MARKUP);
        fputc('"', stream);
    }
    fputs("><title>", stream);
    text_write(stream, name, ESCAPE_MARKUP);
    fprintf(stream, "\n%s%s ", node->estimated ? "about " : "", format_grouped(node->cost).text);
    text_write(stream, analysis->model->events.items[analysis->event].name, ESCAPE_MARKUP);
    fprintf(stream,
            " (%.2f%%)</title><rect width=\"100%%\" height=\"100%%\" fill=\"%s\" "
            "stroke=\"#fff\" stroke-opacity=\"0.35\"/><text x=\"4\" y=\"13\">",
            100 * cost_share(node->cost, analysis->total), fill);
    size_t room = (size_t)(width * (IMAGE_WIDTH - 2 * MARGIN) / CHARACTER_WIDTH);
    if (room >= 4) {
        char *brief = name_shortened(label, room - 1);
        text_write(stream, brief, ESCAPE_MARKUP);
        free(brief);
    }
    fputs("</text></svg>\n", stream);
    free(label);
}

static void write_header(const Analysis *analysis, const StackTree *tree, FILE *stream) {
    const Model *model = analysis->model;
    char *title = name_shortened(model_title(model), 90);
    fprintf(stream,
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<text x=\"%d\" y=\"20\" "
            "font-size=\"15\"><tspan font-weight=\"bold\">",
            MARGIN);
    text_write(stream, title, ESCAPE_MARKUP);
    free(title);
    fprintf(stream, "</tspan> · %s ", format_grouped(tree->total).text);
    text_write(stream, model->events.items[analysis->event].name, ESCAPE_MARKUP);
    fprintf(stream, "%s</text>\n<text x=\"%d\" y=\"38\">",
            model->incomplete ? " · THE PROFILE IS INCOMPLETE" : "", MARGIN);
    for (size_t i = 0; i < analysis->classes.count; i++) {
        if (analysis->classes.totals[i]) {
            fprintf(stream, "<tspan fill=\"%s\">■</tspan> ", class_color(i).strong);
            text_write(stream, class_title(analysis->rules, i), ESCAPE_MARKUP);
            fputc(' ', stream);
            text_write(stream, format_percent(analysis_class_share(analysis, i)).text,
                       ESCAPE_MARKUP);
            fputs("&#160;&#160; ", stream);
        }
    }
    fprintf(stream,
            "</text>\n<text x=\"%d\" y=\"55\" font-size=\"11\" fill=\"#666\">%s%s%s</text>\n",
            MARGIN, tree->inverted ? "Inverted: self costs on top, their callers below. " : "",
            tree->estimated ? STACKS_ESTIMATED : "",
            tree->total ? "" : "The profile has no cost to draw.");
}

void write_flame(const Analysis *analysis, const StackTree *tree, FlameForm form, FILE *stream) {
    size_t levels = 0, top = form == FLAME_EMBEDDED ? 0 : HEADER_HEIGHT;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        levels = tree->nodes.items[i].depth >= levels ? tree->nodes.items[i].depth + 1 : levels;
    }
    fputs(form == FLAME_EMBEDDED ? "" : "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", stream);
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" width=\"%d\" height=\"%zu\" "
            "font-family=\"DejaVu Sans,Verdana,sans-serif\" font-size=\"12\">\n",
            IMAGE_WIDTH, top + levels * ROW_HEIGHT + MARGIN);
    if (form != FLAME_EMBEDDED) {
        write_header(analysis, tree, stream);
    }
    fputs(form == FLAME_EMBEDDED ? "<svg>\n" : "<svg x=\"0.8%\" width=\"98.4%\">\n", stream);
    Cost *starts = export_zeroed(levels + 1, sizeof *starts); // of the next frame at each depth
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const StackNode *node = &tree->nodes.items[i];
        size_t row = form == FLAME_RISING ? levels - 1 - node->depth : node->depth;
        double width = cost_share(node->cost, tree->total);
        if (node->function != NO_ID || width >= USUAL_FLAME_THRESHOLD) {
            write_frame(analysis, node, cost_share(starts[node->depth], tree->total), width,
                        top + row * ROW_HEIGHT, stream);
        }
        starts[node->depth + 1] = starts[node->depth];
        starts[node->depth] += node->cost;
    }
    free(starts);
    fputs("</svg>\n", stream);
    if (form != FLAME_EMBEDDED) {
        fprintf(stream, "<script><![CDATA[\n%sstandaloneFlame();\n]]></script>\n",
                asset_flame_script);
    }
    fputs("</svg>\n", stream);
}

void write_folded(const Analysis *analysis, const StackTree *tree, FILE *stream) {
    VECTOR(char) path = {};
    size_t *ends = export_zeroed(MAX_STACK_DEPTH + 2, sizeof *ends); // of the path above each depth
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const StackNode *node = &tree->nodes.items[i];
        path.count = ends[node->depth];
        // The format has no way to quote its separator.
        char *name = text_escaped(stack_node_name(analysis, node), ESCAPE_CONTROLS);
        for (const char *at = name; *at; at++) {
            VECTOR_PUSH(path, *at == ';' ? ':' : *at);
        }
        free(name);
        ends[node->depth + 1] = VECTOR_PUSH(path, ';') + 1;
        if (node->self) {
            fwrite(path.items, 1, path.count - 1, stream);
            fprintf(stream, " %s\n", format_plain(node->self).text);
        }
    }
    free(ends);
    free(path.items);
}
