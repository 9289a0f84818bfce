// Fills the holes of web/page.html. The pictures go in as SVG, and all else as JSON for
// web/profile.js, whose Profile type describes it.
#include "export/html.h"

#include "export/assets.h"
#include "export/colors.h"
#include "export/drawing.h"
#include "export/flame.h"
#include "export/report.h"
#include "export/source.h"

enum { MAX_SOURCE_FILES = 300, MAX_SOURCE_TEXT = 16 << 20, MAX_CAUSES = 100 };

// JavaScript's numbers are exact up to 2^53. Larger ones go as strings, for BigInt.
static void write_cost(JsonOut *json, const char *key, Cost cost) {
    cost_magnitude(cost) >> 53 ? out_string(json, key, format_plain(cost).text)
                               : out_cost(json, key, cost);
}

static void write_costs(JsonOut *json, const char *key, const Cost *costs, size_t count) {
    out_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        write_cost(json, nullptr, costs[i]);
    }
    out_close(json, ']');
}

static void write_events(JsonOut *json, const Analysis *analysis) {
    const Model *model = analysis->model;
    out_open(json, "events", '[');
    for (Id id = 0; id < model->events.count; id++) {
        const ModelEvent *event = &model->events.items[id];
        out_open(json, nullptr, '{');
        out_string(json, "name", event->name);
        out_string(json, "description", event->description);
        out_flag(json, "isTime", model_event_is_time(event));
        write_cost(json, "total", event->total);
        write_costs(json, "self", event->costs[ROWS_FUNCTION], model->functions.count);
        write_costs(json, "inclusive", analysis->inclusive[id], model->functions.count);
        out_open(json, "edges", '[');
        for (Id edge = 0; edge < model->edges.count; edge++) {
            write_cost(json, nullptr, analysis_edge_cost(analysis, id, edge));
        }
        out_close(json, ']');
        out_close(json, '}');
    }
    out_close(json, ']');
}

static void write_classes(JsonOut *json, const Analysis *analysis) {
    out_open(json, "classes", '[');
    for (size_t i = 0; i < analysis->classes.count; i++) {
        char *detail = describe_class(analysis, i);
        out_open(json, nullptr, '{');
        out_string(json, "name", analysis->rules->names[i]);
        out_string(json, "title", class_title(analysis->rules, i));
        out_string(json, "color", class_color(i).strong);
        write_cost(json, "cost", analysis->classes.totals[i]);
        out_real(json, "share", analysis_class_share(analysis, i));
        out_string(json, "detail", detail);
        out_close(json, '}');
        free(detail);
    }
    out_close(json, ']');
}

typedef struct {
    TextList texts;
    Lookup lookup;
} PlaceTable;

static Id place_number(PlaceTable *places, const char *place) {
    uint64_t hash = lookup_mix((uintptr_t)place, 0);
    for (Probe probe = lookup_probe(&places->lookup, hash); lookup_next(&probe);) {
        if (places->texts.items[probe.id] == place) {
            return probe.id;
        }
    }
    lookup_insert(&places->lookup, hash, places->texts.count);
    return VECTOR_PUSH(places->texts, place);
}

