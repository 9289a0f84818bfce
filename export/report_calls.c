// The views that follow calls: trees, and a function's callers and callees.
#include "export/report.h"
#include "export/stacks.h"
#include "export/text.h"

enum { USUAL_FUNCTIONS = 10, USUAL_NEIGHBOURS = 25 };

// Whether each node has a later sibling.
static bool *find_later_siblings(const StackTree *tree) {
    bool *later = export_zeroed(tree->nodes.count, sizeof *later);
    bool seen[MAX_STACK_DEPTH + 2] = {};
    for (size_t i = tree->nodes.count; i--;) {
        Id depth = tree->nodes.items[i].depth;
        later[i] = seen[depth];
        seen[depth] = true;
        seen[depth + 1] = false;
    }
    return later;
}

void report_tree(const Report *report) {
    const Analysis *analysis = report->analysis;
    const ReportOptions *options = report->options;
    bool in_text = report->page->format == FORMAT_TEXT;
    double threshold = report_threshold(report, in_text ? 0.01 : 0.00001);
    StackTree tree = build_stacks(analysis, &(StackOptions){options->inverted, threshold,
                                                            options->depth, &options->functions});
    if (in_text) {
        // Gathered rests that are themselves below the threshold are only clutter.
        size_t kept = 0;
        for (size_t i = 0; i < tree.nodes.count; i++) {
            StackNode node = tree.nodes.items[i];
            if (node.function != NO_ID || cost_share(node.cost, tree.total) >= threshold) {
                tree.nodes.items[kept++] = node;
            }
        }
        tree.nodes.count = kept;
    }
    bool *later = find_later_siblings(&tree);
    page_break(report->page);
    Sheet *sheet = sheet_new(report->page, "tree");
    const char *event = report_event(report, 0)->name;
    sheet_column(sheet, "depth", nullptr, 0);
    sheet_event_column(sheet, "cost", "%s", event, 2);
    sheet_column(sheet, "share", "share", 0);
    sheet_column(sheet, "self_share", options->inverted ? nullptr : "self", 1);
    sheet_column(sheet, "calls", "calls", 3);
    sheet_column(sheet, "estimated", tree.estimated ? "" : nullptr, 0);
    sheet_function_column(sheet, options->inverted ? "function, then its callers" : "function");
    // Where each level's piece of the prefix ends.
    char *prefix = export_zeroed(MAX_STACK_DEPTH + 2, sizeof "├─");
    size_t *ends = export_zeroed(MAX_STACK_DEPTH + 2, sizeof *ends);
    size_t limit = report_limit(report, SIZE_MAX);
    for (size_t i = 0; i < tree.nodes.count && i < limit; i++) {
        const StackNode *node = &tree.nodes.items[i];
        char *joint = prefix + (node->depth ? ends[node->depth - 1] : 0);
        stpcpy(joint, !node->depth ? "" : later[i] ? "├─" : "└─");
        sheet_number(sheet, node->depth);
        sheet_cost(sheet, node->cost);
        sheet_share(sheet, cost_share(node->cost, analysis->total));
        sheet_share(sheet, cost_share(node->self, analysis->total));
        sheet_nonzero(sheet, node->calls);
        sheet_flag(sheet, node->estimated, "~");
        if (node->function == NO_ID) {
            sheet_function(sheet, prefix, &(ModelFunction){"", "", stack_node_name(analysis, node)},
                           "");
        } else {
            report_function_cell(report, sheet, prefix, node->function);
        }
        ends[node->depth] = stpcpy(joint, !node->depth ? "" : later[i] ? "│ " : "  ") - prefix;
    }
    sheet_finish(sheet);
    if (tree.estimated) {
        page_line(report->page, "~ %s", STACKS_ESTIMATED);
    }
    free(prefix);
    free(ends);
    free(later);
    free(tree.nodes.items);
}

static Sheet *open_neighbours(const Report *report) {
    page_break(report->page);
    Sheet *sheet = sheet_new(report->page, "neighbours");
    sheet_column(sheet, "function", nullptr, 0);
    sheet_column(sheet, "relation", "", 0);
    for (size_t i = 0; i < report->options->events.count; i++) {
        sheet_event_column(sheet, "cost", "%s", report_event(report, i)->name, i ? 3 : 1);
    }
    sheet_column(sheet, "share", "of total", 0);
    sheet_column(sheet, "function_share", "of function", 4);
    sheet_column(sheet, "calls", "calls", 2);
    sheet_function_column(sheet, "function");
    return sheet;
}

typedef enum { RELATION_CALLER, RELATION_FUNCTION, RELATION_SELF, RELATION_CALLEE } Relation;

// `edge` serves callers and callees only.
static void write_neighbour(const Report *report, Sheet *sheet, Id function, Relation relation,
                            Id edge) {
    static const char *const names[] = {"caller", "function", "self", "callee"};
    const Analysis *analysis = report->analysis;
    const Model *model = analysis->model;
    const ModelEdge *ends = edge == NO_ID ? nullptr : &model->edges.items[edge];
    // What a function's calls to itself record is part of its cost already.
    bool recursive = ends && ends->caller == ends->callee;
    sheet_text(sheet, model->functions.items[function].name);
    sheet_text(sheet, recursive ? "recursion" : names[relation]);
    Cost first = 0;
    for (size_t i = 0; i < report->options->events.count; i++) {
        Id event = report->options->events.items[i];
        Cost cost = recursive ? 0
                    : ends    ? analysis_edge_cost(analysis, event, edge)
                    : relation == RELATION_SELF
                        ? model->events.items[event].costs[ROWS_FUNCTION][function]
                        : analysis->inclusive[event][function];
        first = i ? first : cost;
        sheet_cost(sheet, cost);
    }
    sheet_share(sheet, cost_share(first, analysis->total));
    sheet_share(sheet, cost_share(first, analysis->inclusive[analysis->event][function]));
    sheet_nonzero(sheet, ends                            ? ends->calls
                         : relation == RELATION_FUNCTION ? analysis->calls[function]
                                                         : 0);
    report_function_cell(report, sheet, relation == RELATION_FUNCTION ? "" : "  ",
                         !ends                         ? function
                         : relation == RELATION_CALLER ? ends->caller
                                                       : ends->callee);
}

// Returns how many were left out.
static size_t write_side(const Report *report, Sheet *sheet, Id function, Relation relation) {
    const Analysis *analysis = report->analysis;
    IdList edges = {};
    FOR_EDGES(edge, relation == RELATION_CALLER ? analysis->callers : analysis->callees, function) {
        const ModelEdge *ends = &analysis->model->edges.items[*edge];
        if (relation == RELATION_CALLER || report->options->hide_callers ||
            ends->caller != ends->callee) {
            VECTOR_PUSH(edges, *edge);
        }
    }
    sort_ids_by_cost(edges.items, edges.count, report_event(report, 0)->costs[ROWS_EDGE]);
    size_t limit = report_limit(report, USUAL_NEIGHBOURS), shown = 0;
    for (; shown < edges.count && shown < limit; shown++) {
        write_neighbour(report, sheet, function, relation, edges.items[shown]);
    }
    free(edges.items);
    return edges.count - shown;
}

void report_neighbours(const Report *report, const IdList *functions) {
    bool in_text = report->page->format == FORMAT_TEXT;
    size_t limit = report_limit(report, USUAL_FUNCTIONS), hidden = 0;
    Sheet *sheet = nullptr;
    bool circular = false;
    for (size_t i = 0; i < functions->count && i < limit; i++) {
        Id function = functions->items[i];
        circular |= report->analysis->cycle_of[function] != 0;
        if (!sheet || in_text) {
            sheet ? sheet_finish(sheet) : (void)0;
            sheet = open_neighbours(report);
        }
        if (!report->options->hide_callers) {
            hidden += write_side(report, sheet, function, RELATION_CALLER);
        }
        write_neighbour(report, sheet, function, RELATION_FUNCTION, NO_ID);
        if (!report->options->hide_callees) {
            write_neighbour(report, sheet, function, RELATION_SELF, NO_ID);
            hidden += write_side(report, sheet, function, RELATION_CALLEE);
        }
    }
    sheet_finish(sheet ? sheet : open_neighbours(report));
    if (circular) {
        page_line(report->page,
                  "Within a cycle, the costs of calls are upper bounds, and overlap.");
    }
    if (hidden || functions->count > limit) {
        page_line(report->page, "There are more; --limit=0 lists all.");
    }
}