static void write_functions(JsonOut *json, const Analysis *analysis) {
    const Model *model = analysis->model;
    const Cost *costs = model->events.items[analysis->event].costs[ROWS_SITE];
    Id *hottest = export_no_ids(model->functions.count);
    for (Id id = 0; id < model->sites.count; id++) {
        const ModelSite *site = &model->sites.items[id];
        Id *best = &hottest[site->function];
        if (site->file == model->functions.items[site->function].file &&
            (*best == NO_ID || costs[id] > costs[*best])) {
            *best = id;
        }
    }
    PlaceTable places = {};
    out_open(json, "functions", '[');
    for (Id id = 0; id < model->functions.count; id++) {
        const ModelFunction *function = &model->functions.items[id];
        out_open(json, nullptr, '[');
        out_string(json, nullptr, function->name);
        out_cost(json, nullptr, place_number(&places, function->file));
        out_cost(json, nullptr, place_number(&places, function->object));
        write_cost(json, nullptr, analysis->calls[id]);
        out_cost(json, nullptr, analysis->classes.main[id]);
        out_cost(json, nullptr, analysis->cycle_of[id]);
        out_cost(json, nullptr, hottest[id] == NO_ID ? 0 : model->sites.items[hottest[id]].line);
        out_close(json, ']');
    }
    out_close(json, ']');
    out_strings(json, "places", &places.texts);
    out_open(json, "edges", '[');
    for (Id id = 0; id < model->edges.count; id++) {
        const ModelEdge *edge = &model->edges.items[id];
        write_costs(json, nullptr, (Cost[]){edge->caller, edge->callee, edge->calls}, 3);
    }
    out_close(json, ']');
    lookup_clear(&places.lookup);
    free(places.texts.items);
    free(hottest);
}

// One row for each line's own cost, and one for each function that the line calls.
static void write_lines(JsonOut *json, const Analysis *analysis, const SourceIndex *index,
                        const SourceFile *file) {
    enum { LINE, CALLEE, CALLS, COSTS };
    const Model *model = analysis->model;
    Cost row[COSTS + MAX_EVENTS];
    out_open(json, "rows", '[');
    for (size_t first = file->first, end; first < file->end; first = end) {
        const ModelSite *site = &model->sites.items[index->sites.items[first]];
        end = source_run_end(model, index, first, file->end);
        row[LINE] = site->line;
        row[CALLEE] = site->kind == SITE_CALL ? (Cost)site->target : -1;
        row[CALLS] = 0;
        for (size_t i = first; i < end; i++) {
            row[CALLS] += model->sites.items[index->sites.items[i]].count;
        }
        for (Id event = 0; event < model->events.count; event++) {
            row[COSTS + event] = source_sum(analysis, index, event, first, end, site->kind);
        }
        write_costs(json, nullptr, row, COSTS + model->events.count);
    }
    out_close(json, ']');
}

static size_t write_sources(JsonOut *json, const Analysis *analysis, const HtmlOptions *options) {
    SourceIndex index = source_index(analysis, nullptr);
    size_t with_text = 0, bytes = 0;
    out_open(json, "sources", '[');
    for (size_t i = 0; i < index.files.count && i < MAX_SOURCE_FILES; i++) {
        SourceFile *file = &index.files.items[i];
        if (!options->without_source && bytes < MAX_SOURCE_TEXT) {
            source_load(file, analysis->model, &options->source_folders);
        }
        with_text += file->text != nullptr;
        out_open(json, nullptr, '{');
        out_string(json, "path", file->path);
        out_flag(json, "newer", file->newer);
        out_open(json, "text", '[');
        for (size_t line = 0; line < file->lines.count; line++) {
            out_string(json, nullptr, file->lines.items[line]);
            bytes += strlen(file->lines.items[line]) + 1;
        }
        out_close(json, ']');
        write_lines(json, analysis, &index, file);
        out_close(json, '}');
    }
    out_close(json, ']');
    source_index_free(&index);
    return with_text;
}

// Inside a script element, "</script" and "<!--" mean something even within a string.
static ssize_t write_guarded(void *stream, const char *bytes, size_t size) {
    for (const char *at = bytes, *end = bytes + size, *stop; at < end; at = stop + 1) {
        if (!(stop = memchr(at, '<', end - at))) {
            fwrite(at, 1, end - at, stream);
            break;
        }
        fwrite(at, 1, stop - at, stream);
        fputs(stop + 1 == end || stop[1] == '/' || stop[1] == '!' ? "\\u003c" : "<", stream);
    }
    return (ssize_t)size;
}

static size_t write_profile(Page *page, const Analysis *analysis, const HtmlOptions *options) {
    const Model *model = analysis->model;
    JsonOut *json = &page->json;
    out_string(json, "path", model->parts.items[model->parts.count - 1].path);
    out_strings(json, "warnings", &model->warnings);
    out_cost(json, "event", analysis->event);
    write_events(json, analysis);
    write_classes(json, analysis);
    write_functions(json, analysis);
    Id event = analysis->event;
    ReportOptions tables = {
        .view = VIEW_CAUSES, .events = {&event, 1, 1}, .threshold = 0.0005, .without_source = true};
    report_causes(&(Report){analysis, &tables, page}, MAX_CAUSES);
    report_survivors(&(Report){analysis, &tables, page}, MAX_CAUSES);
    report_parts(&(Report){analysis, &tables, page});
    return write_sources(json, analysis, options);
}

static size_t write_data(const Analysis *analysis, const HtmlOptions *options, FILE *stream) {
    cookie_io_functions_t guard = {.write = write_guarded};
    Page page = {.stream = export_check(fopencookie(stream, "w", guard)), .format = FORMAT_JSON};
    page_begin(&page);
    page.json.compact = true;
    out_string(&page.json, "title", analysis ? model_title(analysis->model) : options->title);
    size_t source_count = analysis ? write_profile(&page, analysis, options) : 0;
    if (options->timeline) {
        timeline_write(options->timeline, &page.json);
    }
    page_end(&page);
    fclose(page.stream);
    return source_count;
}

static void write_flames(const Analysis *analysis, FILE *stream) {
    for (int inverted = 0; analysis && inverted < 2; inverted++) {
        StackTree tree = build_stacks(
            analysis, &(StackOptions){.inverted = inverted,
                                      .threshold = (inverted ? 5 : 1) * USUAL_FLAME_THRESHOLD});
        fprintf(stream,
                "<div class=\"flame-view\"%s><p class=\"note\">%s</p><div class=\"scroll\">\n",
                inverted ? " hidden" : "", tree.estimated ? STACKS_ESTIMATED : "");
        write_flame(analysis, &tree, FLAME_EMBEDDED, stream);
        fputs("</div></div>\n", stream);
        free(tree.nodes.items);
    }
}

// Copies the markup up to the hole, and returns what follows it.
static const char *copy_until(const char *markup, const char *hole, FILE *stream) {
    const char *at = strstr(markup, hole);
    fwrite(markup, 1, at - markup, stream);
    return at + strlen(hole);
}

bool write_html(const Analysis *analysis, const HtmlOptions *options, FILE *stream,
                size_t *source_count, Failure *failure) {
    TextBuffer graph;
    text_open(&graph);
    bool drawn =
        !analysis || draw_call_graph(analysis, &USUAL_PICTURE, false, "svg", graph.stream, failure);
    text_close(&graph);
    if (drawn) {
        const char *rest = copy_until(asset_page_markup, "{{style}}", stream);
        fputs(asset_page_style, stream);
        rest = copy_until(rest, "{{graph}}", stream);
        fputs(analysis ? strstr(graph.text, "<svg") : "", stream);
        rest = copy_until(rest, "{{flames}}", stream);
        write_flames(analysis, stream);
        rest = copy_until(rest, "{{data}}", stream);
        *source_count = write_data(analysis, options, stream);
        rest = copy_until(rest, "{{library}}", stream);
        bool has_charts = options->timeline || (analysis && analysis->model->parts.count > 1);
        fputs(has_charts ? asset_chart_library : "", stream);
        rest = copy_until(rest, "{{script}}", stream);
        fputs(asset_elements_script, stream);
        fputs(options->timeline ? asset_timeline_script : "", stream);
        fputs(analysis ? asset_flame_script : "", stream);
        fputs(analysis ? asset_profile_script : "", stream);
        fputs(rest, stream);
    }
    free(graph.text);
    return drawn;
}
